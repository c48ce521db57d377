"""Checks the arrays that callers pass, and makes the ones they get back."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import numpy as np
import pyopencl as cl
from pyopencl.array import Array

from kernelgate.runtime.launcher import Launcher, launcher_for

PARENT = cl.mem_info.ASSOCIATED_MEMOBJECT
_COMPLETE = cl.command_execution_status.COMPLETE

Described = tuple[tuple[tuple[int, ...], tuple[int, ...], np.dtype[Any]], ...]
"""Each array's shape, strides in bytes, and dtype."""


class DenseLayout(NamedTuple):
    """A C-ordered array's description, worked out once for each plan."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    strides: tuple[int, ...]
    size: int
    bytes: int


def dense_strides(shape: Sequence[int], unit: int = 1) -> tuple[int, ...]:
    return tuple(unit * math.prod(max(size, 1) for size in shape[axis + 1 :]) for axis in range(len(shape)))


def dense_layout(shape: tuple[int, ...], dtype: np.dtype[Any]) -> DenseLayout:
    size = math.prod(shape)
    return DenseLayout(shape, dtype, dense_strides(shape, dtype.itemsize), size, size * dtype.itemsize)


def launcher_of(array: Array, name: str) -> Launcher:
    """The launcher of the queue that `array` carries."""
    if not isinstance(array, Array):
        raise _not_an_array(array, name)
    if (queue := array.queue) is None:
        raise ValueError(f"{name} has no queue: pass {name}.with_queue(queue)")
    return launcher_for(queue)


def element_offset(array: Array, name: str, launcher: Launcher) -> int:
    """Where `array` starts in its buffer, once it is known to be usable on the launcher's queue."""
    if not isinstance(array, Array):
        raise _not_an_array(array, name)
    if not array.context == launcher.context:
        raise ValueError(f"{name} belongs to another OpenCL context than the queue")
    if not array.offset:
        return 0
    offset, remainder = divmod(int(array.offset), array.dtype.itemsize)
    if remainder:
        raise ValueError(f"{name} starts at byte {array.offset}, which is not a whole number of elements")
    return offset


def are_plain(given: Sequence[Array], launcher: Launcher) -> bool:
    """Whether all are usable, C-ordered and at the start of their buffers, and so need no closer look."""
    context = launcher.context
    for array in given:
        if not (
            type(array) is Array
            and not array.offset
            and array.context == context
            and array.flags.c_contiguous
        ):
            return False
    return True


def gather(
    given: Sequence[Array], names: Sequence[str], launcher: Launcher
) -> tuple[list[Any], list[int], Described]:
    """The buffers, the starts, and all that a plan depends on. One loop takes half the time of three."""
    buffers, starts, described, context = [], [], [], launcher.context
    for index, array in enumerate(given):
        is_plain = type(array) is Array and not array.offset and array.context == context
        starts.append(0 if is_plain else element_offset(array, names[index], launcher))
        buffers.append(array.base_data)
        described.append((array.shape, array.strides, array.dtype))
    return buffers, starts, tuple(described)


def element_strides(strides: Sequence[int], dtype: np.dtype[Any], name: str) -> tuple[int, ...]:
    if any(stride % dtype.itemsize for stride in strides):
        raise ValueError(f"{name} has strides {tuple(strides)}, which are not whole numbers of elements")
    return tuple(int(stride) // dtype.itemsize for stride in strides)


def result_start(launcher: Launcher, layout: DenseLayout, out: Array | None, sources: Sequence[Array]) -> int:
    """Where the result starts in its buffer, once `out` is checked, or a new one is known to fit."""
    if out is None:
        launcher.check_allocation(layout.bytes, "the result")
        return 0
    start, (shape, dtype, strides, size, _) = element_offset(out, "out", launcher), layout
    if out.shape != shape or out.dtype != dtype:
        raise ValueError(f"out must be {dtype} of shape {shape}, not {out.dtype} of shape {out.shape}")
    if out.strides != strides and size and not out.flags.c_contiguous:
        raise ValueError("out must be C-contiguous")
    for source in sources:
        if size and source.size and share_buffer(out, source):
            (out_first, out_end), (first, end) = _byte_span(out), _byte_span(source)
            if out_first < end and first < out_end:
                raise ValueError("out overlaps the input")
    return start


def new_result(launcher: Launcher, layout: DenseLayout, buffer: Any, event: cl.Event) -> Array:
    """After the launch, so that the device works meanwhile."""
    # Even pyopencl's unchecked constructor takes half as long as a launch.
    result = Array.__new__(Array)
    result.__dict__ = launcher.blank_array.copy()
    result.shape, result.dtype, result.strides, result.size, result.nbytes = layout
    result.base_data, result.events = buffer, [event]
    return result


def sharing(first: Array, second: Array) -> Literal["buffer", "memory", "nothing"]:
    """What they share: one buffer, or the memory of two different buffers."""
    one, other = first.base_data, second.base_data
    if one is other:
        return "buffer"
    # pyopencl's `==` raises on some pairs of types.
    if isinstance(one, cl.SVMPointer) or isinstance(other, cl.SVMPointer):
        return "buffer" if getattr(one, "svm_ptr", None) == getattr(other, "svm_ptr", None) else "nothing"
    if one == other:
        return "buffer"
    if _parent_of(one) is not None or _parent_of(other) is not None:
        (root, start, end), (other_root, other_start, other_end) = _region(one), _region(other)
        if root == other_root and start < other_end and other_start < end:
            return "memory"
    return "nothing"


def share_buffer(first: Array, second: Array) -> bool:
    """Refuses two different buffers that share memory, as OpenCL leaves their use together undefined."""
    if (shared := sharing(first, second)) == "memory":
        raise ValueError("two arguments lie in sub-buffers that overlap: pass views of one buffer, or a copy")
    return shared == "buffer"


def _parent_of(buffer: Any) -> Any:
    return buffer.get_info(PARENT) if type(buffer) is cl.Buffer else None


def _region(buffer: Any) -> tuple[int, int, int]:
    """The handle of the buffer that owns its memory, and its start and its end there, in bytes."""
    if (parent := _parent_of(buffer)) is None:
        return getattr(buffer, "int_ptr", 0), 0, getattr(buffer, "size", 0)
    return parent.int_ptr, buffer.offset, buffer.offset + buffer.size


def dependencies(wait_for: Sequence[cl.Event] | None, arrays: Sequence[Array]) -> list[cl.Event]:
    events: list[cl.Event] = []
    if wait_for is not None:
        if not isinstance(wait_for, list | tuple) or not all(isinstance(e, cl.Event) for e in wait_for):
            raise TypeError("wait_for must be a list of pyopencl events")
        events += wait_for
    for array in arrays:
        events += array.events
    return events


def mark_written(array: Array, event: cl.Event, waited: Sequence[cl.Event]) -> None:
    """Attaches `event` in place of the events that it waited for, so wait lists stay short."""
    events = array.events
    for earlier in waited:
        if earlier in events:
            events.remove(earlier)
    events.append(event)


def forget_finished_copies(given: Sequence[Array]) -> None:
    """An uploaded array keeps the event of its copy, over which a driver would take time in every call."""
    for array in given:
        for event in array.events[:]:
            if type(event) is cl.NannyEvent and event.command_execution_status == _COMPLETE:
                with suppress(ValueError):  # Another thread came first.
                    array.events.remove(event)


def _byte_span(array: Array) -> tuple[int, int]:
    reaches = [(size - 1) * stride for size, stride in zip(array.shape, array.strides, strict=True)]
    first = array.offset + sum(reach for reach in reaches if reach < 0)
    return first, first + sum(map(abs, reaches)) + array.dtype.itemsize


def _not_an_array(value: object, name: str) -> TypeError:
    return TypeError(
        f"{name} must be a pyopencl array, not {type(value).__name__}: see pyopencl.array.to_device"
    )
