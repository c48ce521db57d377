"""The further checks of a user's variant, which no test has seen."""

import re

import pyopencl as cl

from . import guards
from .backends import OpenCl
from .workloads import Workload, WrongResultError


def vet(workload: Workload, backend: OpenCl, variant: str) -> None:
    """On arrays of its own, so that it cannot spoil those that the others share."""
    banded = guards.Banded(backend.queue)
    with guards.poisoned_pool(banded):
        try:
            workload.verify(banded, call := workload.library_call(banded, variant))
        except cl.RuntimeError as error:
            if faults := re.findall(r"^.*error: .*", str(error), re.MULTILINE):
                first = re.sub(r" <Spelling=.*?>|^error: ", "", faults[0])
                raise SyntaxError(f"its kernel does not compile: {first}") from error
            raise
        banded.require_intact()
        try:
            workload.verify(banded, trusted := workload.library_call(banded, "auto"))
        except WrongResultError as error:
            raise WrongResultError(f"it writes outside its result, since after it {error}") from error
        workload.verify_whole(banded, call, trusted)
