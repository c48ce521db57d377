"""What every launch of attention is made of: its program, and the structs of common.cl."""

import struct
from collections.abc import Sequence
from typing import Any

from kernelgate.kernels import elements
from kernelgate.kernels.dot_attention.problem import Attention, Operand
from kernelgate.planning import DeviceTraits
from kernelgate.planning.integers import ceil_div, round_up
from kernelgate.planning.limits import MOST_AXES
from kernelgate.runtime.launcher import Launch, checked_groups
from kernelgate.runtime.programs import KernelSpec, Source, define_options

# The result's batch has up to MOST_AXES - 2 axes, and grouped heads add up to two.
_BATCH_AXES = MOST_AXES

pack_call = struct.Struct("5q").pack
"""Where q, k, v, the mask and the result start."""


def sources(*names: str) -> tuple[Source, ...]:
    return tuple(Source(__package__, f"{name}.cl") for name in names)


def kernel_for(
    problem: Attention, device: DeviceTraits, files: tuple[Source | str, ...], defines: dict[str, Any]
) -> KernelSpec:
    shared = {
        **elements.element_defines(problem.dtype, elements.FLOAT32, problem.dtype, device),
        "INPUT_BYTES": problem.dtype.itemsize,
        "HAS_BOOLEAN_MASK": int(problem.has_boolean_mask),
        "BATCH_AXES": _BATCH_AXES,
    }
    files = (elements.ELEMENTS, *sources("common"), *files)
    return KernelSpec(files, define_options(shared | defines), "attention", "pppppbb")


def launch_for(
    problem: Attention, kernel: KernelSpec, group_size: int, parts: int = 1, part_keys: int = 0
) -> Launch:
    def padded(values: Sequence[int], filler: int = 0) -> list[int]:
        return [*values, *[filler] * (_BATCH_AXES - len(values))]

    operands = problem.q, problem.k, problem.v, problem.mask or Operand(0, 0, ())
    strides = (field for each in operands for field in (*each[:2], *padded(each.batch)))
    fields = (
        problem.m,
        problem.keys,
        problem.width,
        problem.value_width,
        problem.batch_m,
        problem.kernel_m,
        problem.matrices,
        parts,
        part_keys or problem.keys,
        problem.is_causal,
        *padded(problem.batch, 1),
        *strides,
    )
    groups = checked_groups(problem.tasks * parts, "the attention")
    return Launch(kernel, groups, group_size, struct.pack(f"{len(fields)}qf4x", *fields, problem.scale))


def join_for(problem: Attention, device: DeviceTraits, launch: Launch) -> Launch:
    """The launch that finishes the partial results of `launch`."""
    groups = ceil_div(problem.matrices * problem.m * round_up(problem.value_width, 8) // 4, device.group_size)
    kernel = launch.kernel._replace(name="join", signature="pplb")
    return Launch(kernel, groups, device.group_size, launch.geometry)
