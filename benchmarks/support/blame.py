"""Finds the variant that wrote to an input which all share, so that no other is called wrong for it."""

import itertools
import time
from collections.abc import Callable, Mapping

from .backends import Backend, Call
from .workloads import Workload

_TRY_SECONDS, _MOST_SECONDS = 0.1, 4


class SharedInputError(Exception):
    """Some variant wrote to a shared input, and did not do so again."""


def find_writer(
    workload: Workload, backend: Backend, suspects: Mapping[str, Callable[[], Call]]
) -> tuple[str, str] | None:
    """The variant, and the input. None if the inputs are intact. Earlier calls are then of no use.

    Each suspect's function makes its call anew.
    """
    found = workload.input_digests(backend)
    workload.forget(backend)
    for make_call in suspects.values():
        make_call()
    intact = workload.input_digests(backend)

    def changed(digests: Mapping[str, int]) -> str | None:
        return next((name for name, each in digests.items() if intact.get(name, each) != each), None)

    if not (spoilt := changed(found)):
        return None
    if len(suspects) == 1:
        return next(iter(suspects)), spoilt
    deadline = time.monotonic() + _MOST_SECONDS
    for variant in itertools.takewhile(lambda _: time.monotonic() < deadline, itertools.cycle(suspects)):
        call, end = suspects[variant](), time.monotonic() + _TRY_SECONDS
        while time.monotonic() < end:
            call()
            backend.finish()
        if name := changed(workload.input_digests(backend)):
            workload.forget(backend)
            return variant, name
    raise SharedInputError(
        f"one of {', '.join(suspects)} wrote to the input {spoilt}, which they share: measure each alone"
    )
