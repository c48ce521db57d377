"""Times each warm public call beside bare pyopencl, which makes the same launches and uploads and no more."""

import argparse
import functools
import itertools
import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from numpy.typing import NDArray
from scipy import stats

from kernelgate import kernels
from kernelgate.graph import Executor, blocks
from kernelgate.kernels import brgemm
from kernelgate.runtime import default_queue
from kernelgate.runtime.bindings import Binding
from kernelgate.runtime.inline import inline_queue_for
from kernelgate.runtime.launcher import Launch, Waited, launcher_for
from kernelgate.runtime.programs import create_kernel_for

Call = Callable[[], object]

_MOST_MICROSECONDS = 15
_ROUNDS, _TURNS, _CALLS = 8, 20, 25
_SIDE, _BATCH = 16, 8
_LISTS = 256  # Far more than a queue remembers.


class Cost(NamedTuple):
    launches: int
    bare: float
    ours: float

    @property
    def added(self) -> float:
        return (self.ours - self.bare) / self.launches


def small_calls(queue: cl.CommandQueue) -> dict[str, Call]:
    """So small that the kernels' own time, and its noise, hide nothing."""
    side, batch, area = _SIDE, _BATCH, _SIDE * _SIDE
    rng = np.random.default_rng(0)
    a, b, c = (cla.to_device(queue, rng.random((1, batch, side, side), np.float32)) for _ in "abc")
    mask = cla.zeros(queue, (side, side), np.float32)
    ones, zeros, offsets = np.ones(batch, np.float32), np.zeros(batch, np.float32), np.arange(batch) * area
    handle = brgemm.dispatch(brgemm.Descriptor(side, side, side, side, side, side, area, area), queue)
    layer = rng.random((side, side), np.float32)
    network = kernels.Mlp(queue, [layer], [layer[0]])
    graph, inputs = (
        Executor(queue, blocks.attention_block(1, batch, side, side, side)),
        {"q": a, "k": b, "v": c},
    )
    alphas = itertools.count(0.5, 1e-6)
    other_offsets = itertools.cycle([rng.permutation(offsets) for _ in range(_LISTS)])

    def axpy_listed(starts: NDArray[Any]) -> cl.Event:
        return kernels.axpy_batched(queue, area, a, c, ones, starts, offsets)

    def gemm_listed(starts: NDArray[Any]) -> cl.Event:
        return kernels.gemm_batched(
            queue, side, side, side, a, b, c, ones, zeros, side, side, side, starts, offsets, offsets
        )

    return {
        "reduce": lambda: kernels.reduce(a, "max", 3),
        "axpy_strided_batched": lambda: kernels.axpy_strided_batched(
            queue, area, batch, a, c, next(alphas), area, area
        ),
        "axpy_batched": lambda: axpy_listed(offsets),
        "axpy_batched, new lists": lambda: axpy_listed(next(other_offsets)),
        "matmul": lambda: kernels.matmul(a, b),
        "gemm_strided_batched": lambda: kernels.gemm_strided_batched(
            queue, side, side, side, batch, a, b, c, side, side, side, area, area, area, next(alphas)
        ),
        "gemm_batched": lambda: gemm_listed(offsets),
        "gemm_batched, new lists": lambda: gemm_listed(next(other_offsets)),
        "brgemm.execute": lambda: brgemm.execute(handle, a, b, c, batch),
        "Mlp, one layer": lambda: network(a),
        "attention, masked": lambda: kernels.attention(a, b, c, mask),
        "Executor, attention": lambda: graph(inputs),
    }


def bare_steps(queue: cl.CommandQueue, call: Call) -> tuple[list[Call], list[Call]]:
    """The call's uploads and its launches, with every argument made in advance."""
    launcher = launcher_for(queue)
    real_launch, real_upload = launcher.launch, launcher.upload
    inline = inline_queue_for(queue)
    copying = inline.queue if inline else queue
    uploads: list[Call] = []
    launches: list[Call] = []

    def launch(
        planned: Launch,
        arguments: Sequence[Any],
        waited: Waited = None,
        repeats: int = 1,
        binding: Binding | None = None,
    ) -> cl.Event:
        spec, groups, size, geometry, _, _ = planned
        event = real_launch(planned, arguments, waited, repeats, binding)
        used = event.command_queue
        given = binding.arguments(arguments) if binding else (*arguments, geometry)
        kernel = create_kernel_for(used, spec, size)
        launches.append(functools.partial(kernel, used, (groups * size,), (size,), *given))
        return event

    def upload(host: bytes, what: str) -> Any:
        buffer: Any = real_upload(host, what)
        uploads.append(functools.partial(cl.enqueue_copy, copying, buffer, host, is_blocking=False))
        return buffer

    call()  # The first may upload what later ones find on the device.
    queue.finish()
    with mock.patch.multiple(launcher, launch=launch, upload=upload):
        call()
    return uploads, launches


def _cost(queue: cl.CommandQueue, call: Call) -> Cost:
    uploads, launches = bare_steps(queue, call)
    sides: tuple[list[Call], list[Call]] = uploads + launches, [call]
    samples: tuple[list[float], list[float]] = [], []
    for turn in range(2 * _TURNS):
        for _ in range(_CALLS):
            started = time.perf_counter()
            results = [step() for step in sides[turn % 2]]  # Dropping a copy's event would wait for it.
            queue.finish()
            del results
            samples[turn % 2].append(1e6 * (time.perf_counter() - started))
    return Cost(len(launches), *map(statistics.median, samples))


def _round(device: str | None) -> dict[str, Cost]:
    queue = default_queue(device)
    return {name: _cost(queue, call) for name, call in small_calls(queue).items()}


def _with_interval(microseconds: Sequence[float]) -> str:
    low, high = stats.ttest_1samp(microseconds, 0).confidence_interval()
    return f"{statistics.fmean(microseconds):.1f} us [{low:.1f}, {high:.1f}]"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m calibration.overhead", description=__doc__)
    parser.add_argument("--device", help="as for kernelgate run")
    device = parser.parse_args().device
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh_processes:
        rounds = fresh_processes.map(_round, [device] * _ROUNDS, chunksize=1)
    is_cpu = launcher_for(default_queue(device)).traits.kind == "cpu"
    print(
        "| Call | Launches | Whole call | Bare pyopencl | Added to each launch |", "|---" * 5 + "|", sep="\n"
    )
    missed = []
    for name, first in rounds[0].items():
        whole, bare, added = (
            [getattr(each[name], field) for each in rounds] for field in ("ours", "bare", "added")
        )
        print(f"| {name} | {first.launches} | {' | '.join(map(_with_interval, (whole, bare, added)))} |")
        if statistics.fmean(whole if is_cpu else added) > _MOST_MICROSECONDS:
            missed.append(name)
    print(f"\n{'Over' if is_cpu else 'Adds over'} {_MOST_MICROSECONDS} us: {'; '.join(missed) or 'none'}.")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
