"""The public batched GEMM calls: validate, plan once for each shape, launch."""

import functools
import operator
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import ArrayLike, NDArray
from pyopencl.array import Array

from kernelgate.kernels import arguments, lists
from kernelgate.kernels.elements import COMPLEXES, DType, shared_dtype
from kernelgate.kernels.gemm import feeding
from kernelgate.kernels.gemm.feeding import Lists
from kernelgate.kernels.gemm.problem import Axis, Operand, Product
from kernelgate.kernels.gemm.storage import (
    Storage,
    checked_storage,
    flat_starts,
    refuse_aliasing,
    shares_buffer,
)
from kernelgate.kernels.gemm.variants import GEMM, Plan
from kernelgate.kernels.overlap import Offsets
from kernelgate.planning import DeviceTraits
from kernelgate.planning.limits import FLOATS, PLANS_KEPT
from kernelgate.runtime import arrays
from kernelgate.runtime.calls import Prepared, run_call
from kernelgate.runtime.launcher import Launcher, Launching, Waited, launcher_for

Transpose = bool | Literal["conj"]
Layout = Literal["row", "col"]

DTYPES = FLOATS + COMPLEXES


_SHAPE_NAMES = ("m", "n", "k", "a_ld", "b_ld", "c_ld")
_SPACING_NAMES = ("batch_count", "a_stride", "b_stride", "c_stride", "a_offset", "b_offset", "c_offset")
_LIST_NAMES = ("alphas", "betas", "a_offsets", "b_offsets", "c_offsets")
_OVERLAPPING_C = "matrices of c overlap, so their updates would race: check {} and c_ld"


class _Matrices(NamedTuple):
    """One product of a batch. A column-major one is the row-major product of B and A, in that order."""

    product: Product
    storages: tuple[Storage, Storage, Storage]
    """Of the caller's a, b and c."""
    swaps: bool

    def along(self, count: int, a_stride: int, b_stride: int, c_stride: int) -> Product:
        strides = (b_stride, a_stride) if self.swaps else (a_stride, b_stride)
        return self.product._replace(axes=(Axis(count, *strides, c_stride),) * (count > 1))


class _Listed(NamedTuple):
    matrices: _Matrices
    offsets: tuple[Offsets, Offsets, Offsets]
    """Of the caller's a, b and c."""
    plan: Plan
    lists: Lists
    table: Any
    """On the device, if the plan keeps it."""


def gemm_batched(
    queue: cl.CommandQueue,
    m: int,
    n: int,
    k: int,
    a: Array,
    b: Array,
    c: Array,
    alphas: ArrayLike,
    betas: ArrayLike,
    a_ld: int,
    b_ld: int,
    c_ld: int,
    a_offsets: ArrayLike,
    b_offsets: ArrayLike,
    c_offsets: ArrayLike,
    a_transp: Transpose = False,
    b_transp: Transpose = False,
    *,
    layout: Layout = "row",
    variant: str = "auto",
    wait_for: Sequence[cl.Event] | None = None,
) -> cl.Event:
    """C = alphas[i] * op(A) @ op(B) + betas[i] * C, for the matrices at each i's offsets."""
    launcher = launcher_for(queue)
    starts = flat_starts(launcher, a, b, c)
    shape: tuple[int, ...] = m, n, k, a_ld, b_ld, c_ld
    if not arguments.are_plain_integers(map(type, shape)):
        shape = tuple(map(arguments.count, shape, _SHAPE_NAMES))
    forms = _checked_forms(a_transp, b_transp, layout)
    dtypes, sizes = (a.dtype, b.dtype, c.dtype), (a.size, b.size, c.size)
    GEMM.check(variant)
    given = alphas, betas, a_offsets, b_offsets, c_offsets
    planned = lists.recall(
        launcher, _prepare_listed, given, _LIST_NAMES, (shape, forms, dtypes, sizes, variant)
    )
    waited = arrays.dependencies(wait_for, (a, b, c))
    if planned is None:
        return cl.enqueue_marker(launcher.queue, wait_for=waited)
    matrices, offsets, plan, listed, table = planned
    if shares_buffer(a, b, c):
        places = map(np.add, offsets, starts)
        _refuse_aliasing(a, b, c, list(zip(matrices.storages, places, strict=True)))
    if matrices.swaps:
        a, b, starts = b, a, (starts[1], starts[0], starts[2])
    buffers = a.base_data, b.base_data, c.base_data
    event = feeding.run_listed(launcher, plan, buffers, starts, listed, waited, table=table)
    arrays.mark_written(c, event, waited)
    return event


def gemm_strided_batched(
    queue: cl.CommandQueue,
    m: int,
    n: int,
    k: int,
    batch_count: int,
    a: Array,
    b: Array,
    c: Array,
    a_ld: int,
    b_ld: int,
    c_ld: int,
    a_stride: int,
    b_stride: int,
    c_stride: int,
    alpha: complex = 1.0,
    beta: complex = 0.0,
    a_transp: Transpose = False,
    b_transp: Transpose = False,
    a_offset: int = 0,
    b_offset: int = 0,
    c_offset: int = 0,
    *,
    layout: Layout = "row",
    variant: str = "auto",
    wait_for: Sequence[cl.Event] | None = None,
) -> cl.Event:
    """`gemm_batched` with one alpha and beta, and matrix i at offset + i * stride, which may be 0."""
    sizes: tuple[int, ...] = (
        m,
        n,
        k,
        a_ld,
        b_ld,
        c_ld,
        batch_count,
        a_stride,
        b_stride,
        c_stride,
        a_offset,
        b_offset,
        c_offset,
    )
    if not arguments.are_plain_integers(map(type, sizes)):
        sizes = tuple(map(arguments.count, sizes, _SHAPE_NAMES + _SPACING_NAMES))
    settings = sizes, _checked_forms(a_transp, b_transp, layout), variant
    return run_call(launcher_for(queue), _prepare_strided, (a, b), c, settings, wait_for, (alpha, beta))[1]


def _prepare_strided(
    launcher: Launcher,
    sources: tuple[Array, Array],
    c: Array,
    sizes: tuple[int, ...],
    forms: tuple[Transpose, Transpose, Layout],
    variant: str,
) -> Prepared:
    a, b = sources
    a_start, b_start, c_start = flat_starts(launcher, a, b, c)
    GEMM.check(variant)
    dtypes, array_sizes = (a.dtype, b.dtype, c.dtype), (a.size, b.size, c.size)
    planned = _plan_strided(sizes, forms, dtypes, array_sizes, variant, launcher.traits)
    pack = arguments.scalars_packer(a.dtype, "alpha", "beta")
    if planned is None:
        return Prepared(None, pack=pack)
    matrices, product, plan = planned
    starts = a_start + sizes[10], b_start + sizes[11], c_start + sizes[12]
    if shares_buffer(a, b, c):
        _refuse_aliasing(
            a, b, c, list(map(Storage.spaced, matrices.storages, starts, sizes[6:7] * 3, sizes[7:10]))
        )
    arranged = operator.itemgetter(*((1, 0, 2) if matrices.swaps else (0, 1, 2)))

    def run(launcher: Launching, buffers: Sequence[Any], scalars: bytes, waited: Waited) -> cl.Event:
        return feeding.run_strided(
            launcher, product, plan, arranged(buffers), arranged(starts), scalars, waited
        )

    return Prepared(run, pack=pack)


def _prepare_listed(
    launcher: Launcher,
    alphas: NDArray[Any],
    betas: NDArray[Any],
    a_offsets: NDArray[Any],
    b_offsets: NDArray[Any],
    c_offsets: NDArray[Any],
    shape: tuple[int, ...],
    forms: tuple[Transpose, Transpose, Layout],
    dtypes: tuple[DType, DType, DType],
    array_sizes: tuple[int, int, int],
    variant: str,
) -> _Listed | None:
    """None when there is nothing to write."""
    dtype = shared_dtype(dtypes, DTYPES, "abc")
    matrices, count = _describe(shape, forms, dtype), len(alphas)
    scalars = lists.scalar_list(alphas, "alphas", dtype), lists.scalar_list(betas, "betas", dtype)
    if len(betas) != count:
        raise ValueError(f"betas has {len(betas)} entries, but alphas has {count}")
    a_list, a_last = lists.offset_list(a_offsets, "a_offsets", count)
    b_list, b_last = lists.offset_list(b_offsets, "b_offsets", count)
    c_list, c_last = lists.offset_list(c_offsets, "c_offsets", count)
    offsets, lasts = (a_list, b_list, c_list), (a_last, b_last, c_last)
    if not (count and matrices.storages[2].span):
        return None
    for storage, size, name, last in zip(matrices.storages, array_sizes, "abc", lasts, strict=True):
        storage.require_room(size, name, last)
    if matrices.storages[2].collide(c_list, array_sizes[2]):
        raise ValueError(_OVERLAPPING_C.format("c_offsets"))
    # Looking for even spacing costs more than the upload that it would save, so `auto` does not.
    strides = lists.even_strides(offsets, scalars) if variant == "strided" else None
    plan = _plan_batch(matrices, count, strides, variant, launcher.traits)
    listed = Lists(*scalars, b_list, a_list, c_list) if matrices.swaps else Lists(*scalars, *offsets)
    table = lists.upload_table(launcher, listed) if plan.keeps_table else None
    return _Listed(matrices, offsets, plan, listed, table)


@functools.lru_cache(maxsize=PLANS_KEPT)
def _plan_batch(
    matrices: _Matrices, count: int, strides: tuple[int, ...] | None, variant: str, device: DeviceTraits
) -> Plan:
    # Listed offsets may repeat, so A and B count as shared (stride 0) where the plan limits its scratch.
    product = matrices.along(count, *(strides or (0, 0, 1)))._replace(is_listed=strides is None)
    return GEMM.plan(variant, product, device)


@functools.lru_cache(maxsize=PLANS_KEPT)
def _plan_strided(
    sizes: tuple[int, ...],
    forms: tuple[Transpose, Transpose, Layout],
    dtypes: tuple[DType, DType, DType],
    array_sizes: tuple[int, int, int],
    variant: str,
    device: DeviceTraits,
) -> tuple[_Matrices, Product, Plan] | None:
    """None when there is nothing to write."""
    matrices = _describe(sizes[:6], forms, shared_dtype(dtypes, DTYPES, "abc"))
    count, *spacing = map(arguments.count, sizes[6:], _SPACING_NAMES)
    strides, offsets = spacing[:3], spacing[3:]
    written = matrices.storages[2]
    if not (count and written.span):
        return None
    for storage, size, name, stride, offset in zip(
        matrices.storages, array_sizes, "abc", strides, offsets, strict=True
    ):
        storage.require_room(size, name, offset + (count - 1) * stride)
    if written.evenly_spaced_collide(count, strides[2]):
        raise ValueError(_OVERLAPPING_C.format("c_stride"))
    product = matrices.along(count, *strides)
    return matrices, product, GEMM.plan(variant, product, device)


@functools.lru_cache(maxsize=PLANS_KEPT)
def _describe(shape: tuple[int, ...], forms: tuple[Transpose, Transpose, Layout], dtype: DType) -> _Matrices:
    m, n, k, a_ld, b_ld, c_ld = map(arguments.count, shape, _SHAPE_NAMES)
    a_transp, b_transp, layout = forms
    for name, given in (("a_transp", a_transp), ("b_transp", b_transp)):
        if given not in (False, True, "conj"):
            raise ValueError(f'{name} must be False, True or "conj", not {given!r}')
    if layout not in ("row", "col"):
        raise ValueError(f'layout must be "row" or "col", not {layout!r}')
    swaps = layout == "col"

    def side(size: int, ld: int, name: str, transp: Transpose, runs_along_k: bool) -> tuple[Operand, Storage]:
        storage = checked_storage(*((size, k) if runs_along_k else (k, size)), ld, name)
        return Operand(dtype, *((ld, 1) if runs_along_k else (1, ld)), transp == "conj"), storage

    a, a_storage = side(m, a_ld, "a_ld", a_transp, bool(a_transp) == swaps)
    b, b_storage = side(n, b_ld, "b_ld", b_transp, bool(b_transp) != swaps)
    product = Product(n, m, k, b, a, dtype, c_ld) if swaps else Product(m, n, k, a, b, dtype, c_ld)
    return _Matrices(
        product, (a_storage, b_storage, checked_storage(product.m, product.n, c_ld, "c_ld")), swaps
    )


def _checked_forms(
    a_transp: Transpose, b_transp: Transpose, layout: Layout
) -> tuple[Transpose, Transpose, Layout]:
    """Only so far that they can be a key; `_describe` checks their values."""
    forms = a_transp, b_transp, layout
    if not (type(a_transp) is type(b_transp) is bool and type(layout) is str):
        for name, given in zip(("a_transp", "b_transp", "layout"), forms, strict=True):
            if not isinstance(given, int | str | np.bool_ | np.integer):
                raise TypeError(f"{name} cannot be {given!r}")
    return forms


def _refuse_aliasing(a: Array, b: Array, c: Array, covered: Sequence[tuple[Storage, Offsets]]) -> None:
    for name, array, read in (("a", a, covered[0]), ("b", b, covered[1])):
        if arrays.share_buffer(array, c):
            refuse_aliasing(name, *read, *covered[2])
