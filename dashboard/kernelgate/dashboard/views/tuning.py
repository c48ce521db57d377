"""What did a search try, and which configuration won on each shape?"""

import statistics
from collections.abc import Sequence

import streamlit as st

from kernelgate.analysis.searches import CaseSearch, case_searches
from kernelgate.dashboard import text
from kernelgate.dashboard.charts import figures
from kernelgate.dashboard.charts.forest import Dot, forest
from kernelgate.dashboard.charts.parameters import Tried, against_parameter
from kernelgate.dashboard.controls import View
from kernelgate.dashboard.data import OpenProject
from kernelgate.dashboard.palette import in_turn
from kernelgate.dashboard.tables import show_tables, some_of
from kernelgate.dashboard.views import common
from kernelgate.history.trials import search_trials
from kernelgate.planning.parameters import Configuration, in_order
from kernelgate.planning.variants import UNTUNED
from kernelgate.reports import numbers, searches
from kernelgate.store.records import RunKind
from kernelgate.store.trials import Stage

_TABS = {"winners": "Winner by shape", "parameters": "Time against each parameter"}
_DRAWN_CASES, _CHARTS_A_ROW = 40, 2


def show(view: View, project: OpenProject) -> None:
    results = project.results
    if not (runs := {run.uid: run for run in results.runs if run.kind is RunKind.TUNE}):
        text.answer(f"{project.name} has no search.")
        text.say("This searches for the fastest configurations of the quick GEMM cases:")
        text.command(project.source.command("tune", "--bench", "gemm", "--output", "tuning.txt"))
        return
    labels = {"latest": "the latest"} | {uid: common.run_label(run) for uid, run in runs.items()}
    run = runs.get(view.choice("Search", "run", labels)) or next(iter(runs.values()))
    report = searches.SearchReport(run, case_searches(search_trials(results.database, results.stored, run)))
    text.answer(searches.headline(report))
    text.say(searches.held_out_sentence(report))
    text.aside(searches.origin(report))
    if report.cases and view.tabs("view", _TABS) == "parameters":
        by_label = {_label(case): case for case in report.cases}
        _parameters(view, by_label[view.choice("Case", "case", list(by_label))])
    elif wins := [case for case in report.cases if case.chosen in case.speedups]:
        _winners(some_of(view, "chart-from", wins, _DRAWN_CASES, "Cases drawn", inline=False))
    show_tables(view, searches.tables(report))
    text.aside(searches.HOW_TO_READ)


def _label(case: CaseSearch) -> str:
    return f"{case.suite} {case.case}"


def _winners(cases: Sequence[CaseSearch]) -> None:
    dots = [
        Dot(row, name, ratio, figures.hover(_label(case), name, numbers.fine_ratio(ratio)))
        for row, case in enumerate(cases)
        for name, ratio in case.speedups.items()
        if name == case.chosen
    ]
    colours = in_turn(dict.fromkeys(case.chosen or "" for case in cases))
    figures.draw(forest(list(map(_label, cases)), dots, colours, "speed-up over the built-in choice"))
    text.aside(
        "Each colour is one configuration. A case that keeps the built-in choice is only in the table."
    )


def _parameters(view: View, case: CaseSearch) -> None:
    tried = {name: Configuration.parse(name) for name in case.costs if "(" in name}
    if not tried:
        text.say("No configuration with parameters has a time on this case.")
        return
    variant = view.choice("Variant", "variant", list(dict.fromkeys(each.variant for each in tried.values())))
    own = {name: dict(each.values) for name, each in tried.items() if each.variant == variant}
    # The final's, as in the table of winners. Heats may be of an earlier search, on a busier machine.
    built_in = statistics.median(
        each.measurement.value
        for each in (case.final.values() if case.chosen else case.of_stage(Stage.HEAT))
        if each.configuration == UNTUNED and each.measurement.value
    )
    for at, parameter in enumerate(next(iter(own.values()))):
        points = [
            Tried(
                values[parameter],
                seconds := case.costs[name] * built_in,
                figures.hover(name, numbers.quantity(seconds)),
                name == case.chosen,
            )
            for name, values in own.items()
            if parameter in values
        ]
        if not at % _CHARTS_A_ROW:
            row = st.columns(_CHARTS_A_ROW)
        with row[at % _CHARTS_A_ROW]:
            values = in_order(list(dict.fromkeys(each.value for each in points)))
            figures.draw(against_parameter(parameter, values, points, built_in), f"chart-{at}")
    text.aside(
        "Each dot is a configuration, and the star is the choice. The solid line joins the fastest at each "
        "value, and the dashed one is the built-in choice. A dot may rest on only a few turns."
    )
