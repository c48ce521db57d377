"""The device's own limits, which `kernelgate peers` measures for the other cases to be held against."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyopencl as cl

from kernelgate.runtime.programs import build_program
from kernelgate.runtime.traits import read_traits

from .support import backends, listing
from .support.backends import Backend, Call, OpenCl, buffer_of
from .support.cases import Case
from .support.suite import Peer, Suite
from .support.workloads import Workload, require_close

# Enough independent sums for two units with a latency of 4 to 6 cycles, and few enough for 16 registers.
_CHAINS = 12
_CPU_SPAN = 1 << 14
_GPU_GROUP = 256
_TENSOR_TERMS = 16 * 8 * 16 // 32  # A lane's share of one mma.m16n8k16.


@dataclass(frozen=True, kw_only=True)
class CeilingCase(Case):
    """`shape` is [floats] to copy, or [lanes, steps] of multiply-adds on each of _CHAINS sums."""

    dtypes = ("float32", "float64", "bfloat16")

    @property
    def flops(self) -> int:
        terms = _TENSOR_TERMS if self.dtype == "bfloat16" else 1
        return 2 * _CHAINS * terms * math.prod(self.shape) if len(self.shape) == 2 else 0

    @property
    def bytes(self) -> int:
        return 2 * 4 * self.shape[0] if len(self.shape) == 1 else 0


class CeilingWorkload(Workload):
    def __init__(self, case: CeilingCase) -> None:
        super().__init__()
        self.case = case
        self.lanes = 1

    def library_call(self, backend: OpenCl, variant: str) -> Call:
        raise NotImplementedError("the library has no part in the ceilings")

    def kernel_call(self, backend: OpenCl) -> Call:
        queue, size = backend.queue, self.case.shape[0]
        traits, on_tensor_cores = read_traits(queue), self.case.dtype == "bfloat16"
        if on_tensor_cores and not traits.has_tensor_cores:
            raise NotImplementedError("the device has no tensor cores")
        if self.case.dtype == "float64" and not traits.has_float64:
            raise NotImplementedError("the device lacks float64")
        scalar, dtype = (
            ("double", np.dtype("f8")) if self.case.dtype == "float64" else ("float", np.dtype("f4"))
        )
        self.lanes = 4 * traits.vector_floats // dtype.itemsize if backend.is_cpu else 1
        span, group = (
            (_CPU_SPAN, 1) if backend.is_cpu else (1, min(_GPU_GROUP, queue.device.max_work_group_size))
        )
        vector = f"{scalar}{self.lanes}" if backend.is_cpu else scalar
        source = Path(__file__).with_suffix(".cl").read_text(encoding="utf-8")
        has_wgmma = on_tensor_cores and traits.has_wgmma
        program = build_program(
            queue.context,
            queue.device,
            (*_wgmma_macros(), source) if has_wgmma else (source,),
            f"-DSPAN={span} -DCHAINS={_CHAINS} -DSCALAR={scalar} -DVECTOR={vector} "
            f"-DHAS_TENSOR_CORES={on_tensor_cores:d} -DHAS_WGMMA={has_wgmma:d}",
        )
        if self.case.bytes:
            copy, buffers = cl.Kernel(program, "copy"), self._copy_buffers(backend)
            return lambda: copy(queue, (size // 4 // span,), (group,), *buffers)
        self.output = backend.put(np.zeros(_CHAINS * self.lanes + size, dtype))
        kernel = cl.Kernel(program, "multiply_matrices" if on_tensor_cores else "multiply_add")
        arguments = (buffer_of(self.output), dtype.type(1), np.int32(self.case.shape[1]))
        return lambda: kernel(queue, (size // self.lanes,), (group,), *arguments)

    def driver_call(self, backend: OpenCl) -> Call:
        if not self.case.bytes:
            raise NotImplementedError("the driver only copies")
        source, target = self._copy_buffers(backend)
        return lambda: cl.enqueue_copy(backend.queue, target, source)

    def _copy_buffers(self, backend: OpenCl) -> tuple[cl.Buffer, cl.Buffer]:
        # One block of random values, repeated: a GPU runs faster on zeros.
        self.block = np.random.default_rng(1).standard_normal(4099, np.float32)
        size = self.case.shape[0]
        source = backend.put(np.resize(self.block, size))
        self.output = backend.put(np.zeros(size, np.float32))
        return buffer_of(source), buffer_of(self.output)

    def verify(self, backend: Backend, call: Call) -> None:
        call()
        backend.finish()
        size, tail = self.case.shape[0], backend.get(self.output[-1024:])
        if self.case.bytes:
            require_close(tail, self.block[np.arange(size - len(tail), size) % len(self.block)], 0)
        else:
            require_close(tail, np.full(len(tail), _CHAINS * self.case.shape[1]), 0)


def _wgmma_macros() -> tuple[str, str]:
    # Not at the top: a version of the library that lacks these must still load the suites.
    from kernelgate.kernels import hopper
    from kernelgate.runtime import ptx

    return f'#define HOPPER "{ptx.MARK}"', hopper.registers_product(16 * _CHAINS)


if listing.PEER_DEVICE_KIND:

    class Ceilings(Suite):
        operation = "ceilings"
        version = "2"
        cases = {
            name: case
            for name, case in CeilingCase.load("ceilings", built_in=True).items()
            if name.startswith(f"{listing.PEER_DEVICE_KIND}-")
        }
        peers = {
            "kernel": Peer(("cpu", "gpu"), backends.opencl, CeilingWorkload.kernel_call),
            "driver": Peer(("cpu", "gpu"), backends.opencl, CeilingWorkload.driver_call),
        }

        @classmethod
        def variants(cls) -> list[str]:
            return []

        @classmethod
        def workload(cls, case: CeilingCase) -> Workload:
            return CeilingWorkload(case)
