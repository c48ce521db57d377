"""The fused kernel's launches: the defines, the grid and the geometry struct, together."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import pyopencl as cl

from kernelgate.kernels import elements
from kernelgate.kernels.broadcasting import View
from kernelgate.kernels.dot_attention import gpu_parts, gpu_tiles
from kernelgate.kernels.dot_attention.problem import Attention, Operand
from kernelgate.kernels.dot_attention.programs import join_for, kernel_for, launch_for, pack_call, sources
from kernelgate.kernels.elementwise import launches as elementwise
from kernelgate.planning import DeviceTraits
from kernelgate.planning.cpu_times import STRIDED_BYTES, one_core_microseconds
from kernelgate.planning.integers import ceil_div, round_up
from kernelgate.planning.limits import WIDEST_ATTENTION
from kernelgate.runtime.arrays import dense_strides
from kernelgate.runtime.launcher import Launch, Launching, Waited
from kernelgate.runtime.programs import KernelSpec

# For each score, counted as in a product.
_SOFTMAX_FLOPS = 32


class Packing(NamedTuple):
    operand: int
    """1 for K, and 2 for V."""
    launch: Launch
    bytes: int


class Fused(NamedTuple):
    launch: Launch
    packings: tuple[Packing, ...] = ()
    join: Launch | None = None
    """Where groups share the keys, and `launch` leaves `partial_bytes` for this to finish."""
    partial_bytes: int = 0

    @property
    def kernels(self) -> list[KernelSpec]:
        return [self.launch.kernel]

    def enqueue(
        self, launcher: Launching, buffers: Sequence[Any], starts: Sequence[int], waited: Waited
    ) -> cl.Event:
        """`buffers` and `starts` are those of q, k, v, any mask, and the result."""
        if self.packings:
            buffers, starts = list(buffers), list(starts)
            copies = [launcher.allocate(each.bytes, "the copy of k or v") for each in self.packings]
            for (index, launch, _), copy in zip(self.packings, copies, strict=True):
                elementwise.enqueue(launcher, launch, (buffers[index], copy), (starts[index], 0), waited)
                buffers[index], starts[index], waited = copy, 0, None
        q, k, v, mask = buffers[0], buffers[1], buffers[2], buffers[3] if len(buffers) > 4 else None
        call = pack_call(starts[0], starts[1], starts[2], starts[-2], starts[-1])
        if self.join is None:
            return launcher.launch(self.launch, (q, k, v, mask, buffers[-1], call), waited)
        partials = launcher.allocate(self.partial_bytes, "the partial results")
        launcher.launch(self.launch, (q, k, v, mask, partials, call), waited)
        return launcher.launch(self.join, (partials, buffers[-1], starts[-1]))


def reading_in_tasks(problem: Attention, device: DeviceTraits, *, in_place: bool = False) -> Fused:
    """`in_place` is for a CPU, and for K and V of float32."""
    if device.kind == "cpu":
        launch = launch_for(problem, _cpu_kernel(problem, device, in_place), 1)
        return Fused(launch._replace(microseconds=_cpu_microseconds(problem, device)))
    return gpu_launches(problem, device, gpu_tiles.choose_tile(problem, device), 1)


def sharing_keys(problem: Attention, device: DeviceTraits) -> Fused:
    """As `reading_in_tasks`, but several of a GPU's groups take a task where that fills it better."""
    if device.kind == "cpu":
        return reading_in_tasks(problem, device)
    if problem.kernel_m == max(gpu_tiles.HEIGHTS):
        problem = problem._replace(kernel_m=gpu_tiles.best_height(problem, device))
    if problem.keeps_tasks or not device.has_tensor_cores:  # The free choice was measured only on NVIDIA.
        tile = gpu_tiles.choose_tile(problem, device)
    else:
        tile = gpu_tiles.choose_free_tile(problem, device)
        problem = problem._replace(kernel_m=min(tile.rows, problem.m))
    return gpu_launches(problem, device, tile, gpu_parts.choose_parts(problem, device, tile))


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


def _cpu_microseconds(problem: Attention, device: DeviceTraits) -> float:
    rows, widths = round_up(problem.kernel_m, device.vector_floats), problem.width + problem.value_width
    number_bytes = 8 if problem.q.column == problem.k.column == problem.v.column == 1 else STRIDED_BYTES
    scores = rows * problem.keys
    moved = (rows + problem.keys) * widths * number_bytes + (8 * scores if problem.mask else 0)
    return problem.tasks * one_core_microseconds(device, moved, scores * (2 * widths + _SOFTMAX_FLOPS))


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
    shared = elements.CPU_VECTORS, elements.CPU_PACKING, elements.CPU_EXP
    return kernel_for(
        problem, device, (*shared, *sources("cpu_panels", "cpu_masks", "cpu_few_rows", "cpu")), defines
    )


def gpu_launches(problem: Attention, device: DeviceTraits, tile: gpu_tiles.Tile, parts: int) -> Fused:
    """At most `parts` groups share each task's keys."""
    defines = {
        **tile.defines(problem),
        "COPIES_ASYNCHRONOUSLY": int(device.has_tensor_cores),
        "STORED_KEY": "ELEMENT",
    }
    shared, form = (
        ((elements.TENSOR_CORES, *sources("gpu_softmax", "gpu_fragments")), "gpu_tensor")
        if tile.uses_tensor_cores
        else (sources("gpu_softmax"), "gpu_portable")
    )
    own = sources("gpu_staging", "gpu_keys", form, "gpu_join")
    kernel = kernel_for(problem, device, (elements.GPU_COPIES, *shared, *own), defines)
    part_keys = gpu_parts.part_keys(problem, tile, parts)
    if part_keys >= problem.keys:
        return Fused(launch_for(problem, kernel, tile.group_size))
    parts = ceil_div(problem.keys, part_keys)
    launch = launch_for(problem, kernel, tile.group_size, parts, part_keys)
    join = join_for(problem, device, launch)
    return Fused(launch, join=join, partial_bytes=gpu_parts.partial_bytes(problem, parts))
