"""The public attention: validate, plan once for each shape, launch."""

import functools
import math
from collections.abc import Sequence

import numpy as np
import pyopencl as cl
from pyopencl.array import Array

from kernelgate.kernels.broadcasting import Sizes, View
from kernelgate.kernels.dot_attention.problem import describe
from kernelgate.kernels.dot_attention.variants import ATTENTION, Plan
from kernelgate.kernels.elements import require_dtype
from kernelgate.planning import SPLIT_M, DeviceTraits, split_m
from kernelgate.planning.limits import (
    PLANS_KEPT,
    SINGLES,
    WIDEST_ATTENTION,
    checked_flag,
    checked_scale,
    checked_size,
    heads_nest,
)
from kernelgate.runtime import arrays
from kernelgate.runtime.calls import Prepared, run_call
from kernelgate.runtime.launcher import Launcher

_NAMES = ("q", "k", "v", "mask")


def attention(
    q: Array,
    k: Array,
    v: Array,
    mask: Array | None = None,
    *,
    is_causal: bool = False,
    scale: float | None = None,
    out: Array | None = None,
    variant: str = "auto",
    split: str | int = "auto",
    wait_for: Sequence[cl.Event] | None = None,
) -> Array:
    """`softmax(scale * q @ k.mT + mask) @ v` on arrays [batch, heads, tokens, width], on q's queue.

    With `is_causal`, query i sees keys 0 to i. A boolean mask keeps the keys where it is True.
    k and v may have fewer heads than q. `scale` defaults to 1 / sqrt(width).
    `split` makes the tasks: a variant of `split_m`, or their rows.
    """
    scale = None if scale is None else checked_scale(scale)
    if type(is_causal) is not bool:
        is_causal = checked_flag(is_causal, "is_causal")
    if type(split) is not str:
        split = _checked_split(split)
    given = (q, k, v) if mask is None else (q, k, v, mask)
    settings = is_causal, scale, variant, split
    return run_call(arrays.launcher_of(q, "q"), _prepare, given, out, settings, wait_for)[0]


def _checked_split(split: str | int) -> str | int:
    if isinstance(split, int | np.integer):
        return checked_size(split, "split")
    SPLIT_M.check(split, "split")
    return split


def _prepare(
    launcher: Launcher,
    given: tuple[Array, ...],
    out: Array | None,
    is_causal: bool,
    scale: float | None,
    variant: str,
    split: str | int,
) -> Prepared:
    _, starts, described = arrays.gather(given, _NAMES, launcher)
    ATTENTION.check(variant)
    layout, plan = _plan(described, is_causal, scale, variant, _checked_split(split), launcher.traits)
    starts.append(arrays.result_start(launcher, layout, out, given))
    if plan is None:
        return Prepared(None, layout)
    return Prepared(
        lambda launcher, buffers, _, waited: plan.enqueue(launcher, buffers, starts, waited), layout
    )


@functools.lru_cache(maxsize=PLANS_KEPT)
def _plan(
    described: arrays.Described,
    is_causal: bool,
    scale: float | None,
    variant: str,
    split: str | int,
    device: DeviceTraits,
) -> tuple[arrays.DenseLayout, Plan | None]:
    dtype, views = described[0][2], []
    require_dtype(dtype, SINGLES, "q")
    for (sizes, strides, own), name in zip(described, _NAMES, strict=False):
        if own != dtype and not (name == "mask" and own.kind == "b"):
            hint = "; a mask has that dtype, or bool" if name == "mask" else ""
            raise TypeError(f"{name} has dtype {own}, but q has {dtype}{hint}")
        views.append(View(tuple(map(int, sizes)), arrays.element_strides(strides, own, name)))
    shape = _result_shape(*(each.shape for each in views))
    scale = views[0].shape[-1] ** -0.5 if scale is None else scale
    layout = arrays.dense_layout(shape, dtype)
    if not layout.size:
        return layout, None
    if isinstance(split, str):
        tasks = split_m(math.prod(shape[:2]), shape[2], device.compute_units, variant=split)
        kernel_m = tasks[1] if tasks else shape[2]
    else:
        kernel_m = min(split, shape[2])
    problem = describe(
        views,
        shape,
        dtype,
        scale,
        kernel_m,
        has_boolean_mask=described[-1][2].kind == "b",
        is_causal=is_causal,
        keeps_tasks=split != "auto",
    )
    return layout, ATTENTION.plan(variant, problem, device)


def _result_shape(q: Sizes, k: Sizes, v: Sizes, mask: Sizes = ()) -> Sizes:
    for name, shape in zip("qkv", (q, k, v), strict=True):
        if len(shape) != 4:
            raise ValueError(f"{name} must have shape [batch, heads, tokens, width], not {shape}")
        if not 1 <= shape[3] <= WIDEST_ATTENTION:
            raise ValueError(f"{name} must have a width from 1 to {WIDEST_ATTENTION}, not {shape[3]}")
        if shape[0] not in (1, q[0]):
            raise ValueError(f"{name} of shape {shape} must have a batch of 1, or that of q, of shape {q}")
        if not heads_nest(q[1], shape[1], shape[1]):
            raise ValueError(f"the heads of {name}, of shape {shape}, must divide those of q, of shape {q}")
    if not heads_nest(q[1], k[1], v[1]):
        raise ValueError(f"k has shape {k} and v {v}: the heads of one must divide those of the other")
    if k[3] != q[3]:
        raise ValueError(f"k has width {k[3]}, but q has {q[3]}")
    if v[2] != k[2]:
        raise ValueError(f"v has {v[2]} tokens, but k has {k[2]}")
    if not _broadcasts(mask, scores := (*q[:3], k[2])):
        raise ValueError(
            f"mask of shape {mask} does not broadcast to [batch, heads, queries, keys], {scores}"
        )
    return (*q[:3], v[3])


def _broadcasts(shape: Sizes, target: Sizes) -> bool:
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(size in (1, wanted) for size, wanted in pairs)
