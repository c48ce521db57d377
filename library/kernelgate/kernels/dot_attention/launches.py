"""The fused kernel's launches: the defines, the grid and the geometry struct, together."""

import math
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import pyopencl as cl

from kernelgate.kernels import elements
from kernelgate.kernels.broadcasting import View
from kernelgate.kernels.dot_attention import gpu_tiles
from kernelgate.kernels.dot_attention.problem import Attention, Operand
from kernelgate.kernels.elementwise import launches as elementwise
from kernelgate.planning import DeviceTraits
from kernelgate.planning.integers import round_up
from kernelgate.planning.limits import MOST_AXES, WIDEST_ATTENTION
from kernelgate.runtime.arrays import dense_strides
from kernelgate.runtime.launcher import Launch, Launcher, checked_groups
from kernelgate.runtime.programs import KernelSpec, Source, define_options

_BATCH_AXES = MOST_AXES - 2
_COMMON, _PANELS, _FEW_ROWS, _CPU, _STAGING, _PORTABLE, _TENSOR = (
    Source(__package__, f"{name}.cl")
    for name in ("common", "cpu_panels", "cpu_few_rows", "cpu", "gpu_staging", "gpu_portable", "gpu_tensor")
)
_pack_call = struct.Struct("5q").pack


class Packing(NamedTuple):
    operand: int
    """1 for K, and 2 for V."""
    launch: Launch
    bytes: int


class Fused(NamedTuple):
    launch: Launch
    packings: tuple[Packing, ...] = ()

    def enqueue(
        self, launcher: Launcher, buffers: Sequence[Any], starts: Sequence[int], waited: Sequence[cl.Event]
    ) -> cl.Event:
        """`buffers` and `starts` are those of q, k, v, any mask, and the result."""
        if self.packings:
            buffers, starts = list(buffers), list(starts)
            copies = [launcher.allocate(each.bytes, "the copy of k or v") for each in self.packings]
            for (index, launch, _), copy in zip(self.packings, copies, strict=True):
                elementwise.enqueue(launcher, launch, (buffers[index], copy), (starts[index], 0), waited)
                buffers[index], starts[index], waited = copy, 0, []
        mask, call = buffers[3] if len(buffers) > 4 else None, _pack_call(*starts[:3], *starts[-2:])
        return launcher.launch(self.launch, (*buffers[:3], mask, buffers[-1], call), waited)


def reading_in_tasks(problem: Attention, device: DeviceTraits, *, in_place: bool = False) -> Fused:
    """`in_place` is for a CPU, and for K and V of float32."""
    if device.kind == "cpu":
        return Fused(_launch(problem, _cpu_kernel(problem, device, in_place), 1))
    return Fused(_gpu_launch(problem, device, gpu_tiles.choose_tile(problem, device)))


def kernels_for_any_size(problem: Attention, device: DeviceTraits) -> list[KernelSpec]:
    """All that `reading_in_tasks` can need at these widths."""
    heights = (problem._replace(kernel_m=rows) for rows in gpu_tiles.HEIGHTS)
    return [reading_in_tasks(each, device).launch.kernel for each in heights]


def packing_once(problem: Attention, device: DeviceTraits) -> Fused:
    """A CPU gets dense rows of float32, and a GPU rows that start on a packet."""
    widens = device.kind == "cpu"
    itemsize = 4 if widens else problem.dtype.itemsize
    packings, packed = [], []
    for index, operand, width in ((1, problem.k, problem.width), (2, problem.v, problem.value_width)):
        pitch = width if widens else round_up(width, elements.PACKET_BYTES // itemsize)
        batch = [size if stride else 1 for size, stride in zip(problem.batch, operand.batch, strict=True)]
        shape = (*reversed(batch), problem.keys, width)
        strides = View(shape, dense_strides((*shape[:-1], pitch))).broadcast_strides(len(shape))
        packed.append(Operand(pitch, 1, strides[-3::-1]))
        if problem.keys:
            source = View(shape, (*reversed(operand.batch), operand.row, operand.column))
            rows = elementwise.Rows(elementwise.COPY, (source,), shape, problem.dtype, widens=widens)
            launch = elementwise.plan_rows(rows._replace(pitch=None if pitch == width else pitch), device)
            packings.append(Packing(index, launch, math.prod(shape[:-1]) * pitch * itemsize))
    reading = reading_in_tasks(problem._replace(k=packed[0], v=packed[1]), device, in_place=True)
    return reading._replace(packings=tuple(packings))


def _cpu_kernel(problem: Attention, device: DeviceTraits, in_place: bool) -> KernelSpec:
    defines = {
        "LANES": device.vector_floats,
        # With four lines, that is half of the registers.
        "TILE_VECTORS": device.vector_floats // 4,
        "WIDEST": WIDEST_ATTENTION,
        "PARTS": 1,
        "READS_IN_PLACE": int(in_place),
        "STORED_KEY": "float" if in_place else "ELEMENT",
    }
    sources = (
        _COMMON,
        elements.CPU_VECTORS,
        elements.CPU_PACKING,
        elements.CPU_EXP,
        _PANELS,
        _FEW_ROWS,
        _CPU,
    )
    return _kernel(problem, device, sources, defines)


def _gpu_launch(problem: Attention, device: DeviceTraits, tile: gpu_tiles.Tile) -> Launch:
    defines = {
        **tile.defines(problem),
        "COPIES_ASYNCHRONOUSLY": int(device.has_tensor_cores),
        "STORED_KEY": "ELEMENT",
    }
    form = (elements.TENSOR_CORES, _TENSOR) if tile.uses_tensor_cores else (_PORTABLE,)
    kernel = _kernel(problem, device, (_COMMON, elements.GPU_COPIES, _STAGING, *form), defines)
    return _launch(problem, kernel, tile.group_size)


def _kernel(
    problem: Attention, device: DeviceTraits, sources: tuple[Source, ...], defines: dict[str, Any]
) -> KernelSpec:
    shared = {
        **elements.element_defines(problem.dtype, elements.FLOAT32, problem.dtype, device),
        "INPUT_BYTES": problem.dtype.itemsize,
        "BATCH_AXES": _BATCH_AXES,
    }
    return KernelSpec((elements.ELEMENTS, *sources), define_options(shared | defines), "attention", "pppppbb")


def _launch(problem: Attention, kernel: KernelSpec, group_size: int) -> Launch:
    def padded(values: Sequence[int], filler: int = 0) -> list[int]:
        return [*values, *[filler] * (_BATCH_AXES - len(values))]

    operands = problem.q, problem.k, problem.v, problem.mask or Operand(0, 0, ())
    strides = (field for each in operands for field in (*each[:2], *padded(each.batch)))
    fields = (
        problem.m, problem.keys, problem.width, problem.value_width, problem.batch_m, problem.kernel_m,
        *padded(problem.batch, 1), *strides,
    )  # fmt: skip
    groups = checked_groups(problem.matrices * problem.batch_m, "the attention")
    return Launch(kernel, groups, group_size, struct.pack(f"{len(fields)}qf4x", *fields, problem.scale))
