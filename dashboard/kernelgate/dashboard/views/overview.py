"""Is the project healthy?"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from kernelgate.analysis.axes import VARIANT
from kernelgate.dashboard import palette, text
from kernelgate.dashboard.charts import figures, history
from kernelgate.dashboard.controls import View
from kernelgate.dashboard.data import OpenProject
from kernelgate.dashboard.links import conditions_id
from kernelgate.dashboard.searches import SearchResult
from kernelgate.dashboard.tables import show_table, show_tables
from kernelgate.dashboard.views import common
from kernelgate.history.candidates import gather
from kernelgate.history.pairs import time_geomean
from kernelgate.history.results import ProjectResults
from kernelgate.history.suites import SuiteTrend
from kernelgate.reports import numbers
from kernelgate.reports.changes import EventReport
from kernelgate.reports.document import Name, Reference, Table, Text, columns
from kernelgate.reports.health import health_headline, health_tables
from kernelgate.reports.rankings.report import RankingReport
from kernelgate.reports.rankings.sentences import headline
from kernelgate.reports.references import GateTarget, commit_reference
from kernelgate.store.records import Commit, Conditions, Gate
from kernelgate.store.selection import describe_origin

_FEW_ROWS = 8
_MOST_LEADERS = 20
_MOST_LINES = 8
_DRAWN_COMMITS = 500


def show(view: View, project: OpenProject) -> None:
    results, progress = project.results, common.searched(project)
    health, found, gates = project.health(progress), progress.found, _latest_gates(results)
    text.answer(health_headline(health))
    last_gate = ["Last gate: ", _verdict(*next(iter(gates.items()))), "."] if gates else ""
    text.aside(f"Last run: {describe_origin(results.last_run)}.", last_gate)
    show_tables(view, (replace(table, limit=_FEW_ROWS) for table in health_tables(health)))
    trends = _trend_chart(view, project, found) if found and results.histories else []
    if found:
        show_table(
            view,
            replace(
                EventReport(found.changes, health.regressions).table("Open regressions"), limit=_FEW_ROWS
            ),
        )
    show_table(view, _gate_table(results, gates))
    if found:
        show_table(view, _suite_table(trends, found.changes.commits))


def _latest_gates(results: ProjectResults) -> dict[str, Gate]:
    """By the uid of the run that stands for the head's shards."""
    heads = [run.uid for run in results.runs if run.uid in results.links and not results.is_dropped(run)][
        :_FEW_ROWS
    ]
    return dict(zip(heads, results.gates(heads), strict=True))


def _trend_chart(view: View, project: OpenProject, found: SearchResult) -> list[SuiteTrend]:
    results = project.results
    newest = next((each for each in results.histories if found.trends.get(each)), None)
    if (conditions := common.choose_conditions(view, results, "Trend of", newest)) is None:
        return []
    trends = sorted(found.trends.get(conditions, ()), key=lambda each: -abs(math.log(each.levels[-1])))
    if not trends:
        text.say("A trend needs timed results of two commits, with no uncommitted edits.")
        show_table(view, _leader_table(view, project, conditions))
        return []
    drawn = sorted(trends[:_MOST_LINES], key=lambda each: each.suite)
    paired = next((each for each in found.changes.trends if each.testbed == conditions.testbed), None)
    colours = palette.in_turn(each.suite for each in drawn)
    figures.draw(history.suite_trends(list(map(_thinned, drawn)), colours, paired, found.changes.commits))
    caption = f"Each suite's geomean of time on {conditions.testbed}. Lower is faster."
    if variants := project.source.scope.variants:
        caption += f" It covers the gate's variants: {', '.join(variants)}."
    if len(trends) > _MOST_LINES:
        caption += f" The {_MOST_LINES} suites that moved most are drawn."
    text.aside(caption)
    return trends


def _leader_table(view: View, project: OpenProject, conditions: Conditions) -> Table[list[Text]]:
    """What a project that has no history yet can be told."""
    results, where = project.results, conditions_id(conditions)
    cases = map(results.newest_case, common.benchmarks_of(results, conditions)[0])
    ranked = [case.benchmark for case in cases if "variant" in case.params and not case.facts.beside][
        :_MOST_LEADERS
    ]
    rows: list[list[Text]] = [
        [
            view.link(found.benchmark, "variants", setting=where, benchmark=found.benchmark),
            headline(RankingReport.of(gather(results, found, VARIANT, project.source.scope.rules))),
        ]
        for found in results.latest(results.histories[conditions], lambda case: case.benchmark in ranked)
    ]
    return Table("leaders", "Leading variants", columns("benchmark", "result"), rows, list)


def _suite_table(trends: Sequence[SuiteTrend], commits: Sequence[Commit]) -> Table[SuiteTrend]:
    def row(trend: SuiteTrend) -> list[Text]:
        before, now = trend.levels[-2:].tolist()
        return [
            Name(trend.suite),
            numbers.integer(trend.cases),
            numbers.fine_factor(now),
            commit_reference(commits[trend.commits[0]]),
            numbers.fine_factor(now / before),
        ]

    headers = columns(
        "suite",
        "cases",
        over_first="time now over the first",
        since="since",
        over_previous="over the commit before",
    )
    return Table("suites", "Suites", headers, trends, row, _FEW_ROWS)


def _thinned(trend: SuiteTrend) -> SuiteTrend:
    """To about a point for every other pixel, with the latest among them."""
    step = math.ceil(len(trend.commits) / _DRAWN_COMMITS)
    kept = slice((len(trend.commits) - 1) % step, None, step)
    return replace(trend, commits=trend.commits[kept], levels=trend.levels[kept])


def _verdict(uid: str, gate: Gate) -> Reference:
    return Reference(gate.verdict, GateTarget(uid))


def _gate_table(results: ProjectResults, gates: Mapping[str, Gate]) -> Table[str]:
    def row(uid: str) -> list[Text]:
        gate, base = gates[uid], results.shards[results.links[uid]][0]
        (head,) = (run for run in results.shards[uid] if run.uid == gate.head_uid)
        geomean = [numbers.fine_ratio(time_geomean(gate)), f" in shard {head.shard}" if head.shard else ""]
        return [
            _verdict(uid, gate),
            geomean,
            Name(common.commit_label(base)),
            Name(common.commit_label(head)),
            f"{head.started_at:%Y-%m-%d %H:%M}",
            Name(head.machine.name),
        ]

    headers = columns("verdict", "geomean", "base", "head", when="when (UTC)", machine="machine")
    return Table("gates", "Latest gates", headers, list(gates), row)
