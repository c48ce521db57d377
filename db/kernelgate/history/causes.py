"""Tells whether something other than the code changed where a series stepped."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from kernelgate.analysis.events import Cause
from kernelgate.analysis.noise_models import Values
from kernelgate.analysis.run_offsets import Indices
from kernelgate.analysis.steps import Step
from kernelgate.store.records import OWN_TUNING, Run
from kernelgate.wording import distribution_key

EDITED = "the benchmark was edited"

_NEIGHBOURS = 10
_NAMED = 4
# asv chooses `number` from one rough timing, so a sample's time may miss its aim by this factor.
_CALIBRATION_ERROR = 1.25


class Blame(NamedTuple):
    """What changed besides the code, and at which value of a series."""

    cause: Cause
    at: int
    detail: str


class RunDetails:
    """The details of the driver, machine and environment in each run of a history."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self._details = [details_of(run) for run in runs]
        self._suites = [run.suite_digest for run in runs]
        self._marks = {
            cause: np.unique(
                [json.dumps(each[cause], sort_keys=True) for each in self._details], return_inverse=True
            )[1]
            for cause in self._details[0]
        }

    def blame(self, step: Step, bounds: tuple[int, int], runs: Indices) -> Blame | None:
        """`bounds` are those of the levels on either side. `runs` are the series'."""
        for cause, marks in self._marks.items():
            if (at := _turn(step, bounds, marks[runs])) is not None:
                before, after = (self._details[runs[each]][cause] for each in (at - 1, at))
                return Blame(cause, at, differences(before, after))
        return None

    def was_suite_edited(self, step: Step, runs: Indices) -> bool | None:
        """Among the step's plausible positions. None if a run there does not say."""
        suites = {self._suites[run] for run in runs[step.earliest - 1 : step.latest + 1]}
        return None if None in suites else len(suites) > 1


def blame_benchmark(
    step: Step, bounds: tuple[int, int], versions: Indices, numbers: Values, values: Values
) -> Blame | None:
    if (at := _turn(step, bounds, versions)) is not None:
        return Blame("benchmark", at, EDITED)
    if (at := _turn(step, bounds, numbers)) is None:
        return None
    sides = slice(max(at - _NEIGHBOURS, min(bounds[0], at - 1)), at), slice(at, at + _NEIGHBOURS)
    detail = changed_number(*((numbers[side], values[side]) for side in sides))
    return Blame("benchmark", at, detail) if detail else None


def changed_number(*sides: tuple[Values, Values]) -> str | None:
    """Says so if the calls in a sample were set otherwise on two sides. A side is its numbers and times.

    Left to itself, a harness takes the fewest calls that fill a sample's time. So a real slowdown lowers the
    number too, and only a change that no one sample time explains is the benchmark's.
    """
    (old, old_time), (new, new_time) = ((np.median(numbers), np.median(times)) for numbers, times in sides)
    # A number that differs from run to run is the harness's own choice.
    if old == new or min(old, new) < 1 or all(np.ptp(numbers) for numbers, _ in sides):
        return None
    shortest, longest = max((old - 1) * old_time, (new - 1) * new_time), min(old * old_time, new * new_time)
    if shortest <= longest * _CALIBRATION_ERROR**2:
        return None
    return f"the number of calls in a sample went from {old:.0f} to {new:.0f}"


def besides_the_code(evidence: str, was_suite_edited: bool | None) -> tuple[Cause, str]:
    """The cause of a step that the project's code did not make, and its detail."""
    if was_suite_edited:
        return "benchmark", f"{evidence}, and the suite's files were edited"
    if was_suite_edited is None:
        return "machine", f"{evidence}, so the machine or the suite changed"
    return "machine", f"{evidence}, and the suite's files are the same"


def details_of(run: Run) -> dict[Cause, Mapping[str, Any]]:
    own = distribution_key(run.project)
    machine = dict(run.machine.details)
    # A virtual machine's memory differs by a few pages from one start to the next.
    if str(machine.get("ram")).isdecimal():
        machine["ram"] = f"{float(machine['ram']):.1e}"
    return {
        "driver": run.device.details if run.device else {},
        "machine": machine,
        "environment": {
            k: v for k, v in run.environment.details.items() if k != OWN_TUNING and distribution_key(k) != own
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


def _turn(step: Step, bounds: tuple[int, int], marks: Indices | Values) -> int | None:
    """Where, among the step's plausible positions, the marks change for good, and do not just alternate."""
    start, end = min(bounds[0], step.earliest - 1), max(bounds[1], step.latest + 1)
    for at in sorted(range(step.earliest, step.latest + 1), key=lambda at: abs(at - step.at)):
        if marks[at - 1] != marks[at]:
            before, after = marks[max(at - _NEIGHBOURS, start) : at], marks[at : min(at + _NEIGHBOURS, end)]
            if not set(before) & set(after):
                return at
    return None
