"""Tells whether something other than the code changed where a series stepped."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from kernelgate.analysis.events import Cause
from kernelgate.analysis.nights import Places
from kernelgate.analysis.steps import Step
from kernelgate.store.records import Run

_NEIGHBOURS = 10
_NAMED = 4


class Blame(NamedTuple):
    cause: Cause
    at: int
    detail: str


class Settings:
    """Those of a history's runs."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self._settings = [settings_of(run) for run in runs]
        self._marks = {
            cause: np.unique(
                [json.dumps(each[cause], sort_keys=True) for each in self._settings], return_inverse=True
            )[1]
            for cause in self._settings[0]
        }

    def blame(self, step: Step, bounds: tuple[int, int], runs: Places, versions: Places) -> Blame | None:
        """`bounds` are those of the levels on either side. `runs` and `versions` are the series'."""
        if (at := _turn(step, bounds, versions)) is not None:
            return Blame("benchmark", at, "the benchmark was edited")
        for cause, marks in self._marks.items():
            if (at := _turn(step, bounds, marks[runs])) is not None:
                before, after = (self._settings[runs[each]][cause] for each in (at - 1, at))
                return Blame(cause, at, differences(before, after))
        return None


def settings_of(run: Run) -> dict[Cause, Mapping[str, Any]]:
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


def differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> str:
    changed = [
        f"{key} {before.get(key, 'none')} to {after.get(key, 'none')}"
        for key in sorted({*before, *after})
        if before.get(key) != after.get(key)
    ]
    return ", ".join(changed[:_NAMED]) + f" and {len(changed) - _NAMED} more" * (len(changed) > _NAMED)


def _turn(step: Step, bounds: tuple[int, int], marks: Places) -> int | None:
    """Where, among the step's plausible places, the marks change for good. Runners that alternate do not."""
    start, end = min(bounds[0], step.earliest - 1), max(bounds[1], step.latest + 1)
    for at in sorted(range(step.earliest, step.latest + 1), key=lambda at: abs(at - step.at)):
        if marks[at - 1] != marks[at]:
            before, after = marks[max(at - _NEIGHBOURS, start) : at], marks[at : min(at + _NEIGHBOURS, end)]
            if not set(before) & set(after):
                return at
    return None
