"""The report of a project's health, for `changes` and the Overview and Regressions pages."""

from typing import Any

from kernelgate.history.doubts import Doubt
from kernelgate.history.failures import Failure
from kernelgate.history.health import Health, HealthState
from kernelgate.reports import numbers
from kernelgate.reports.changes import EventReport
from kernelgate.reports.document import Name, Reference, Table, Text, and_joined, columns, few_names
from kernelgate.reports.json_forms import ratio_json
from kernelgate.reports.references import CaseTarget
from kernelgate.store.commits import short_hash
from kernelgate.store.records import BUILD
from kernelgate.wording import count

_ROWS = 20
_WITHOUT_PROBLEMS = {
    HealthState.UNKNOWN: " has no failing case. Its regressions are not known yet.",
    HealthState.UNRESOLVED: " may have a regression: a nightly could not rule one out.",
    HealthState.EARLY: " has no failing case. With so little history, it is too early for regressions.",
    HealthState.HEALTHY: " is healthy: no open regression and no failing case.",
}


def health_headline(health: Health) -> list[str]:
    if health.state is HealthState.HEALTHY and health.is_partial:
        return [Name(health.project), " has no open regression and no failing case among those chosen."]
    if health.state is not HealthState.ATTENTION:
        return [Name(health.project), _WITHOUT_PROBLEMS[health.state]]
    cases = [each.measurement for each in health.failures if not each.measurement.stands_for_code]
    counts = {
        "open regression": len(health.regressions),
        "unconfirmed slowdown": len(health.suspects),
        "failing case": sum(each.status == "failed" for each in cases),
        "newly skipped case": sum(each.status == "skipped" for each in cases),
    }
    problems = [*_code_failures(health), *(count(number, noun) for noun, number in counts.items() if number)]
    return [Name(health.project), " needs attention: ", *and_joined(problems), "."]


def health_tables(health: Health) -> list[Table[Any]]:
    headers = columns("case", "testbed", "commit", "status", "reason")
    failures = Table("failures", "Not running when last tried", headers, health.failures, _failure_row, _ROWS)
    if health.changes is None:
        return [failures]
    events = EventReport(health.changes, ())

    def row(doubt: Doubt) -> list[Text]:
        return [
            _doubted(doubt),
            Name(doubt.testbed),
            events.range(doubt.span),
            numbers.fine_ratio(doubt.ratio),
            _doubt_word(doubt),
        ]

    headers = columns("case", "testbed", "commits", "ratio", "finding")
    return [
        failures,
        Table("doubts", "Slowdowns that are not ruled out", headers, health.doubts, row, _ROWS),
    ]


def health_json(health: Health) -> dict[str, Any]:
    commits = health.changes.commits if health.changes else ()
    return {
        "project": health.project,
        "state": health.state,
        "answer": "".join(health_headline(health)),
        "failures": [
            {
                "name": each.name,
                **run.testbed._asdict(),
                "commit": run.commit,
                "status": each.status,
                "reason": each.reason,
            }
            for run, each in health.failures
        ],
        "unresolved": [
            {
                "name": each.name,
                "level": each.level,
                **each.testbed._asdict(),
                "previous": commits[each.span.after].hash,
                "commit": commits[each.span.at].hash,
                "ratio": ratio_json(each.ratio),
                "suspect": each.is_suspect,
            }
            for each in health.doubts
        ],
    }


def _code_failures(health: Health) -> list[Text]:
    failures = [(run, each) for run, each in health.failures if each.stands_for_code]
    said: list[Text] = []
    if unbuilt := list(
        dict.fromkeys(short_hash(run.commit) for run, each in failures if each.benchmark == BUILD)
    ):
        said.append(["a tip that does not build or import (", *few_names(unbuilt), ")"])
    if modules := list(dict.fromkeys(each.benchmark for _, each in failures if each.benchmark != BUILD)):
        said.append([f"{count(len(modules), 'suite')} that cannot be loaded (", *few_names(modules), ")"])
    return said


def _failure_row(failure: Failure) -> list[Text]:
    run, each = failure
    name: Text = Reference(
        each.name, CaseTarget(each, run.conditions if run.kind.makes_history else run.testbed)
    )
    if each.stands_for_code:
        name = "the build" if each.benchmark == BUILD else ["the suite ", Name(each.benchmark)]
    last_line = (each.reason or "").strip().rpartition("\n")[2] if each.benchmark == BUILD else each.reason
    return [name, Name(run.testbed), Name(short_hash(run.commit)), each.status, Name(last_line or "")]


def _doubted(doubt: Doubt) -> Text:
    return [{"geomean": "the geomean of ", "suite": "the suite ", "case": ""}[doubt.level], Name(doubt.name)]


def _doubt_word(doubt: Doubt) -> str:
    return (
        "not measured"
        if doubt.ratio is None
        else "unconfirmed slowdown"
        if doubt.is_suspect
        else "unresolved"
    )
