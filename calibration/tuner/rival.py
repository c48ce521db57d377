"""Runs Kernel Tuner on the calibration's kernel and space, and prints its pick as JSON."""

import importlib
import json
import sys
import time
from pathlib import Path

import numpy as np
import pyopencl as cl

from calibration.tuner.plugin import SPACE
from kernelgate.runtime import default_queue

# Its default strategy tries everything in order, and takes no time limit.
_STRATEGY = "bayes_opt"


def main(budget: float, m: int, k: int, n: int) -> None:
    started, kernel_tuner = time.monotonic(), importlib.import_module("kernel_tuner")
    device, rng = default_queue().device, np.random.default_rng(1)
    a, b = (rng.standard_normal(shape, np.float32) for shape in ((m, k), (k, n)))
    results, _ = kernel_tuner.tune_kernel(
        "product",
        Path(__file__).with_name("product.cl").read_text(encoding="utf-8"),
        (n, m),
        [a, b, np.zeros((m, n), np.float32), *map(np.int64, (m, k, n))],
        {name.upper(): list(values) for name, values in SPACE.items()},
        block_size_names=["ACROSS", "DOWN"],
        grid_div_x=["ACROSS", "LANES"],
        grid_div_y=["DOWN", "ROWS"],
        answer=[None, None, a @ b, None, None, None],
        atol=1e-2,
        lang="OpenCL",
        platform=cl.get_platforms().index(device.platform),
        device=device.platform.get_devices().index(device),
        strategy=_STRATEGY,
        strategy_options={"time_limit": budget - (time.monotonic() - started), "max_fevals": 256},
        quiet=True,
    )
    timed = [each for each in results if isinstance(each.get("time"), float)]
    best = min(timed, key=lambda each: each["time"])
    print(json.dumps({"values": {name: int(best[name.upper()]) for name in SPACE}, "tried": len(timed)}))


if __name__ == "__main__":
    main(float(sys.argv[1]), *map(int, sys.argv[2:5]))
