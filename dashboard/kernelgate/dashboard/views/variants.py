"""Which variant should ship?"""

from collections.abc import Callable, Mapping, Sequence

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from kernelgate.analysis.axes import Axes
from kernelgate.analysis.ranking import default_baseline
from kernelgate.dashboard import text
from kernelgate.dashboard.charts import figures
from kernelgate.dashboard.charts.forest import Dot, forest
from kernelgate.dashboard.charts.variants import SYMBOLS
from kernelgate.dashboard.controls import View
from kernelgate.dashboard.data import OpenProject
from kernelgate.dashboard.palette import Palette
from kernelgate.dashboard.tables import show_table, show_tables
from kernelgate.dashboard.views import common, ranking_views
from kernelgate.dashboard.views.ranking_views import Shown
from kernelgate.history.across import rank_across
from kernelgate.history.candidates import axes_of, gather, usual_axes
from kernelgate.history.results import ProjectResults
from kernelgate.reports import numbers
from kernelgate.reports.document import Block, Paragraph, Reference, Table, Text
from kernelgate.reports.markdown import markdown
from kernelgate.reports.models import model_blocks, stored_models
from kernelgate.reports.rankings import sentences
from kernelgate.reports.rankings.across import AcrossReport, across_blocks
from kernelgate.reports.rankings.forms import detail_blocks, ranking_blocks
from kernelgate.reports.rankings.report import RankingReport
from kernelgate.reports.rankings.tables import results_table
from kernelgate.reports.references import CaseTarget
from kernelgate.store.records import Conditions, Measurement
from kernelgate.store.selection import BenchmarkResults, describe_run

_LATEST, _ACROSS, _NO_AXIS = "latest", "devices", "-"
_VIEWS: dict[str, tuple[str, Callable[[View, Palette, RankingReport], Shown]]] = {
    "map": ("Heat map", ranking_views.heat_map),
    "intervals": ("Intervals", ranking_views.intervals),
    "pair": ("Head to head", ranking_views.head_to_head),
    "size": ("Against size", ranking_views.against_size),
}
_REGRET = (
    "Regret is a variant's time over the best one's on the same case. The best is picked on half of the "
    "rounds and scored on the rest, so among equals it may fall just under 1x."
)


def show(view: View, project: OpenProject) -> None:
    results = project.results
    conditions = common.choose_conditions(view, results)
    if conditions is None or (found := _choose_results(view, results, conditions)) is None:
        return
    if not (axes := axes_of(results, found)):
        text.answer(f"{found.benchmark} has no variants to rank.")
        history = Reference("History", CaseTarget(found.measurements[0], conditions))
        text.say(
            ["It has no parameter, and ran on one testbed. Its results are on ", history, "."],
            "Give an asv benchmark params, or run it on a second machine or environment, to rank those.",
        )
        return
    report, only = _choose_report(view, project, found, _choose_axes(view, found, axes))
    opening = st.container()
    labels = {key: label for key, (label, _) in _VIEWS.items()}
    if not report.candidates.is_of_testbeds:
        labels[_ACROSS] = "Across devices"
    if (tab := view.tabs("view", labels)) == _ACROSS:
        review = _show_across(view, project, opening, report, only)
    else:
        review = _show_ranking(view, project, opening, _VIEWS[tab][1](view, project.palette, report))
    text.heading("For a review")
    text.command(markdown(review))


def _show_ranking(view: View, project: OpenProject, opening: DeltaGenerator, shown: Shown) -> Sequence[Block]:
    report = shown.report
    with opening:
        text.answer(shown.answer or sentences.headline(report))
        text.aside(*_origins(view, report), *sentences.notes(report))
    models = stored_models(project.results, [report])
    for block in (*detail_blocks(report), *model_blocks(models)):
        if isinstance(block, Table):
            show_table(view, block)
        elif isinstance(block, Paragraph):
            text.say(block.text)
    show_table(view, results_table(report))
    text.aside(sentences.HOW_TO_READ, _REGRET)
    return [*([Paragraph(shown.answer)] if shown.answer else []), *ranking_blocks([report], models)]


def _show_across(
    view: View, project: OpenProject, opening: DeltaGenerator, own: RankingReport, only: Mapping[str, str]
) -> Sequence[Block]:
    axes, baseline, rules = own.ranking.axes, own.ranking.baseline, project.source.scope.rules
    report = AcrossReport(
        rank_across(project.results, own.candidates, baseline, rules, lambda each: _has(each, only))
    )
    with opening:
        text.answer(report.headline())
        text.aside(*report.notes())
    dots = [
        Dot(
            row,
            each.variant,
            each.speedup,
            figures.hover(f"{each.variant} on {label}", numbers.ratio(each.speedup)),
            SYMBOLS[each.placing],
        )
        for row, (label, ranking) in enumerate(report.rankings.items())
        for each in ranking.standings
        if each.speedup
    ]
    colours = project.palette.of(axes, dict.fromkeys(dot.group for dot in dots))
    figures.draw(forest(list(report.rankings), dots, colours, f"geomean speed-up over {baseline}"))
    text.aside(f"Each testbed is held against its own {baseline}. {ranking_views.WHISKERS}")
    show_tables(view, report.tables())
    return across_blocks([report])


def _choose_results(view: View, results: ProjectResults, conditions: Conditions) -> BenchmarkResults | None:
    runs = results.histories[conditions]
    names = {_LATEST: "the latest with this benchmark"} | {run.uid: common.run_label(run) for run in runs}
    uid = view.choice("Run", "run", names)

    def appeal(name: str) -> tuple[bool, int]:
        return "variant" in results.newest_case(name).params, len(results.benchmarks[name])

    if not (
        benchmark := common.choose_benchmark(view, results, conditions, lambda names: max(names, key=appeal))
    ):
        return None
    chosen = [run for run in runs if uid in (_LATEST, run.uid)]
    if (found := results.latest_of(chosen, benchmark)) is None:
        where = "these runs" if uid == _LATEST else f"the {describe_run(chosen[0])}"
        text.answer(f"{benchmark} is not in {where}.")
        text.say("Choose another run or benchmark in the sidebar.")
    return found


def _choose_axes(view: View, found: BenchmarkResults, offered: Sequence[str]) -> Axes:
    """Each chosen parameter brings a box for one more. The defaults are the axes of the run."""
    usual, params = usual_axes(found), found.measurements[0].params
    axes: Axes = (view.choice("Rank by", "axis", offered, next(iter(usual), None)),)
    while axes[0] in params and (others := [name for name in params if name not in axes]):
        is_usual = len(axes) < len(usual) and axes == usual[: len(axes)]
        options = {_NO_AXIS: "nothing more" if axes[1:] else "nothing", **{name: name for name in others}}
        default = usual[len(axes)] if is_usual else _NO_AXIS
        if (another := view.choice("Combined with", f"axis{len(axes) + 1}", options, default)) == _NO_AXIS:
            break
        axes += (another,)
    return axes


def _choose_report(
    view: View, project: OpenProject, found: BenchmarkResults, axes: Axes
) -> tuple[RankingReport, dict[str, str]]:
    """With the values that other parameters are held to."""
    candidates = gather(project.results, found, axes, project.source.scope.rules)
    first = found.measurements[0]
    baseline = view.choice(
        "Baseline", "baseline", candidates.values, default_baseline(candidates.entries, axes)
    )
    only: dict[str, str] = {}
    for name in first.params:
        of_baseline = (each.measurement for each in candidates.entries if each.variant == baseline)
        values = common.param_values(each.params for each in of_baseline if _has(each, only)).get(name, [])
        if (
            name not in axes
            and len(values) > 1
            and (value := common.choose_param(view, name, values)) != common.ALL
        ):
            only[name] = value
    return RankingReport.of(candidates.having(lambda each: _has(each.measurement, only)), baseline), only


def _has(case: Measurement, values: Mapping[str, str]) -> bool:
    return all(str(case.params.get(name)) == value for name, value in values.items())


def _origins(view: View, report: RankingReport) -> list[Text]:
    found, (first, *others) = report.results, sentences.origins(report)
    pinned = view.link_here("Link to this run", "variants", run=found.run.uid)
    lines = [[f"{found.benchmark}. ", *first, " ", pinned], *others]
    if fuller := found.fuller_run:
        lines.append([view.link_here("An earlier run", "variants", run=fuller.uid), " measured more of it."])
    return lines
