"""Turns a layout and a way to share out its work into a launch."""

import struct
from typing import NamedTuple

from kernelgate.kernels.elements import CPU_VECTORS, ELEMENTS, element_defines
from kernelgate.kernels.reduction.layout import MAX_AXES, Axis, Layout
from kernelgate.kernels.reduction.problem import Reduction
from kernelgate.planning import DeviceTraits
from kernelgate.planning.cpu_times import STRIDED_BYTES, one_core_microseconds
from kernelgate.planning.integers import ceil_div, round_up
from kernelgate.runtime.launcher import Launch
from kernelgate.runtime.programs import KernelSpec, Source, define_options

CPU_COLUMNS = 2048
"""Columns that one CPU work-item accumulates: 8 KiB of floats, which stay in the first-level cache."""

GPU_PACKETS_IN_FLIGHT = 4
"""16-byte loads that a GPU work-item issues before it uses the first."""

# A CPU takes about as long to find and finish a line as over this many single elements.
_LINE_ELEMENTS = 4

COMMON = Source(__package__, "common.cl")
_SOURCES = {
    "serial": (ELEMENTS, COMMON, Source(__package__, "serial.cl")),
    "cpu": (ELEMENTS, CPU_VECTORS, COMMON, Source(__package__, "tree_cpu.cl")),
    "gpu": (ELEMENTS, COMMON, Source(__package__, "tree_gpu.cl")),
}


class Split(NamedTuple):
    """Cuts each output's elements into parts: one piece of the run, in each of a range of runs."""

    pieces: int
    piece_length: int
    run_ranges: int
    runs_per_part: int

    @property
    def parts(self) -> int:
        return self.pieces * self.run_ranges


class Work(NamedTuple):
    """How one pass is shared out. `block` and `fold` mean what the kernel's file says."""

    source: str
    kernel: str
    groups: int
    group_size: int
    split: Split
    block: int = 1
    fold: int = 1


class Pass(NamedTuple):
    launch: Launch
    scratch_bytes: int
    """The size of the partial results that it writes. A last pass that has any joins them itself."""


def split_into(layout: Layout, parts: int, granule: int = 1) -> Split:
    """At most `parts` parts, whose pieces start at multiples of `granule`."""
    length, runs = max(layout.run.size, 1), layout.runs
    runs_per_part = ceil_div(runs, max(parts, 1))
    piece_length = round_up(ceil_div(length, max(parts // runs, 1)), granule)
    return Split(ceil_div(length, piece_length), piece_length, ceil_div(runs, runs_per_part), runs_per_part)


def operator_defines(problem: Reduction, device: DeviceTraits) -> dict[str, object]:
    """All that common.cl needs."""
    return {
        **element_defines(problem.dtype, problem.wide_dtype, problem.result_dtype, device),
        f"OP_{problem.op.upper()}": 1,
        "IDENTITY": problem.identity,
        "MAX_AXES": MAX_AXES,
    }


def cpu_microseconds(layout: Layout, itemsize: int, device: DeviceTraits, *, in_vectors: bool) -> float:
    """Of one core, over a whole pass."""
    elements = layout.outputs * layout.runs * layout.run.size
    line = layout.kept[0] if layout.is_columnar else layout.run
    if not in_vectors or line.stride != 1:
        return one_core_microseconds(device, (elements + _LINE_ELEMENTS * layout.outputs) * STRIDED_BYTES)
    singly = layout.outputs + elements // max(line.size, 1) * (_LINE_ELEMENTS + line.size % 8)
    return one_core_microseconds(device, elements * max(itemsize, 4) + singly * STRIDED_BYTES)


def make_pass(
    problem: Reduction, device: DeviceTraits, layout: Layout, work: Work, *, first: bool, last: bool
) -> Pass:
    defines = {
        **operator_defines(problem, device),
        "COLUMNS": CPU_COLUMNS,
        "LANES": device.vector_floats if problem.wide_dtype.itemsize <= 4 else 8,
        "PACKETS_IN_FLIGHT": GPU_PACKETS_IN_FLIGHT,
        "GROUP_SIZE": device.group_size,
        "HAS_DEVICE_FENCE": int(device.has_device_fence),
    }
    joins_parts = last and work.split.parts > 1
    entry = "joined" if joins_parts else "of_input" if first else "of_partials"
    signature = "plplppb" if joins_parts else "plplb"
    spec = KernelSpec(_SOURCES[work.source], define_options(defines), f"{work.kernel}_{entry}", signature)
    fields = (
        layout.outputs,
        layout.start,
        layout.out_start,
        len(layout.kept),
        len(layout.reduced) - 1,
        layout.run.size,
        layout.run.stride,
        layout.runs,
        work.split.parts,
        work.split.pieces,
        work.split.piece_length,
        work.split.runs_per_part,
        work.block,
        work.fold,
        last,
        problem.count,
        *_padded(layout.kept),
        *_padded(layout.reduced[1:]),
    )
    microseconds = cpu_microseconds(layout, problem.dtype.itemsize, device, in_vectors=work.source == "cpu")
    launch = Launch(spec, work.groups, work.group_size, struct.pack(f"{len(fields)}q", *fields), microseconds)
    partial_results = work.split.parts * layout.outputs if joins_parts or not last else 0
    return Pass(launch, partial_results * problem.wide_dtype.itemsize)


def _padded(axes: tuple[Axis, ...]) -> list[int]:
    return [field for axis in (*axes, *[Axis(1, 0, 0)] * (MAX_AXES - len(axes))) for field in axis]
