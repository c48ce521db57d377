"""The further checks of what no test has seen: a user's variant, or a configuration that a search tries."""

import re

import pyopencl as cl

from . import guards
from .backends import Backend, OpenCl
from .workloads import Workload


class CompileError(Exception):
    """A variant's kernel does not compile."""


def vet(workload: Workload, backend: Backend, variant: str, trusted: str) -> None:
    """On arrays of its own, so that it cannot spoil those that the others share."""
    banded = guards.Banded(backend.queue) if isinstance(backend, OpenCl) else None
    own = banded or backend
    try:
        with guards.poisoned_pool(own):
            workload.verify(own, call := workload.library_call(own, variant))  # type: ignore[arg-type]
            if banded:
                banded.require_in_bounds(call)
            workload.verify_again(own, call, trusted)
            if banded:
                banded.require_intact()
    except cl.RuntimeError as error:
        if faults := re.findall(r"^.*error: .*", str(error), re.MULTILINE):
            first = re.sub(r" <Spelling=.*?>|^error: ", "", faults[0])
            raise CompileError(f"its kernel does not compile: {first}") from error
        raise
    finally:
        workload.forget(own)
