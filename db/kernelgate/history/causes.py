"""Tells whether something other than the code changed where a series stepped."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from kernelgate.analysis.common_mode import Indices
from kernelgate.analysis.events import Cause
from kernelgate.analysis.steps import Step
from kernelgate.store.records import Run

_NEIGHBOURS = 10
_NAMED = 4


class Blame(NamedTuple):
    """What changed besides the code, and at which value of a series."""

    cause: Cause
    at: int
    detail: str


class RunDetails:
    """The details of the driver, machine and environment in each run of a history."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self._details = [details_of(run) for run in runs]
        self._marks = {
            cause: np.unique(
                [json.dumps(each[cause], sort_keys=True) for each in self._details], return_inverse=True
            )[1]
            for cause in self._details[0]
        }

    def blame(self, step: Step, bounds: tuple[int, int], runs: Indices, versions: Indices) -> Blame | None:
        """`bounds` are those of the levels on either side. `runs` and `versions` are the series'."""
        if (at := _turn(step, bounds, versions)) is not None:
            return Blame("benchmark", at, "the benchmark was edited")
        for cause, marks in self._marks.items():
            if (at := _turn(step, bounds, marks[runs])) is not None:
                before, after = (self._details[runs[each]][cause] for each in (at - 1, at))
                return Blame(cause, at, differences(before, after))
        return None


def details_of(run: Run) -> dict[Cause, Mapping[str, Any]]:
    own = run.project.lower().replace("_", "-")
    machine = dict(run.machine.details)
    # A virtual machine's memory differs by a few pages from one start to the next.
    if str(machine.get("ram")).isdecimal():
        machine["ram"] = f"{float(machine['ram']):.1e}"
    return {
        "driver": run.device.details if run.device else {},
        "machine": machine,
        "environment": {
            k: v for k, v in run.environment.details.items() if k.lower().replace("_", "-") != own
        },
    }


def changed_details(before: Run, after: Run) -> dict[Cause, str]:
    now = details_of(after)
    return {
        cause: said for cause, then in details_of(before).items() if (said := differences(then, now[cause]))
    }


def differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> str:
    changed = [
        f"{key} {before.get(key, 'none')} to {after.get(key, 'none')}"
        for key in sorted({*before, *after})
        if before.get(key) != after.get(key)
    ]
    named = ", ".join(changed[:_NAMED])
    return f"{named} and {len(changed) - _NAMED} more" if len(changed) > _NAMED else named


def _turn(step: Step, bounds: tuple[int, int], marks: Indices) -> int | None:
    """Where, among the step's plausible positions, the marks change for good, and do not just alternate."""
    start, end = min(bounds[0], step.earliest - 1), max(bounds[1], step.latest + 1)
    for at in sorted(range(step.earliest, step.latest + 1), key=lambda at: abs(at - step.at)):
        if marks[at - 1] != marks[at]:
            before, after = marks[max(at - _NEIGHBOURS, start) : at], marks[at : min(at + _NEIGHBOURS, end)]
            if not set(before) & set(after):
                return at
    return None
