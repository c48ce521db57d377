"""Is the project healthy?"""

import math
from collections.abc import Sequence
from dataclasses import replace

from kernelgate.analysis import phrases
from kernelgate.analysis.cases import name_of
from kernelgate.analysis.phrases import count
from kernelgate.analysis.ranking import rank
from kernelgate.dashboard import palette, text
from kernelgate.dashboard.charts import figures, history
from kernelgate.dashboard.controls import View
from kernelgate.dashboard.data import Project
from kernelgate.dashboard.surveys import Survey
from kernelgate.dashboard.tables import ratio_fields, table
from kernelgate.dashboard.text import Words
from kernelgate.dashboard.views import common
from kernelgate.dashboard.views.events import event_table
from kernelgate.history.changes import short
from kernelgate.history.failures import failing_now
from kernelgate.history.ledger import Ledger, Setting, setting_of
from kernelgate.history.lineups import line_up
from kernelgate.history.pairs import ratio_of
from kernelgate.history.suites import SuiteTrend
from kernelgate.reports.changes import Listing
from kernelgate.store.gates import read_gate
from kernelgate.store.records import BUILD, Commit, Gate, Measurement, Run
from kernelgate.store.selection import describe_origin

_FEW_ROWS = 8
_MOST_LINES = 8
_DRAWN_COMMITS = 500


def show(view: View, project: Project) -> None:
    ledger, survey = project.ledger, common.surveyed(project)
    events = survey.changes.open_events() if survey else []
    failures = list(failing_now(ledger))
    gates = [
        read_gate(ledger.database, run.uid)
        for run in [run for run in ledger.runs if run.uid in ledger.links][:_FEW_ROWS]
    ]
    text.answer(_health(ledger, len(events) if survey else None, len(failures)))
    latest: list[Words] = [f"Last run: {describe_origin(ledger.whole(ledger.runs[0]))}."]
    if gates:
        latest.append(["Last gate: ", view.link(gates[0].verdict, "compare", gate=gates[0].head_uid), "."])
    text.aside(*latest)
    trends = _trend_chart(view, project, survey) if survey and ledger.settings else []
    if survey:
        event_table(view, "Open regressions", Listing(survey.changes, events), _FEW_ROWS)
    _failures(view, failures)
    _gates(view, ledger, gates)
    if survey:
        _suites(view, trends, survey.changes.commits)


def _health(ledger: Ledger, regressions: int | None, failures: int) -> str:
    name, failing = ledger.project, count(failures, "failing case") if failures else "no failing case"
    if not (regressions or ledger.has_history):
        return f"{name} has {failing}. With so little history, it is too early for regressions."
    if regressions is None:
        return f"{name} has {failing}. Its regressions are not known yet."
    opened = count(regressions, "open regression") if regressions else "no open regression"
    return f"{name} {'needs attention' if regressions or failures else 'is healthy'}: {opened} and {failing}."


def _trend_chart(view: View, project: Project, survey: Survey) -> list[SuiteTrend]:
    ledger, commits = project.ledger, survey.changes.commits
    longest = next((each for each in ledger.settings if survey.trends.get(each)), None)
    setting = common.choose_setting(view, ledger, "Trend of", longest)
    trends = sorted(
        survey.trends.get(setting, ()) if setting else (), key=lambda each: -abs(math.log(each.levels[-1]))
    )
    if setting is None or not trends:
        text.say("A trend needs timed results of two commits, with no uncommitted edits.")
        if setting:
            _leaders(view, project, setting)
        return []
    drawn = sorted(trends[:_MOST_LINES], key=lambda each: each.suite)
    paired = next((each for each in survey.changes.trends if each.place == setting.place), None)
    colours = palette.in_turn(each.suite for each in drawn)
    figures.draw(history.suite_trends(list(map(_thinned, drawn)), colours, paired, commits))
    text.aside(_caption(project, setting, len(trends)))
    return trends


def _leaders(view: View, project: Project, setting: Setting) -> None:
    """What a project that has no history yet can be told."""
    ledger = project.ledger
    found: list[tuple[str, str]] = []
    for name in common.benchmarks_of(ledger, setting)[0]:
        case = ledger.newest_case(name)
        is_ranked = "variant" in case.params and "beside" not in case.facts and len(found) < _FEW_ROWS
        if is_ranked and (results := ledger.latest(ledger.settings[setting], name)):
            ranking = rank(line_up(ledger, results, "variant", project.source.scope.rules).entrants)
            found.append((name, phrases.headline(ranking, results.unit)))
    where = common.setting_id(setting)
    table(
        view, "leaders", "Leading variants", found, ("benchmark", "result"),
        lambda each: [view.link(each[0], "variants", setting=where, benchmark=each[0]), each[1]],
        lambda each: [{"benchmark": each[0], "result": each[1]}],
    )  # fmt: skip


def _suites(view: View, trends: Sequence[SuiteTrend], commits: Sequence[Commit]) -> None:
    table(
        view,
        "suites",
        "Suites",
        trends,
        ("suite", "cases", "time now over the first", "since", "over the commit before"),
        lambda each: (
            each.suite,
            str(each.cases),
            f"{each.levels[-1]:.3f}x",
            common.commit_link(commits[each.commits[0]]),
            f"{each.levels[-1] / each.levels[-2]:.3f}x",
        ),
        lambda each: (
            {"suite": each.suite, "commit": commits[at].hash, "time_over_first": level}
            for at, level in zip(each.commits.tolist(), each.levels.tolist(), strict=True)
        ),
        _FEW_ROWS,
    )


def _thinned(trend: SuiteTrend) -> SuiteTrend:
    """To about a point for every other pixel, with the latest among them."""
    kept = slice(
        (len(trend.commits) - 1) % (step := math.ceil(len(trend.commits) / _DRAWN_COMMITS)), None, step
    )
    return replace(trend, commits=trend.commits[kept], levels=trend.levels[kept])


def _caption(project: Project, setting: Setting, suites: int) -> str:
    variants = project.source.scope.variants
    return (
        f"Each suite's geomean of time on {common.describe_place(setting.place)}. Lower is faster."
        + f" It covers the gate's variants: {', '.join(variants)}." * bool(variants)
        + f" The {_MOST_LINES} suites that moved most are drawn." * (suites > _MOST_LINES)
    )


def _failures(view: View, failures: Sequence[tuple[Run, Measurement]]) -> None:
    def row(failure: tuple[Run, Measurement]) -> list[Words]:
        run, each = failure
        name = (
            "the build"
            if each.benchmark == BUILD
            else common.history_link(view, name_of(each), setting_of(run), each)
        )
        reason = each.reason or ""
        return [
            name,
            common.describe_place(setting_of(run).place),
            f"{short(run.commit)}, {run.started_at:%Y-%m-%d}",
            text.Folded(f"{reason[:80]}…", reason) if len(reason) > 120 else reason,
        ]

    table(
        view,
        "failures",
        "Failing when last measured",
        failures,
        ("case", "where", "when", "reason"),
        row,
        lambda each: [
            {
                "case": name_of(each[1]),
                **setting_of(each[0]).place._asdict(),
                "commit": each[0].commit,
                "reason": each[1].reason,
            }
        ],
        _FEW_ROWS,
    )


def _gates(view: View, ledger: Ledger, gates: Sequence[Gate]) -> None:
    def row(gate: Gate) -> list[Words]:
        base, head = (gate.report[side] for side in ("base", "head"))
        geomean = gate.report["geomean"]
        return [
            view.link(gate.verdict, "compare", gate=gate.head_uid),
            phrases.fine_ratio(ratio_of(geomean)) if geomean else "-",
            short(base["commit"]), short(head["commit"]) + " with edits" * bool(head["dirty"]),
            f"{ledger.shards[gate.head_uid][0].started_at:%Y-%m-%d %H:%M}", head["machine"],
        ]  # fmt: skip

    table(
        view,
        "gates",
        "Latest gates",
        gates,
        ("verdict", "geomean", "base", "head", "when (UTC)", "machine"),
        row,
        lambda gate: [
            {
                "verdict": gate.verdict,
                **{side: gate.report[side]["commit"] for side in ("base", "head")},
                **ratio_fields("geomean", gate.report["geomean"] and ratio_of(gate.report["geomean"])),
            }
        ],
    )
