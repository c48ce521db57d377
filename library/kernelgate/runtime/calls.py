"""The course of a public call: checked, planned and captured once, and replayed on each call's buffers."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
from pyopencl.array import Array
from pyopencl.tools import PooledBuffer

from kernelgate.runtime import arrays
from kernelgate.runtime.known_calls import KnownCalls
from kernelgate.runtime.launcher import Launcher, Waited
from kernelgate.runtime.replays import Enqueue, Step, capture


class Prepared(NamedTuple):
    """A call whose arguments are checked."""

    enqueue: Enqueue | None
    """Its buffers are the sources' and then the result's. None if there is nothing to write."""
    layout: arrays.DenseLayout = arrays.dense_layout((0,), np.dtype(np.uint8))
    """Of the result, where the call has no `out`."""
    pack: Callable[..., bytes] | None = None
    """Checks the call's numbers, and makes its scalars."""
    may_replay: bool = True


_Known = tuple[Enqueue | None, arrays.DenseLayout, Callable[..., bytes] | None, Sequence[Step], list[None]]
"""A prepared call's first three fields, any captured steps, and a None for each scratch buffer."""


def run_call(
    launcher: Launcher,
    prepare: Callable[..., Prepared],
    sources: tuple[Array, ...],
    out: Array | None,
    settings: tuple[object, ...],
    wait_for: Sequence[cl.Event] | None,
    numbers: tuple[complex, ...] = (),
    known_calls: KnownCalls | None = None,
) -> tuple[Array, cl.Event]:
    """The result, and the event that completes it.

    `prepare(launcher, sources, out, *settings)` runs only if this thread does not know the call. So it
    may depend only on the settings, on the arrays' shapes, strides, dtypes and offsets, and on which sources
    share `out`'s buffer. Settings that compare equal must mean the same, which 1, 1.0 and True do not.
    """
    key: tuple[object, ...] = prepare, settings, out is None
    values: list[Any] = [b""]
    waited = [] if wait_for is None else arrays.dependencies(wait_for, ())
    queue, are_whole = launcher.queue, True
    for array in sources if out is None else (*sources, out):
        if (type(array) is not Array or array.queue is not queue) and not _is_usable(array, launcher):
            prepare(launcher, sources, out, *settings)  # It refuses the array by name.
        key += array.shape, array.strides, array.dtype, array.offset
        waited += array.events
        values.append(buffer := array.base_data)
        if out is not None and type(buffer) is not PooledBuffer:
            are_whole &= type(buffer) is cl.Buffer and buffer.get_info(arrays.PARENT) is None
    if out is not None and (not are_whole or buffer in values[1:-1]):
        key += (tuple(arrays.sharing(out, each) for each in sources),)

    known_calls = launcher.thread.known_calls if known_calls is None else known_calls
    try:
        known = known_calls.get(key)
    except TypeError:  # `prepare` refuses a setting that has no hash.
        known = None
    if known is None:
        prepared = prepare(launcher, sources, out, *settings)
        known = *prepared[:3], (), []
        if known_calls.make_room():
            known = known_calls[key] = _captured(launcher, prepared, len(sources) + 1, numbers)

    enqueue, layout, pack, steps, scratch = known
    if pack is not None:
        values[0] = pack(*numbers)
    if out is None:
        values.append(launcher.pool.allocate(layout.bytes) if layout.size else None)
    target = values[-1]
    if steps:
        values += scratch
        pending: Waited = waited
        for launch, repeats, binding, allocations, releases in steps:
            for place, size in allocations:
                values[place] = launcher.pool.allocate(size)
            event = launcher.launch(launch, values, pending, repeats, binding)
            pending = None
            for place in releases:
                values[place] = None
    elif enqueue is not None:
        event = enqueue(launcher, values[1:], values[0], waited)
    else:
        event = cl.enqueue_marker(launcher.queue, wait_for=waited)
    if cl.NannyEvent in map(type, waited):
        arrays.forget_finished_copies(sources)
    if out is None:
        return arrays.new_result(launcher, layout, target, event), event
    arrays.mark_written(out, event, waited)
    return out, event


def _is_usable(array: Array, launcher: Launcher) -> bool:
    return isinstance(array, Array) and array.context == launcher.context


def _captured(launcher: Launcher, prepared: Prepared, buffers: int, numbers: tuple[complex, ...]) -> _Known:
    enqueue, layout, pack, may_replay = prepared
    scalars = pack(*numbers) if pack else b""
    steps, scratch = capture(launcher, enqueue, buffers, scalars) if enqueue and may_replay else ([], 0)
    return enqueue, layout, pack, steps, [None] * scratch
