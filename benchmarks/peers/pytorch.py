"""PyTorch on the library's device: the CPU, or CUDA with TF32 off, eager or as a graph."""

import functools
import importlib
import importlib.util
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..support.backends import Call, Host, opencl

_HOLD_CYCLES = 2_000_000  # About a millisecond, as for OpenCL.


class Torch:
    def __init__(self, torch: Any, device: str) -> None:
        self.torch, self._device = torch, device
        self.finish = getattr(torch, device).synchronize

    def put(self, values: NDArray[Any]) -> Any:
        if values.dtype.name == "bfloat16":
            return self.put(values.view(np.int16)).view(self.torch.bfloat16)
        return self.torch.from_numpy(np.array(values)).to(self._device)

    def get(self, values: Any) -> NDArray[Any]:
        return np.asarray((values.double() if values.is_floating_point() else values).cpu())

    def spoil(self, values: Any) -> None:
        values.zero_()

    def graph_of(self, call: Call) -> Call:
        """The same kernels, captured once and replayed with one launch."""
        cuda = self.torch.cuda
        stream, graph = cuda.Stream(), cuda.CUDAGraph()
        self.finish()
        with cuda.stream(stream):
            call()  # cuBLAS sets itself up outside the capture.
        with cuda.graph(graph, stream=stream):
            result = call()

        def replay(kept_alive: Call = call) -> Any:
            graph.replay()
            return result

        return replay

    def device_seconds(self, call: Call) -> float:
        if self._device == "cpu":
            return Host().device_seconds(call)
        start, end = (self.torch.cuda.Event(enable_timing=True) for _ in range(2))
        self.torch.cuda._sleep(_HOLD_CYCLES)
        start.record()
        call()
        end.record()
        self.finish()
        return float(start.elapsed_time(end)) * 1e-3


def backend(*, profiled: bool) -> Torch:
    return _backend()


@functools.cache
def _backend() -> Torch:
    if importlib.util.find_spec("torch") is None:
        raise NotImplementedError("PyTorch is not installed (pip install torch)")
    torch = importlib.import_module("torch")
    torch.set_grad_enabled(False)
    if opencl(profiled=False).is_cpu:
        return Torch(torch, "cpu")
    names = [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]
    name = opencl(profiled=False).queue.device.name
    if name not in names:
        raise NotImplementedError(f"PyTorch cannot use {name}")
    torch.cuda.set_device(names.index(name))
    torch.set_float32_matmul_precision("highest")
    return Torch(torch, "cuda")
