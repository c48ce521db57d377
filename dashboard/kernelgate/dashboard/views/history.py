"""When did a case change?"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from kernelgate.analysis.axes import VARIANT
from kernelgate.analysis.events import ChangePoint, Event
from kernelgate.analysis.naming import params_label
from kernelgate.dashboard import palette, text
from kernelgate.dashboard.charts import figures, history
from kernelgate.dashboard.controls import View
from kernelgate.dashboard.data import OpenProject
from kernelgate.dashboard.tables import show_table
from kernelgate.dashboard.views import common, point
from kernelgate.history.changes import Changes
from kernelgate.history.results import ProjectResults
from kernelgate.history.timelines import BAND_SIGMAS, Line, Timeline, runs_in_order, timeline
from kernelgate.reports import numbers
from kernelgate.reports.changes import EventReport
from kernelgate.reports.document import Figure, Name, Table, Text, columns, joined
from kernelgate.reports.references import commit_reference
from kernelgate.store.records import Conditions, Measurement
from kernelgate.wording import count, listed

_SPANS = {"100": "the latest 100", "400": "the latest 400", "all": "all"}
_MOST_LINES = len(palette.COLOURS)
_ROWS = 15


class _Step(NamedTuple):
    line: Line
    event: Event
    point: ChangePoint


def show(view: View, project: OpenProject) -> None:
    results, searched = project.results, common.searched(project).found
    changes = searched.changes if searched else None
    if (
        conditions := common.choose_conditions(view, results, default=_most_telling(results, changes))
    ) is None:
        return
    if not (runs := runs_in_order(results, conditions)):
        text.answer("The commits of these runs have all left the branch.")
        return
    worst = _worst_open(changes, conditions)
    benchmark = common.choose_benchmark(
        view, results, conditions, lambda names: worst.benchmark if worst else names[0]
    )
    if benchmark is None:
        return
    cases = _choose_cases(
        view, results, benchmark, worst.params if worst and worst.benchmark == benchmark else {}
    )
    span = view.choice("Runs", "span", _SPANS, "400", hidden=len(runs) <= 100)
    found = timeline(
        results, runs if span == "all" else runs[-int(span) :], list(cases.values())[:_MOST_LINES], changes
    )
    if not found.lines:
        text.answer(f"These runs have no such case of {benchmark}.")
        text.say("Choose other parameters, more runs, or results from elsewhere.")
        return
    labels, colours = _labels_and_colours(project, found.lines)
    steps = [_Step(line, *step) for line in found.lines for step in line.steps.values()]
    steps.sort(key=lambda step: (-step.point.span.at, -abs(step.point.size)))
    said = [*_latest_run(results, found, labels), *_changes(found, steps, labels, changes)]
    text.answer(joined(said, " "))
    text.aside(
        f"{benchmark} on {conditions.testbed}, over {count(len(found.runs), 'run')}.",
        *_other_failures(project, found),
    )
    indices = {run.uid: at for at, run in enumerate(found.runs)}
    chosen = indices.get(view.value("point", ["", *indices]))
    lines = {labels[line.name]: line for line in found.lines}
    line = lines.get(view.value("line", ["", *lines]), found.lines[0])
    figures.draw(history.series(found, labels, colours, results.commits, chosen), picks=["point", "line"])
    text.aside(
        f"The band is a level, give or take {BAND_SIGMAS} standard deviations of run-to-run noise. "
        "Triangles are change points, and hollow points have uncommitted edits. "
        "Click a point for its samples and environment.",
        f"Of {len(cases)} cases, the first {_MOST_LINES} are drawn." if len(cases) > _MOST_LINES else "",
    )
    if chosen is not None:
        point.show(view, results, found.runs[chosen], line, colours[line.name])
    if changes:
        show_table(view, _step_table(EventReport(changes, ()), steps, labels))
    show_table(view, _value_table(view, results, found, labels))


def _most_telling(results: ProjectResults, changes: Changes | None) -> Conditions | None:
    """The newest that have a history, and an open regression if any have."""
    with_history = [conditions for conditions, runs in results.histories.items() if len(runs) > 1]
    return max(with_history, key=lambda each: _worst_open(changes, each) is not None, default=None)


def _worst_open(changes: Changes | None, conditions: Conditions) -> Measurement | None:
    opened = changes.open_events() if changes else []
    return next((each.case for event in opened for each in event.worse if each.shows_under(conditions)), None)


def _choose_cases(
    view: View, results: ProjectResults, benchmark: str, preferred: Mapping[str, object]
) -> dict[str, Measurement]:
    """By default, the variants of one case. Each choice leaves only the values that go with it."""
    cases = {case.name: case for case in map(results.reader.cases.__getitem__, results.benchmarks[benchmark])}
    for name in results.newest_case(benchmark).params:
        values = common.param_values(case.params for case in cases.values()).get(name, [])
        wish = str(preferred.get(name))
        default = common.ALL if name == "variant" or not values else wish if wish in values else values[0]
        if (value := common.choose_param(view, name, values, default)) != common.ALL:
            cases = {key: case for key, case in cases.items() if str(case.params.get(name)) == value}
    return cases


def _labels_and_colours(project: OpenProject, lines: Sequence[Line]) -> tuple[dict[str, str], dict[str, str]]:
    """A line is named by the parameters in which the lines differ."""
    values = common.param_values(line.case.params for line in lines)
    varying = [name for name, own in values.items() if len(own) > 1]
    labels = {
        line.name: params_label({name: line.case.params.get(name) for name in varying or values})
        if values
        else line.name
        for line in lines
    }
    if len(set(labels.values())) < len(lines):
        labels = {line.name: line.name for line in lines}
    if "variant" not in values or varying not in ([], ["variant"]):
        return labels, palette.in_turn(labels)
    colours = project.palette.of(VARIANT, values["variant"])
    return labels, {
        line.name: colours.get(str(line.case.params.get("variant")), palette.GREY) for line in lines
    }


def _status(found: Timeline, line: Line, at: int) -> str:
    """Empty where the run has a value for the case, or did not try it."""
    at %= len(found.runs)
    states = {
        "did not build": at in found.unbuilt,
        "did not load": at in found.unloaded,
        "failed": line.is_failed[at],
        "skipped": line.is_skipped[at],
    }
    return "" if np.isfinite(line.values[at]) else next((word for word, holds in states.items() if holds), "")


def _latest_run(results: ProjectResults, found: Timeline, labels: Mapping[str, str]) -> Iterator[Text]:
    """What has no value now comes before what changed earlier."""
    tip, last = commit_reference(results.commits[found.runs[-1].commit]), len(found.runs) - 1
    if last in found.unbuilt:
        yield ["The latest commit, ", tip, ", does not build or import, so it has no results."]
    elif last in found.unloaded:
        yield ["At the latest commit, ", tip, ", this benchmark's suite cannot be loaded."]
    else:
        for status, words in (("failed", "failed"), ("skipped", "was skipped"), ("", "was not measured")):
            lacking = (line for line in found.lines if np.isnan(line.values[last]))
            if names := [labels[line.name] for line in lacking if _status(found, line, last) == status]:
                yield f"In the latest run, {listed(names)} {words}."


def _other_failures(project: OpenProject, found: Timeline) -> Iterator[Text]:
    """Another module's failure leaves no mark on these lines."""
    for run, each in project.failures:
        if (
            each.stands_for_code
            and run.uid == found.runs[-1].uid
            and len(found.runs) - 1 not in (*found.unbuilt, *found.unloaded)
        ):
            yield ["Warning: at the latest commit, the suite ", Name(each.benchmark), " cannot be loaded."]


def _changes(
    found: Timeline, steps: Sequence[_Step], labels: Mapping[str, str], changes: Changes | None
) -> Iterator[Text]:
    measured = int(np.isfinite([line.values for line in found.lines]).any(axis=0).sum())
    if changes is None:
        yield "The changes are not known yet."
        return
    report, testbed = EventReport(changes, ()), found.runs[0].testbed
    suspects = [each for each in changes.doubts if each.is_suspect and each.testbed == testbed]
    if suspect := next((each for each in suspects if each.name in labels), None):
        yield [
            f"{labels[suspect.name]} measured {numbers.ratio(suspect.ratio)} in ",
            *report.range(suspect.span),
            ", but that slowdown is unconfirmed.",
        ]
    if steps:
        yield _last_change(report, steps[0], labels)
        yield from _departure(found, steps[0].line)
        if len(steps) > 1:
            yield f"There are {len(steps)} change points in all."
    elif not suspect and measured > 1:
        yield f"No lasting change shows in the {measured:,} runs that have values."
    elif not suspect:
        yield "Too few runs have values for a change to show."


def _last_change(report: EventReport, step: _Step, labels: Mapping[str, str]) -> Text:
    line, _, change = step
    label = labels[line.name]
    subject = (
        "it"
        if len(labels) == 1
        else f"variant {label}"
        if label == line.case.params.get("variant")
        else label
    )
    if np.nanmin(line.values, initial=1) <= 0:  # No ratio holds across zero.
        became = numbers.quantity(change.value, line.case.unit)
    elif change.size > 0:
        became = numbers.change(math.exp(change.size), "slower" if line.case.unit == "seconds" else "higher")
    else:
        became = numbers.change(math.exp(-change.size), "faster" if line.case.unit == "seconds" else "lower")
    if change.cause == "drift":
        where = ["gradually, over ", *report.range(change.span)]
    elif report.is_one_commit(change.span):
        certainty = "" if change.window == change.span else "most likely "
        where = [f"{certainty}at ", commit_reference(report.changes.commits[change.span.at])]
    else:
        where = ["within ", *report.range(change.span)]
    return ["It last changed ", *where, f", where {subject} became {became}."]


def _departure(found: Timeline, line: Line) -> Iterator[Text]:
    """A step takes several runs to be found, so the last one found may be over."""
    bands, latest = list(found.bands(line)), line.values[-1]
    if bands and abs(latest - (bands[-1].low + bands[-1].high) / 2) > bands[-1].high - bands[-1].low:
        yield f"Its latest run is far from that level, at {numbers.quantity(latest, line.case.unit)}."


def _step_table(report: EventReport, steps: Sequence[_Step], labels: Mapping[str, str]) -> Table[_Step]:
    def state(event: Event, change: ChangePoint) -> Text:
        """An open event may have made this case better."""
        if not change.is_worse:
            return "improvement" if change.direction else "changed"
        return "recovered" if change.recovered_at is not None else report.state(event)

    def row(step: _Step) -> list[Text]:
        line, event, change = step
        return [
            report.range(change.span),
            Name(labels[line.name]),
            numbers.fine_factor(math.exp(change.size)),
            numbers.amount(change.value, line.case.unit),
            report.cause(event),
            report.reference(event),
            state(event, change),
        ]

    headers = columns("commits", "case", "ratio", "new_level", "cause", "event", "state")
    return Table("changes", "Change points", headers, steps, row, _ROWS)


def _value_table(
    view: View, results: ProjectResults, found: Timeline, labels: Mapping[str, str]
) -> Table[int]:
    def cell(line: Line, at: int) -> Text:
        where = {"point": found.runs[at].uid, "line": labels[line.name]}
        if np.isnan(value := float(line.values[at])):
            return (status := _status(found, line, at)) and view.link_here(status, "history", **where)
        link = view.link_here(numbers.quantity(value, line.case.unit), "history", **where)
        return Figure(link, {"": value, "_unit": line.case.unit}, link.target)

    def row(at: int) -> list[Text]:
        run, commit = found.runs[at], results.commits[found.runs[at].commit]
        return [
            [commit_reference(commit), " with edits" if run.dirty else ""],
            Name(commit.subject or ""),
            f"{run.started_at:%Y-%m-%d %H:%M}",
            *(cell(line, at) for line in found.lines),
        ]

    headers = columns("commit", "subject", started_at="run (UTC)") | {
        line.name: Name(labels[line.name]) for line in found.lines
    }
    return Table("values", "Values, newest first", headers, range(len(found.runs))[::-1], row, _ROWS)
