"""The Hopper form's launches, and the operands that it can take."""

import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import pyopencl as cl

from kernelgate.kernels import hopper
from kernelgate.kernels.dot_attention import gpu_parts, programs
from kernelgate.kernels.dot_attention.hopper_tiles import Tile
from kernelgate.kernels.dot_attention.launches import Fused
from kernelgate.kernels.dot_attention.problem import Attention, Operand
from kernelgate.kernels.elements import PACKET_BYTES, TICKETS
from kernelgate.planning import DeviceTraits, UnsupportedError
from kernelgate.planning.integers import round_up
from kernelgate.planning.limits import LARGEST_COUNT
from kernelgate.runtime.launcher import Launch, Launching, Waited
from kernelgate.runtime.programs import KernelSpec
from kernelgate.runtime.ptx import HopperBuildError

_DTYPES = ("bfloat16", "float16")
_PACKET_NUMBERS = PACKET_BYTES // 2
_OUTER_AXES = 2
_MOST_STAGES = 8
# Of K and V, in a band of causal matrices. An H100's second-level cache holds 50 MB, in two halves.
_BAND_BYTES = 16 << 20
_ALIGNED = "q, k, v and out with contiguous rows that each start on a multiple of 16 bytes"


class _Axis(NamedTuple):
    """As in hopper.cl."""

    divisor: int
    size: int
    stride: int


class OnHopper(NamedTuple):
    """A plan in the Hopper form."""

    launch: Launch
    layout: bytes
    join: Launch | None
    partial_bytes: int
    fallback: Fused | None = None
    """Runs if the kernel does not build, or if a call's arrays start off a multiple of 16 bytes."""

    @property
    def kernels(self) -> list[KernelSpec]:
        return [self.launch.kernel, *(self.fallback.kernels if self.fallback else [])]

    def enqueue(
        self, launcher: Launching, buffers: Sequence[Any], starts: Sequence[int], waited: Waited
    ) -> cl.Event:
        """`buffers` and `starts` are those of q, k, v and the result."""
        is_aligned = not (starts[0] | starts[1] | starts[2] | starts[3]) % _PACKET_NUMBERS
        if self.fallback is None:
            if not is_aligned:
                raise UnsupportedError(f"variant 'hopper' needs {_ALIGNED}")
            return self._enqueue_own(launcher, buffers, starts, waited)
        if is_aligned and launcher.builds_for_hopper:
            try:
                return self._enqueue_own(launcher, buffers, starts, waited)
            except HopperBuildError as error:
                launcher.give_up_hopper(error)
        return self.fallback.enqueue(launcher, buffers, starts, waited)

    def _enqueue_own(
        self, launcher: Launching, buffers: Sequence[Any], starts: Sequence[int], waited: Waited
    ) -> cl.Event:
        (q, k, v, out), (q_at, k_at, v_at, out_at) = buffers, starts
        partials = (
            launcher.allocate(self.partial_bytes, "the partial results") if self.partial_bytes else None
        )
        call = programs.pack_call(q_at, k_at, v_at, 0, out_at)
        arguments = q, k, v, out, partials, launcher.workspace, call, self.layout
        event = launcher.launch(self.launch, arguments, waited)
        return launcher.launch(self.join, (partials, out, out_at)) if self.join else event


def obstacle(problem: Attention, device: DeviceTraits) -> str:
    """What the Hopper form would need for this problem, or nothing if it can run."""
    if reason := hopper.obstacle(problem.dtype, _DTYPES, device):
        return reason
    if problem.mask:
        return "a call with no mask"
    if not problem.keys or max(problem.m * problem.matrices, problem.keys) > LARGEST_COUNT:
        return f"from 1 to {LARGEST_COUNT} keys, and queries in all"
    for operand, lines in ((problem.q, problem.m), (problem.k, problem.keys), (problem.v, problem.keys)):
        axes = _outer_axes(operand, problem)
        has_rows = operand.column == 1 and (operand.row or lines == 1)
        if not (
            has_rows
            and hopper.are_mappable(
                problem.dtype, problem.value_width, operand.row, *(each.stride for each in axes)
            )
        ):
            return _ALIGNED
        if len(axes) > _OUTER_AXES:
            return f"matrices that lie on at most {_OUTER_AXES} axes"
    return ""


def hopper_launches(problem: Attention, device: DeviceTraits, tile: Tile, parts: int) -> OnHopper:
    """`parts` groups share each tile's keys, and each of them has some."""
    jobs = tile.count(problem) * parts
    launch = programs.launch_for(
        problem,
        hopper_kernel(problem, device, tile),
        hopper.group_size(tile.consumers),
        parts,
        tile.part_keys(problem, parts),
    )._replace(groups=min(jobs, device.compute_units))
    key_bytes = problem.keys * (problem.width + problem.value_width) * problem.dtype.itemsize
    sharers = _outer_axes(problem.k, problem)[0].divisor
    band = min(max(_BAND_BYTES // key_bytes, 1) * sharers, problem.matrices) if problem.is_causal else 1
    axes = (axis for operand in (problem.q, problem.k, problem.v) for axis in _outer_axes(operand, problem))
    joins_itself = tile.joins_itself(problem)
    fields = (*(field for axis in axes for field in axis), jobs, band, joins_itself)
    layout = struct.pack(f"{len(fields)}q", *fields)
    if parts == 1:
        return OnHopper(launch, layout, None, 0)
    join = None if joins_itself else programs.join_for(problem, device, launch)
    return OnHopper(launch, layout, join, gpu_parts.partial_bytes(problem, parts))


def hopper_kernel(problem: Attention, device: DeviceTraits, tile: Tile) -> KernelSpec:
    def line_bytes(width: int) -> int:
        return round_up(width * problem.dtype.itemsize, hopper.LINE_BYTES)

    stage_bytes = tile.keys * line_bytes(max(problem.width, problem.value_width))
    value_columns = round_up(problem.value_width, 16)
    defines = {
        **hopper.layout_defines(
            tile.consumers, stage_bytes, _MOST_STAGES, tile.rows * line_bytes(problem.width)
        ),
        "KEYS": tile.keys,
        "WIDTH": round_up(problem.width, 16),
        "VALUE_WIDTH": problem.value_width,
        "VALUE_COLUMNS": value_columns,
        "COPIES_ASYNCHRONOUSLY": 1,
    }
    products = hopper.blocks_product(tile.keys), hopper.registers_product(value_columns)
    own = programs.sources("gpu_softmax", "gpu_fragments", "hopper_softmax", "gpu_join", "hopper")
    kernel = programs.kernel_for(problem, device, (TICKETS, *hopper.WGMMA, *products, *own), defines)
    return kernel._replace(signature="ppppppbbb")


def _outer_axes(operand: Operand, problem: Attention) -> list[_Axis]:
    """Those of the batch's axes along which this operand moves, merged where they can be. At least two."""
    axes: list[_Axis] = []
    divisor = 1
    for size, stride in zip(problem.batch, operand.batch, strict=True):
        if axes and (divisor, stride) == (axes[-1].divisor * axes[-1].size, axes[-1].stride * axes[-1].size):
            axes[-1] = axes[-1]._replace(size=axes[-1].size * size)
        elif stride:
            axes.append(_Axis(divisor, size, stride))
        divisor *= size
    return axes + [_Axis(divisor, 1, 0)] * (_OUTER_AXES - len(axes))
