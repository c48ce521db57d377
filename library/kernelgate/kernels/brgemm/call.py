"""The public `dispatch` and `execute`."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pyopencl as cl
from pyopencl.array import Array

from kernelgate.kernels import arguments
from kernelgate.kernels.brgemm.cache import KernelCache, Request, cache_for
from kernelgate.kernels.brgemm.descriptor import Descriptor, check
from kernelgate.kernels.brgemm.variants import BRGEMM, lookup_for
from kernelgate.kernels.gemm.running import enqueue, pack_scalars
from kernelgate.kernels.gemm.storage import Storage, flat_starts, refuse_aliasing, shares_buffer
from kernelgate.kernels.overlap import Offsets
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
    launches = lookup_for(cache, "auto", launcher.traits)(index).launches
    for step in launches.steps:
        launcher.kernel(step.kernel, step.group_size)
        launcher.build_ahead(step.kernel, step.microseconds)
    if launches.hopper:
        launcher.build_ahead(launches.hopper.product.kernel)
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
    BRGEMM.check(variant)
    (product, scalars, device, _, _), launches = lookup_for(handle._cache, variant, launcher.traits)(
        handle._index
    )
    if device is not launcher.traits and device != launcher.traits:
        raise ValueError("handle was dispatched for another device than c's: pass c.queue to dispatch")
    a_start, b_start, c_start = flat_starts(launcher, a, b, c)
    batch, c_offset = arguments.count(batch, "batch"), arguments.count(c_offset, "c_offset")
    a_offset, b_offset = arguments.count(a_offset, "a_offset"), arguments.count(b_offset, "b_offset")
    if (a.dtype, b.dtype, c.dtype) != (taken := (product.a.dtype, product.b.dtype, product.c_dtype)):
        for name, array, dtype in zip("abc", (a, b, c), taken, strict=True):
            if array.dtype != dtype:
                raise TypeError(f"{name} has dtype {array.dtype}, but the handle's kernel takes {dtype}")
    waited = arrays.dependencies(wait_for, (a, b, c))
    if not (product.m and product.n):
        return cl.enqueue_marker(launcher.queue, wait_for=waited)
    a_storage, b_storage, c_storage = handle._storages
    a_stride, b_stride = product.a.block, product.b.block
    if batch:
        a_storage.require_room(a.size, "a", a_offset + (batch - 1) * a_stride)
        b_storage.require_room(b.size, "b", b_offset + (batch - 1) * b_stride)
    c_storage.require_room(c.size, "c", c_offset)
    a_start, b_start, c_start = a_start + a_offset, b_start + b_offset, c_start + c_offset
    if batch and shares_buffer(a, b, c):
        _refuse_aliasing("a", a, a_storage.spaced(a_start, batch, a_stride), c, c_storage, c_start)
        _refuse_aliasing("b", b, b_storage.spaced(b_start, batch, b_stride), c, c_storage, c_start)

    buffers, left = (a.base_data, b.base_data, c.base_data, None, None), batch if product.k else 0
    most = max(_GPU_TERMS_A_LAUNCH // product.k, 1) if left and device.kind == "gpu" else left
    while left > most:
        call = (a_start, b_start, c_start, product.m, most)
        enqueue(launcher, launches, buffers, call, scalars, waited)
        a_start, b_start, left = a_start + most * a_stride, b_start + most * b_stride, left - most
        scalars = pack_scalars(1, 1, a.dtype)
    call = (a_start, b_start, c_start, product.m, left)
    event = enqueue(launcher, launches, buffers, call, scalars, waited)
    arrays.mark_written(c, event, waited)
    return event


def _refuse_aliasing(
    name: str, array: Array, read: tuple[Storage, Offsets], c: Array, c_storage: Storage, c_start: int
) -> None:
    if arrays.share_buffer(array, c):
        scale = c.dtype.itemsize // array.dtype.itemsize  # C is counted in the input's elements here.
        written = Storage(c_storage.lines, c_storage.length * scale, c_storage.ld * scale)
        refuse_aliasing(name, *read, *written.spaced(c_start * scale, 1, 0))
