"""numpy's matmul, on any views."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl
from pyopencl.array import Array

from kernelgate.kernels.broadcasting import Sizes, View, merged_axes
from kernelgate.kernels.elements import DType, require_dtype
from kernelgate.kernels.gemm import feeding
from kernelgate.kernels.gemm.call import DTYPES
from kernelgate.kernels.gemm.problem import Axis, Operand, Product
from kernelgate.kernels.gemm.running import pack_scalars
from kernelgate.kernels.gemm.variants import GEMM, Plan
from kernelgate.planning import DeviceTraits
from kernelgate.planning.limits import PLANS_KEPT
from kernelgate.runtime import arrays
from kernelgate.runtime.calls import Prepared, run_call
from kernelgate.runtime.launcher import Launcher, Launching, Waited


def matmul(
    a: Array,
    b: Array,
    *,
    out: Array | None = None,
    variant: str = "auto",
    wait_for: Sequence[cl.Event] | None = None,
) -> Array:
    """`a @ b` as in numpy: stacks broadcast, and a vector counts as one row of a, or one column of b."""
    return run_call(arrays.launcher_of(a, "a"), _prepare, (a, b), out, (variant,), wait_for)[0]


def _prepare(launcher: Launcher, sources: tuple[Array, Array], out: Array | None, variant: str) -> Prepared:
    a, b = sources
    a_start, b_start = arrays.element_offset(a, "a", launcher), arrays.element_offset(b, "b", launcher)
    dtype = a.dtype
    if b.dtype != dtype:
        raise TypeError(f"b has dtype {b.dtype}, but a has {dtype}")
    GEMM.check(variant)
    layout, planned = _plan(a.shape, a.strides, b.shape, b.strides, dtype, variant, launcher.traits)
    starts = a_start, b_start, arrays.result_start(launcher, layout, out, sources)
    if planned is None:
        return Prepared(None, layout)
    product, plan, scalars = planned

    def run(launcher: Launching, buffers: Sequence[Any], _: bytes, waited: Waited) -> cl.Event:
        return feeding.run_strided(launcher, product, plan, buffers, starts, scalars, waited)

    return Prepared(run, layout)


@functools.lru_cache(maxsize=PLANS_KEPT)
def _plan(
    a_shape: Sizes,
    a_bytes: Sizes,
    b_shape: Sizes,
    b_bytes: Sizes,
    dtype: DType,
    variant: str,
    device: DeviceTraits,
) -> tuple[arrays.DenseLayout, tuple[Product, Plan, bytes] | None]:
    require_dtype(dtype, DTYPES, "a")
    a_shape, b_shape = tuple(map(int, a_shape)), tuple(map(int, b_shape))
    if not (a_shape and b_shape):
        raise ValueError(f"{'b' if a_shape else 'a'} must have at least one axis")
    a = View(a_shape, arrays.element_strides(a_bytes, dtype, "a"))
    b = View(b_shape, arrays.element_strides(b_bytes, dtype, "b"))
    a = a if len(a_shape) > 1 else View((1, *a.shape), (0, *a.strides))
    b = b if len(b_shape) > 1 else View((*b.shape, 1), (*b.strides, 0))
    if (k := a.shape[-1]) != (b_k := b.shape[-2]):
        raise ValueError(f"a of shape {a_shape} has {k} columns, but b of shape {b_shape} has {b_k} rows")
    try:
        stack = np.broadcast_shapes(a_shape[:-2], b_shape[:-2])
    except ValueError:
        raise ValueError(
            f"a is a stack of shape {a_shape[:-2]}, which b's {b_shape[:-2]} does not match"
        ) from None
    layout = arrays.dense_layout(
        (*stack, *a_shape[-2:-1], *(b_shape[-1:] if len(b_shape) > 1 else ())), dtype
    )
    if layout.size == 0:
        return layout, None
    product = stacked_product(a, b, stack, dtype)
    return layout, (product, GEMM.plan(variant, product, device), pack_scalars(1, 0, dtype))


def stacked_product(a: View, b: View, stack: Sizes, dtype: DType) -> Product:
    """Of matrices whose leading axes broadcast to `stack`, into a C-ordered result."""
    (m, k), n = a.shape[-2:], b.shape[-1]
    strides = [each.broadcast_strides(len(stack) + 2)[:-2] for each in (a, b)]
    axes = tuple(map(Axis._make, merged_axes(stack, [*strides, arrays.dense_strides(stack, m * n)])))
    (a_across, a_along), (b_along, b_across) = a.strides[-2:], b.strides[-2:]
    return Product(
        m, n, k, Operand(dtype, a_across, a_along), Operand(dtype, b_across, b_along), dtype, n, axes
    )
