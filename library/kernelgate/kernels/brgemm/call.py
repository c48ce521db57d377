"""The public `dispatch` and `execute`."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pyopencl as cl
from pyopencl.array import Array

from kernelgate.kernels import arguments
from kernelgate.kernels.brgemm.cache import KernelCache, Request, cache_for
from kernelgate.kernels.brgemm.descriptor import Descriptor, check
from kernelgate.kernels.brgemm.variants import lookup_for
from kernelgate.kernels.gemm.running import enqueue, pack_call, pack_scalars
from kernelgate.kernels.gemm.storage import Storage, flat_start, refuse_aliasing
from kernelgate.runtime import arrays, default_queue
from kernelgate.runtime.launcher import launcher_for

# A GPU adds a launch's terms one after another, and rounding errors grow with their number.
_GPU_TERMS_A_LAUNCH = 8192


@dataclass(frozen=True, repr=False)
class Handle:
    """A dispatched kernel. Those of equal descriptors in one context are equal. Only `dispatch` makes one."""

    _cache: KernelCache
    _index: int
    _storages: tuple[Storage, Storage, Storage] = field(compare=False)

    def __repr__(self) -> str:
        return f"<brgemm kernel {self._index} of context {self._cache.context.int_ptr:#x}>"


def dispatch(descriptor: Descriptor, queue: cl.CommandQueue | None = None) -> Handle:
    """Plans and compiles its kernel for the device and context of `queue`, or of the default queue."""
    product, scalars, storages = check(descriptor)
    launcher = launcher_for(default_queue() if queue is None else queue)
    cache = cache_for(launcher.context)
    index = cache.dispatch(Request(product, scalars, launcher.traits))
    for step in lookup_for(cache, "auto", launcher.traits)(index).launches.steps:
        launcher.kernel(step.kernel)
    return Handle(cache, index, storages)


def execute(
    handle: Handle,
    a: Array,
    b: Array,
    c: Array,
    batch: int,
    *,
    a_offset: int = 0,
    b_offset: int = 0,
    c_offset: int = 0,
    variant: str = "auto",
    wait_for: Sequence[cl.Event] | None = None,
) -> cl.Event:
    """Sums `batch` products of blocks into c, on c's queue. `variant` is the way to look the handle up."""
    if not isinstance(handle, Handle):
        raise TypeError(f"handle must be what brgemm.dispatch returned, not {handle!r}")
    launcher = arrays.launcher_of(c, "c")
    if launcher.context != handle._cache.context:
        raise ValueError("handle was dispatched in another OpenCL context than c's: pass c.queue to dispatch")
    (product, scalars, device), launches = lookup_for(handle._cache, variant, launcher.traits)(handle._index)
    if device is not launcher.traits and device != launcher.traits:
        raise ValueError("handle was dispatched for another device than c's: pass c.queue to dispatch")
    batch = arguments.count(batch, "batch")
    a_storage, b_storage, c_storage = handle._storages
    starts, writes = [], c_storage.span
    for array, name, offset, dtype, storage, blocks, stride in (
        (a, "a", a_offset, product.a.dtype, a_storage, batch, product.a.block),
        (b, "b", b_offset, product.b.dtype, b_storage, batch, product.b.block),
        (c, "c", c_offset, product.c_dtype, c_storage, 1, 0),
    ):
        start = flat_start(array, name, launcher)
        if type(offset) is not int or offset:
            offset = arguments.count(offset, f"{name}_offset")
        if array.dtype != dtype:
            raise TypeError(f"{name} has dtype {array.dtype}, but the handle's kernel takes {dtype}")
        if blocks and writes:
            storage.require_room(array.size, name, offset + (blocks - 1) * stride)
        starts.append(start + offset)
    waited = arrays.dependencies(wait_for, (a, b, c))
    if not launches.steps:
        return cl.enqueue_marker(launcher.queue, wait_for=waited)
    for side, (array, operand) in enumerate(((a, product.a), (b, product.b))):
        if batch and arrays.share_buffer(array, c):
            scale = c.dtype.itemsize // array.dtype.itemsize  # C is counted in the input's elements here.
            written = Storage(c_storage.lines, c_storage.length * scale, c_storage.ld * scale)
            read = handle._storages[side].spaced(starts[side], batch, operand.block)
            refuse_aliasing("ab"[side], *read, *written.spaced(starts[2] * scale, 1, 0))

    buffers, (a_start, b_start, c_start) = (a.base_data, b.base_data, c.base_data, None, None), starts
    batch = batch if product.k else 0
    step = max(_GPU_TERMS_A_LAUNCH // product.k if batch and device.kind == "gpu" else batch, 1)
    for first in range(0, max(batch, 1), step):
        places = a_start + first * product.a.block, b_start + first * product.b.block, c_start
        call = pack_call(*places, product.m, min(step, batch - first))
        event = enqueue(
            launcher, launches, buffers, call, pack_scalars(1, 1, a.dtype) if first else scalars, waited
        )
    arrays.mark_written(c, event, waited)
    return event
