"""The state that makes a warm call cheap: one queue's kernel objects and memory pool."""

import functools
import math
import threading
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyopencl as cl
from pyopencl.array import Array
from pyopencl.tools import PooledBuffer

from kernelgate.planning import UnsupportedError
from kernelgate.planning.cpu_times import brief_microseconds
from kernelgate.planning.limits import LARGEST_COUNT
from kernelgate.runtime import forks
from kernelgate.runtime.bindings import Binding, Grid, KernelObject
from kernelgate.runtime.inline import IN_USE, has_stack_for_kernels, inline_queue_for
from kernelgate.runtime.known_calls import KnownCalls
from kernelgate.runtime.pool import Pool
from kernelgate.runtime.programs import KernelSpec, create_kernel, create_kernel_for
from kernelgate.runtime.ptx import HopperBuildError
from kernelgate.runtime.traits import read_traits

_QUEUES_KEPT = 64
TICKET_COUNTERS = 1024
TENSOR_MAPS_A_GROUP = 4
_TENSOR_MAP_BYTES = 128
_COMPLETE = cl.command_execution_status.COMPLETE

Waited = Sequence[cl.Event] | None
"""The events that a call's first launch waits for. Its later launches have None."""


class Launch(NamedTuple):
    """One kernel launch, less the buffers."""

    kernel: KernelSpec
    groups: int
    group_size: int
    geometry: bytes
    """The kernel's last argument: a struct of longs. A user's kernel may have none."""
    microseconds: float = math.inf
    """Roughly what one core of a CPU would take, where that is known."""
    grid: Grid | None = None
    """Where the groups do not lie in one line."""

    def with_geometry(self, arguments: Sequence[Any]) -> list[Any]:
        return [*arguments, self.geometry] if self.geometry else list(arguments)


def checked_groups(groups: int, what: str) -> int:
    if groups > LARGEST_COUNT:
        raise UnsupportedError(f"{what} needs {groups} work-groups; a launch has at most {LARGEST_COUNT}")
    return groups


class Launching(Protocol):
    """What a plan's launches need: a launcher, or the stand-in that captures them."""

    @property
    def builds_for_hopper(self) -> bool: ...

    @property
    def tickets(self) -> cl.Buffer: ...

    @property
    def workspace(self) -> cl.Buffer: ...

    def give_up_hopper(self, error: HopperBuildError) -> None: ...

    def allocate(self, size: int, what: str) -> Any: ...

    def upload(self, host: bytes, what: str) -> Any: ...

    def launch(
        self, launch: Launch, arguments: Sequence[Any], wait_for: Waited = None, repeats: int = 1
    ) -> cl.Event: ...


class _ThreadState(threading.local):
    def __init__(self, inline_microseconds: float) -> None:
        self.kernels: dict[tuple[KernelSpec, int, bool], KernelObject] = {}
        """By the size of their work-groups too, and by whether they run inline."""
        self.known_calls = KnownCalls()
        self.recorded: list[cl.Event] | None = None
        self.inline_microseconds = (
            inline_microseconds if inline_microseconds and has_stack_for_kernels() else 0
        )
        """A shorter launch may run on this thread."""
        self.ran_inline = False
        """Whether its last launch did."""


class Launcher:
    """Puts the library's launches on one queue."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        if queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE:
            # Scratch memory is reused as soon as its last launch is enqueued.
            raise ValueError("queue must be an in-order queue")
        forks.note_opening()
        forks.require_live_driver(queue.device)
        self.queue = queue
        self.context = queue.context
        self.traits = read_traits(queue)
        self.pool = Pool(self.context, queue.device)
        self.blank_array = vars(Array(queue, 0, np.uint8))
        """The attributes of an array on this queue."""
        self._inline = inline_queue_for(queue)
        self.thread = _ThreadState(brief_microseconds(self.traits) if self._inline else 0)
        self.recent_lists: tuple[tuple[object, Any], ...] = ()
        """What `kernels.lists.recall` was last asked, with its answers."""
        self.builds_for_hopper = True
        """False once the driver has refused a Hopper kernel. Plans then run their fallbacks."""
        self._last: cl.Event | None = None
        self._uploads: deque[cl.Event] = deque()
        self._uploads_lock = threading.Lock()
        self._largest_allocation = queue.device.max_mem_alloc_size

    def kernel(self, spec: KernelSpec, group_size: int, is_inline: bool = False) -> KernelObject:
        """This thread's own."""
        kernels, key = self.thread.kernels, (spec, group_size, is_inline)
        if key not in kernels:
            queue = self._inline.queue if self._inline and is_inline else self.queue
            kernels[key] = KernelObject(create_kernel_for(queue, spec, group_size))
        return kernels[key]

    def give_up_hopper(self, error: HopperBuildError) -> None:
        if self.builds_for_hopper:
            self.builds_for_hopper = False
            warnings.warn(f"slower kernels will run, as {error}", RuntimeWarning, stacklevel=2)

    def build_ahead(self, spec: KernelSpec, microseconds: float = math.inf) -> None:
        """Compiles what a launch of at least that time may need. A Hopper kernel must have a fallback."""
        try:
            create_kernel(self.queue, spec)
        except HopperBuildError as error:
            self.give_up_hopper(error)
        if self._inline and microseconds < brief_microseconds(self.traits):
            create_kernel(self._inline.queue, spec)

    def launch(
        self,
        launch: Launch,
        arguments: Sequence[Any],
        wait_for: Waited = None,
        repeats: int = 1,
        binding: Binding | None = None,
    ) -> cl.Event:
        """The arguments make the kernel do the launch's work `repeats` times.

        With a `binding`, they are a call's values. A GPU waits for all that comes before the enqueue, so the
        usual course calls no function of ours until then.
        """
        if forks.is_dead:
            forks.refuse_if_dead()
        if wait_for and wait_for[-1] is self._last:
            wait_for = wait_for[:-1]  # The queue is in order, and a driver takes time over each event.
        queue, is_inline = self.queue, False
        if (inline := self._inline) is not None:
            thread = self.thread
            thread.ran_inline = is_inline = (
                launch.microseconds * (repeats or 1) < thread.inline_microseconds
                and not inline.unfinished
                # A later launch is inline only if the call's previous one was, or timing would decide.
                and (wait_for is not None or thread.ran_inline)
                and not (wait_for and any(each.command_execution_status != _COMPLETE for each in wait_for))
                and IN_USE.acquire(False)
            )
            if is_inline:
                queue, wait_for = inline.queue, None
        try:
            if binding is None:
                spec, groups, group_size, geometry, _, grid = launch
                key = spec, group_size, is_inline
                items, group = grid or ((groups * group_size,), (group_size,))
                own = self.thread.kernels.get(key) or self.kernel(*key)
                own.holder = None
                if geometry:
                    own.kernel.set_args(*arguments, geometry)
                else:
                    own.kernel.set_args(*arguments)
            else:
                items, group = binding.items, binding.group
                if (held := binding.kernels[is_inline]) is None:
                    held = binding.kernels[is_inline] = self.kernel(
                        launch.kernel, launch.group_size, is_inline
                    )
                if (own := held).holder is binding.token and own.scalars == arguments[0]:
                    for index, place in binding.buffers:
                        own.kernel.set_arg(index, arguments[place])
                else:
                    binding.set_all(own, arguments)
            self._last = event = cl.enqueue_nd_range_kernel(queue, own.kernel, items, group, None, wait_for)
        finally:
            if is_inline:
                IN_USE.release()
        if (recorded := self.thread.recorded) is not None:
            recorded.append(event)
        return event

    @contextmanager
    def never_inline(self) -> Iterator[None]:
        """For this thread's launches, which then need no program for the inline device."""
        thread = self.thread
        usual, thread.inline_microseconds = thread.inline_microseconds, 0
        try:
            yield
        finally:
            thread.inline_microseconds = usual

    @functools.cached_property
    def tickets(self) -> cl.Buffer:
        """TICKET_COUNTERS 32-bit counters, which every kernel that uses them leaves at zero."""
        return self._zeros(4 * TICKET_COUNTERS)

    @functools.cached_property
    def workspace(self) -> cl.Buffer:
        """As `tickets`, and then room for the tensor maps of a Hopper kernel's groups."""
        maps = self.traits.compute_units * TENSOR_MAPS_A_GROUP
        return self._zeros(4 * TICKET_COUNTERS + maps * _TENSOR_MAP_BYTES)

    def _zeros(self, size: int) -> cl.Buffer:
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        return cl.Buffer(self.context, flags, hostbuf=bytes(size))

    def check_allocation(self, size: int, what: str) -> None:
        if size > self._largest_allocation:
            raise UnsupportedError(
                f"{what} needs {size} bytes; the device's largest allocation is {self._largest_allocation}"
            )

    def allocate(self, size: int, what: str) -> PooledBuffer:
        self.check_allocation(size, what)
        return self.pool.allocate(size)

    def upload(self, host: bytes, what: str) -> PooledBuffer:
        """Copies `host` to the device, without waiting for any other command."""
        buffer = self.allocate(len(host), what)
        inline = self._inline
        if inline and self.thread.inline_microseconds and not inline.unfinished and IN_USE.acquire(False):
            try:
                cl.enqueue_copy(inline.queue, buffer, host)  # type: ignore[call-overload]
            finally:
                IN_USE.release()
            return buffer
        copied = cl.enqueue_copy(self.queue, buffer, host, is_blocking=False)  # type: ignore[call-overload]
        # Dropping a copy's event blocks until the copy is done, so only finished ones are dropped.
        uploads = self._uploads
        with self._uploads_lock:
            while uploads and uploads[0].command_execution_status <= _COMPLETE:
                uploads.popleft()
            uploads.append(copied)
        return buffer


@functools.lru_cache(maxsize=_QUEUES_KEPT)
def launcher_for(queue: cl.CommandQueue) -> Launcher:
    if not isinstance(queue, cl.CommandQueue):
        raise TypeError(f"queue must be a pyopencl.CommandQueue, not {type(queue).__name__}")
    return Launcher(queue)


@contextmanager
def record_launches(queue: cl.CommandQueue) -> Iterator[list[cl.Event]]:
    """Collects the event of every kernel that this thread's calls launch on `queue`."""
    thread = launcher_for(queue).thread
    outer = thread.recorded
    events: list[cl.Event] = []
    thread.recorded = events
    try:
        yield events
    finally:
        thread.recorded = outer
        if outer is not None:
            outer.extend(events)


def release_memory(queue: cl.CommandQueue) -> None:
    """Gives the driver back the idle buffers that calls on `queue` keep for reuse."""
    launcher = launcher_for(queue)
    launcher.recent_lists = ()
    launcher.thread.known_calls.clear()
    launcher.pool.free_held()
