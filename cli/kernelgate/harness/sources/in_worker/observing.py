"""Answers the harness's questions about one loaded benchmark."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any

from . import kernels, observers

if TYPE_CHECKING:
    from collections.abc import Callable

    from .loops import Loop

    Message = dict[str, Any]


class Observed:
    """A benchmark, from before its setup. Each of the harness's subjects is a method."""

    def __init__(self, run_once: Callable[[], object] = object) -> None:
        """`run_once` makes the call of a benchmark that gets no `loop`."""
        self._run_once = run_once
        self._plans, self._launches = kernels.Plans(), kernels.Launches()
        self.since_setup = observers.Functions()
        self.loop: Loop | None = None

    def code(self, calls: int, with_programs: bool) -> Message:
        if calls:
            with self.since_setup:
                self._call(calls, self._launches if with_programs else contextlib.nullcontext())
        return {**observers.code_seen(self.since_setup.stats()), "programs": self._launches.sources()}

    def functions(self, calls: int) -> Message:
        if timer := getattr(self.loop, "child_timer", None):
            return {"calls": 1, **observers.call_graph(observers.profile_in_child(timer))}
        made = self._call(calls, profile := observers.Functions())
        return {"calls": made, **observers.call_graph(profile.stats())}

    def usage(self, calls: int) -> Message:
        made = self._call(calls, usage := observers.Usage())
        return {"calls": made, "totals": usage.totals()}

    def launches(self, calls: int) -> Message:
        made = self._call(calls, self._launches)
        return {"calls": made, "kernels": self._launches.take()}

    def plans(self) -> list[Message]:
        return self._plans.described()

    def registers(self, kernel: str) -> Message:
        return self._launches.registers(kernel)

    def _call(self, calls: int, observer: Any) -> int:
        """Returns how often the benchmark's function ran."""
        if self.loop:
            return self.loop.observe(calls, observer)
        with observer:
            self._run_once()
        return 1
