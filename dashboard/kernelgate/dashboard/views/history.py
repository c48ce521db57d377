"""When did it change?"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from kernelgate.analysis import phrases
from kernelgate.analysis.events import Event, Shift
from kernelgate.analysis.naming import params_label
from kernelgate.analysis.phrases import count
from kernelgate.dashboard import palette, text
from kernelgate.dashboard.charts import figures, history
from kernelgate.dashboard.controls import View
from kernelgate.dashboard.data import Project
from kernelgate.dashboard.tables import table
from kernelgate.dashboard.text import Words
from kernelgate.dashboard.views import common, point
from kernelgate.history.changes import Changes, short
from kernelgate.history.ledger import Ledger, Setting
from kernelgate.history.timelines import BAND_SIGMAS, Line, Timeline, runs_in_order, timeline
from kernelgate.reports.changes import Listing, cause_words, level_words, shift_json, state_words
from kernelgate.store.records import Measurement

_SPANS = {"100": "the latest 100", "400": "the latest 400", "all": "all"}
_MOST_LINES = len(palette.COLOURS)
_ROWS = 15

Stepped = tuple[int, Event, Shift]


def show(view: View, project: Project) -> None:
    ledger, survey = project.ledger, common.surveyed(project)
    changes = survey.changes if survey else None
    if (setting := common.choose_setting(view, ledger, default=_most_telling(ledger, changes))) is None:
        return
    runs = runs_in_order(ledger, setting)
    if not runs:
        text.answer("The commits of these runs have all left the branch.")
        return
    worst = _worst_open(changes, setting)
    benchmark = common.choose_benchmark(
        view, ledger, setting, lambda names: worst.benchmark if worst else names[0]
    )
    if benchmark is None:
        return
    cases = _choose_cases(
        view, ledger, benchmark, worst.params if worst and worst.benchmark == benchmark else {}
    )
    span = view.choice("Runs", "span", _SPANS, "400", hidden=len(runs) <= 100)
    found = timeline(
        ledger, runs if span == "all" else runs[-int(span) :], list(cases)[:_MOST_LINES], changes
    )
    if not found.lines:
        text.answer(f"These runs have no such case of {benchmark}.")
        text.say("Choose other parameters, more runs, or results from elsewhere.")
        return
    labels, colours = _labels_and_colours(project, found.lines)
    steps = sorted(
        ((at, *step) for line in found.lines for at, step in line.steps.items()), key=lambda each: -each[0]
    )
    text.answer(_answer(found, steps, labels, is_searched=changes is not None))
    text.aside(
        f"{benchmark} on {common.describe_place(setting.place)}, over {count(len(found.runs), 'run')}."
    )
    places = {run.uid: at for at, run in enumerate(found.runs)}
    chosen = places.get(view.value("point", ["", *places]))
    lines = {labels[line.name]: line for line in found.lines}
    line = lines.get(view.value("line", ["", *lines]), found.lines[0])
    figures.draw(history.series(found, labels, colours, ledger.commits, chosen), picks=["point", "line"])
    text.aside(
        f"The band is a level, give or take {BAND_SIGMAS} standard deviations of run-to-run noise. "
        "Triangles are change points, and hollow points have uncommitted edits. "
        "Click a point for its samples and environment."
        + f" Of {len(cases)} cases, the first {_MOST_LINES} are drawn."
        * (len(cases) > _MOST_LINES)
    )
    if chosen is not None:
        point.show(view, ledger, found.runs[chosen], line, colours[line.name])
    if changes:
        _step_table(view, Listing(changes, ()), steps, labels)
    _value_table(view, ledger, found, labels)


def _most_telling(ledger: Ledger, changes: Changes | None) -> Setting | None:
    """The newest that has a history, and an open regression if any has."""
    with_history = [setting for setting, runs in ledger.settings.items() if len(runs) > 1]
    return max(with_history, key=lambda each: _worst_open(changes, each) is not None, default=None)


def _worst_open(changes: Changes | None, setting: Setting) -> Shift | None:
    opened = changes.open_events() if changes else []
    shifts = (shift for event in opened for shift in event.worse if setting.shows(shift))
    return next(shifts, None)


def _choose_cases(
    view: View, ledger: Ledger, benchmark: str, preferred: Mapping[str, object]
) -> dict[str, Measurement]:
    """By default, the variants of one case. Each choice leaves only the values that go with it."""
    cases = {ledger.names[key]: ledger.reader.cases[key] for key in ledger.benchmarks[benchmark]}
    for name in ledger.newest_case(benchmark).params:
        values = common.param_values(case.params for case in cases.values()).get(name, [])
        wish = str(preferred.get(name))
        default = common.ALL if name == "variant" or not values else wish if wish in values else values[0]
        if (value := common.choose_param(view, name, values, default)) != common.ALL:
            cases = {key: case for key, case in cases.items() if str(case.params.get(name)) == value}
    return cases


def _labels_and_colours(project: Project, lines: Sequence[Line]) -> tuple[dict[str, str], dict[str, str]]:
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
    colours = project.palette.of("variant", values["variant"])
    return labels, {
        line.name: colours.get(str(line.case.params.get("variant")), palette.GREY) for line in lines
    }


def _answer(
    found: Timeline, steps: Sequence[Stepped], labels: Mapping[str, str], *, is_searched: bool
) -> str:
    failing = [labels[line.name] for line in found.lines if line.is_failed[-1]]
    fails = f" In the latest run, {phrases.listed(failing)} failed." if failing else ""
    if len(found.runs) == 1:
        return f"There is one run so far, so nothing has changed yet.{fails}"
    if not steps:
        said = "No lasting change shows" if is_searched else "The changes are not known yet"
        return f"{said} in these {len(found.runs):,} runs.{fails}"
    at, _, shift = max(steps, key=lambda step: (step[0], abs(step[2].size)))
    line = next(line for line in found.lines if line.name == shift.case)
    subject = (
        "it"
        if len(found.lines) == 1
        else "variant " * (labels[shift.case] == shift.params.get("variant")) + labels[shift.case]
    )
    return (
        f"It last changed at {short(found.runs[at].commit)}, where {subject} became {_change(shift, line)}."
        + _departure(found, line)
        + f" There are {len(steps)} change points in all." * (len(steps) > 1)
        + fails
    )


def _change(shift: Shift, line: Line) -> str:
    if np.nanmin(line.values, initial=1) <= 0:  # No ratio holds across zero.
        return phrases.quantity(shift.value, shift.unit)
    size = math.exp(abs(shift.size))
    words = ("slower", "faster") if shift.unit == "seconds" else ("higher", "lower")
    amount = phrases.percent(abs(math.expm1(shift.size))) if size < 1.9 else f"{phrases.number(size)}x"
    return f"{amount} {words[shift.size < 0]}"


def _departure(found: Timeline, line: Line) -> str:
    """A step takes several runs to be found, so the last one found may be over."""
    bands, latest = list(found.bands(line)), line.values[-1]
    if not bands or not abs(latest - (bands[-1].low + bands[-1].high) / 2) > bands[-1].high - bands[-1].low:
        return ""
    return f" Its latest run is far from that level, at {phrases.quantity(latest, line.case.unit)}."


def _step_table(view: View, listing: Listing, steps: Sequence[Stepped], labels: Mapping[str, str]) -> None:
    changes = listing.changes

    def row(step: Stepped) -> list[Words]:
        _, event, shift = step
        return [
            common.commit_link(changes.commits[shift.span.at]),
            labels[shift.case],
            f"{math.exp(shift.size):.3f}x",
            level_words(shift),
            cause_words(listing, event),
            view.link(changes.id_of(event), "regressions", event=changes.id_of(event)),
            _state(listing, event, shift),
        ]

    headers = ("commit", "case", "ratio", "new level", "cause", "event", "state")
    table(
        view,
        "changes",
        "Change points",
        steps,
        headers,
        row,
        lambda step: [shift_json(listing, *step[1:])],
        _ROWS,
    )


def _state(listing: Listing, event: Event, shift: Shift) -> Words:
    """An open event may have made this case better."""
    if not shift.is_worse:
        return "improvement" if shift.direction else "changed"
    return "recovered" if shift.recovered_at is not None else state_words(listing, event)


def _value_table(view: View, ledger: Ledger, found: Timeline, labels: Mapping[str, str]) -> None:
    def status(line: Line, at: int) -> str:
        if np.isfinite(line.values[at]):
            return "ok"
        if at in found.unbuilt:
            return "did not build"
        return "failed" if line.is_failed[at] else "skipped" if line.is_skipped[at] else ""

    def cell(line: Line, at: int) -> Words:
        said = (
            phrases.quantity(line.values[at], line.case.unit)
            if status(line, at) == "ok"
            else status(line, at)
        )
        return said and view.link_here(said, "history", point=found.runs[at].uid, line=labels[line.name])

    def row(at: int) -> list[Words]:
        run, commit = found.runs[at], ledger.commits[found.runs[at].commit]
        return [
            [common.commit_link(commit), " with edits" * bool(run.dirty)], commit.subject or "",
            f"{run.started_at:%Y-%m-%d %H:%M}", *(cell(line, at) for line in found.lines),
        ]  # fmt: skip

    table(
        view, "values", "Values, newest first", range(len(found.runs))[::-1],
        ("commit", "subject", "run (UTC)", *labels.values()), row,
        lambda at: (
            {
                "commit": found.runs[at].commit, "subject": ledger.commits[found.runs[at].commit].subject,
                "run": found.runs[at].uid, "case": line.name, "status": said,
                "value": float(line.values[at]) if said == "ok" else None, "unit": line.case.unit,
            }
            for line in found.lines
            if (said := status(line, at))
        ),
        _ROWS,
    )  # fmt: skip
