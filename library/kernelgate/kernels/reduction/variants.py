"""The ways to run a reduction. A plan is a chain of passes, each reading what the last one wrote."""

import dataclasses
from collections.abc import Sequence

from kernelgate.kernels.elements import INTEGERS, dtype_name
from kernelgate.kernels.reduction.layout import merge_layout
from kernelgate.kernels.reduction.passes import Pass, Work, cpu_microseconds, make_pass, split_into
from kernelgate.kernels.reduction.problem import Reduction
from kernelgate.kernels.reduction.tree import Shares, tree_work
from kernelgate.planning import DeviceTraits, Operation, tunable
from kernelgate.planning.cpu_times import brief_microseconds
from kernelgate.planning.decompose import preliminary_axes
from kernelgate.planning.integers import ceil_div
from kernelgate.planning.limits import FLOATS, REDUCTIONS
from kernelgate.planning.variants import Keying
from kernelgate.runtime.arrays import dense_strides
from kernelgate.runtime.launcher import TICKET_COUNTERS

Plan = tuple[Pass, ...]


def _key_values(problem: Reduction) -> tuple[str | int, ...]:
    layout = merge_layout(problem.shape, problem.strides, problem.axes)
    line, name = (layout.kept[0], "columns") if layout.is_columnar else (layout.run, "rows")
    words = dtype_name(problem.dtype), problem.op, name if line.stride == 1 else "strided"
    return *words, problem.outputs, problem.count, line.size


_KEYING = Keying(
    {
        "dtype": FLOATS + INTEGERS,
        "op": REDUCTIONS,
        "layout": ("rows", "columns", "strided"),
        **dict.fromkeys(("outputs", "count", "line"), int),
    },
    _key_values,
)

REDUCE: Operation[Reduction, DeviceTraits, Plan] = Operation(
    "reduce", baseline="single_item", gives=tuple, keying=_KEYING
)

# Neighbouring outputs share a 64-byte line, so they stay on one core.
_CPU_SERIAL_GROUP = 16


@REDUCE.variant
def single_item(problem: Reduction, device: DeviceTraits) -> Plan:
    """One work-item an output. OpenVINO's generic kernel does so."""
    return _serial_chain(problem, device, ())


@REDUCE.variant
def cascade_static(problem: Reduction, device: DeviceTraits) -> Plan:
    """OpenVINO's workaround for a known shape: the longest axis first."""
    return _serial_chain(problem, device, preliminary_axes(problem.op, problem.shape, problem.axes))


@REDUCE.variant
def cascade_dynamic(problem: Reduction, device: DeviceTraits) -> Plan:
    """OpenVINO's workaround when no dimension is known in advance: axis by axis, from the last."""
    unknown_shape = [None] * len(problem.shape)
    return _serial_chain(problem, device, preliminary_axes(problem.op, unknown_shape, problem.axes))


@REDUCE.variant
def tree(problem: Reduction, device: DeviceTraits) -> Plan:
    """Many work-items for each output, over many groups when there are few outputs."""
    return _tree(problem, device, Shares())


def _tree(problem: Reduction, device: DeviceTraits, shares: Shares) -> Plan:
    layout = merge_layout(problem.shape, problem.strides, problem.axes)
    itemsize = problem.dtype.itemsize
    # A sum's parts also limit its rounding errors. Those of a brief maximum would only add a launch.
    stays_whole = (
        device.kind == "cpu"
        and problem.op in ("max", "min")
        and cpu_microseconds(layout, itemsize, device, in_vectors=True) < brief_microseconds(device)
    )
    work = tree_work(layout, itemsize, device, shares, may_split=not stays_whole)
    parts = work.split.parts
    joins_itself = (
        device.kind == "gpu" and device.has_device_fence and work.groups // parts <= TICKET_COUNTERS
    )
    is_only_pass = parts == 1 or joins_itself
    first = make_pass(problem, device, layout, work, first=True, last=is_only_pass)
    if is_only_pass:
        return (first,)
    partials = merge_layout((parts, layout.outputs), (layout.outputs, 1), (0,))
    joining = tree_work(partials, problem.wide_dtype.itemsize, device, shares, may_split=False)
    return first, make_pass(problem, device, partials, joining, first=False, last=True)


@REDUCE.variant
def auto(problem: Reduction, device: DeviceTraits) -> Plan:
    """The tree, which shrinks to one launch of one work-item or group when the input is small."""
    return tree(problem, device)


@REDUCE.family
@tunable(task_elements=[1 << bits for bits in range(12, 24)], where=lambda device: device.kind == "cpu")
def cpu_tree(problem: Reduction, device: DeviceTraits, task_elements: int) -> Plan:
    return _tree(problem, device, Shares(task_elements=task_elements))


@REDUCE.family
@tunable(
    group_size=(256, 128, 64),
    groups_per_unit=(1, 2, 3, 4, 6, 8, 12, 16, 32),
    trips_without_split=(1, 2, 4, 8, 16, 64),
    where=lambda device, group_size: device.kind == "gpu" and group_size <= device.group_size,
)
def gpu_tree(problem: Reduction, device: DeviceTraits, group_size: int, **shares: int) -> Plan:
    return _tree(problem, dataclasses.replace(device, max_group_size=group_size), Shares(**shares))


def _serial_chain(problem: Reduction, device: DeviceTraits, first_axes: Sequence[int]) -> Plan:
    group_size = device.group_size if device.kind == "gpu" else _CPU_SERIAL_GROUP
    steps = [*((axis,) for axis in first_axes if problem.count), problem.axes]
    shape, strides = problem.shape, problem.strides
    passes = []
    for index, axes in enumerate(steps):
        layout = merge_layout(shape, strides, axes)
        work = Work(
            "serial", "serial", ceil_div(layout.outputs, group_size), group_size, split_into(layout, 1)
        )
        passes.append(
            make_pass(problem, device, layout, work, first=index == 0, last=index == len(steps) - 1)
        )
        shape = tuple(1 if axis in axes else size for axis, size in enumerate(shape))
        strides = dense_strides(shape)
    return tuple(passes)
