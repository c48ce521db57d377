"""Which heuristic should ship?"""

from collections.abc import Callable, Sequence

import streamlit as st

from kernelgate.analysis import phrases
from kernelgate.analysis.models import ModelTime, SuiteTime, VariantTime
from kernelgate.analysis.ranking import CaseRanking, Ranking, Standing, axis_values, rank
from kernelgate.dashboard import text
from kernelgate.dashboard.charts.variants import MARKS
from kernelgate.dashboard.controls import View
from kernelgate.dashboard.data import Project
from kernelgate.dashboard.tables import Record, ratio_fields, table
from kernelgate.dashboard.text import Words
from kernelgate.dashboard.views import common, contests, places
from kernelgate.dashboard.views.contests import Contest
from kernelgate.history.ledger import Ledger, Setting
from kernelgate.history.lineups import axes_of, line_up
from kernelgate.reports import models, readings
from kernelgate.reports.document import plain
from kernelgate.reports.review import plugin_origins, review_markdown
from kernelgate.store.selection import BenchmarkResults, describe_origin, describe_run

_LATEST = "latest"
_TABS: dict[str, tuple[str, Callable[[View, Contest], str]]] = {
    "map": ("Heat map", contests.heat_map),
    "intervals": ("Intervals", contests.intervals),
    "pair": ("Head to head", contests.pair),
    "size": ("Against size", contests.against_size),
    "devices": ("Across devices", places.across_devices),
}


def show(view: View, project: Project) -> None:
    ledger = project.ledger
    setting = common.choose_setting(view, ledger)
    if setting is None or (results := _choose_results(view, ledger, setting)) is None:
        return
    if not (axes := axes_of(ledger, results)):
        text.answer(f"{results.benchmark} has no variants to rank.")
        text.say(
            ["It has no parameter, and ran in one place. Its results are on ",
             common.history_link(view, "History", setting, results.measurements[0]),
             ". Give an asv benchmark params, or run it on a second machine or environment, to rank those."]
        )  # fmt: skip
        return
    contest = _choose_contest(view, project, results, view.choice("Rank by", "axis", axes, "variant"))
    opening = st.container()
    tab = view.tabs("view", {key: label for key, (label, _) in _TABS.items()})
    answer = _TABS[tab][1](view, contest)
    with opening:
        text.answer(answer)
        ranges = phrases.readings((each.unit, each.value) for each in results.readings)
        text.aside(*ranges, *_origin(view, contest), *map(plain, plugin_origins(contest.ranking)))
    _ranking_table(view, contest.ranking)
    _readings_table(view, contest)
    weighed = models.stored_models(ledger, [results]) if contest.ranking.axis == "variant" else []
    _model_table(view, weighed)
    _case_table(view, contest)
    text.heading("For a review")
    text.command(review_markdown([(contest.lineup.sources, contest.ranking)], weighed))


def _choose_results(view: View, ledger: Ledger, setting: Setting) -> BenchmarkResults | None:
    runs = ledger.settings[setting]
    names = {_LATEST: "the latest with this benchmark"} | {run.uid: common.run_label(run) for run in runs}
    uid = view.choice("Run", "run", names)

    def appeal(name: str) -> tuple[bool, int]:
        return "variant" in ledger.newest_case(name).params, len(ledger.benchmarks[name])

    if not (
        benchmark := common.choose_benchmark(view, ledger, setting, lambda names: max(names, key=appeal))
    ):
        return None
    chosen = [run for run in runs if uid in (_LATEST, run.uid)]
    if (results := ledger.latest(chosen, benchmark)) is None:
        where = "these runs" if uid == _LATEST else f"the {describe_run(chosen[0])}"
        text.answer(f"{benchmark} is not in {where}.")
        text.say("Choose another run or benchmark in the sidebar.")
    return results


def _choose_contest(view: View, project: Project, results: BenchmarkResults, axis: str) -> Contest:
    lineup = line_up(project.ledger, results, axis, project.source.scope.rules)
    entrants = list(lineup.entrants)
    names, declared = axis_values(entrants, axis), entrants[0].facts.get("baseline")
    baseline = view.choice("Baseline", "baseline", names, declared)
    only: dict[str, str] = {}
    for name in entrants[0].params:
        values = common.param_values(
            each.params for each in entrants if str(each.params[axis]) == baseline
        ).get(name, [])
        if (
            name != axis
            and len(values) > 1
            and (value := common.choose_param(view, name, values)) != common.ALL
        ):
            only[name] = value
            entrants = [each for each in entrants if str(each.params.get(name)) == value]
    return Contest(project, results, lineup, only, rank(entrants, axis, baseline))


def _origin(view: View, contest: Contest) -> list[Words]:
    results, sources = contest.results, contest.lineup.sources
    lines: list[Words] = [f"{results.benchmark}, from {describe_origin(each.run)}." for each in sources]
    lines[0] = [
        *text.parts_of(lines[0]),
        " ",
        view.link_here("Link to this run", "variants", run=results.run.uid),
    ]
    if fuller := results.fuller_run:
        lines.append([view.link_here("An earlier run", "variants", run=fuller.uid), " measured more of it."])
    if not contest.lineup.took_turns:
        lines.append("These took no turns, so their intervals come from the noise between earlier runs.")
    first = results.measurements[0]
    if results.unit != "seconds":
        is_higher = contest.project.source.scope.rules.direction(first) < 0
        lines.append(f"{'Higher' if is_higher else 'Lower'} values count as better.")
    return lines


def _ranking_table(view: View, ranking: Ranking) -> None:
    def record(each: Standing) -> list[Record]:
        counts = {name: getattr(each, name) for name in ("cases", "wins", "ties", "losses")}
        regrets = {name: getattr(each, name) for name in ("regret", "worst_regret", "worst_case")}
        return [
            {
                "name": each.variant,
                "baseline": ranking.baseline,
                **ratio_fields("speedup", each.speedup),
                **counts,
                **regrets,
            }
        ]

    headers = phrases.standing_headers(ranking)
    table(
        view,
        "ranking",
        "Ranking",
        ranking.standings,
        headers,
        lambda each: phrases.standing_row(each, ranking),
        record,
    )
    text.aside(
        "Regret is the time over the best one's on the same case. The best is picked on half of the "
        "rounds and scored on the rest, so among equals it may fall just under 1x."
    )


def _readings_table(view: View, contest: Contest) -> None:
    def records(reading: readings.Reading) -> list[Record]:
        return [{"name": name, "mean": mean, "unit": reading.unit} for name, mean in reading.means.items()]

    if means := readings.mean_readings(contest.results.readings, contest.ranking):
        headers = (readings.TITLE, *means[0].means)
        table(view, "readings", "Beside the times", means, headers, lambda each: each.row, records)


def _model_table(view: View, weighed: Sequence[ModelTime]) -> None:
    def row(item: tuple[ModelTime, SuiteTime, VariantTime]) -> list[Words]:
        return [item[0].name, *map(plain, models.row(*item[1:])[1:])]

    def record(item: tuple[ModelTime, SuiteTime, VariantTime]) -> list[Record]:
        model, suite, each = item
        named = {"model": model.name, "name": each.name, "reference": suite.reference, "calls": suite.calls}
        ratios = {
            **ratio_fields("speedup", each.speedup),
            **ratio_fields("model_speedup", each.model_speedup),
        }
        return [{**named, "seconds": each.seconds, **ratios}]

    if items := [
        (model, suite, each) for model in weighed for suite in model.suites for each in suite.variants
    ]:
        table(view, "models", "Time weighted by count", items, ("model", *models.HEADERS[1:]), row, record)
        text.aside(*(plain(models.summary(model)) for model in weighed))


def _case_table(view: View, contest: Contest) -> None:
    results, ranking = contest.results, contest.ranking

    def row(item: tuple[CaseRanking, str]) -> list[Words]:
        case, name = item
        result, outcome = case.results[name], case.outcome(name)
        return [
            case.case, name, f"{MARKS.get(outcome, '')} {outcome}".strip(),
            "-" if result.value is None else phrases.quantity(result.value, results.unit),
            phrases.ratio(case.speedups.get(name)),
            phrases.rate(results.device_time(result.params), results.run.cache_bytes), result.reason or "",
        ]  # fmt: skip

    def record(item: tuple[CaseRanking, str]) -> list[Record]:
        case, name = item
        result = case.results[name]
        named = {
            "case": case.case,
            "name": name,
            "outcome": case.outcome(name),
            "value": result.value,
            "unit": results.unit,
        }
        return [{**named, **ratio_fields("speedup", case.speedups.get(name)), "reason": result.reason}]

    items = [(case, name) for case in ranking.cases for name in contest.order if name in case.results]
    value = "time" if results.unit == "seconds" else "value"
    headers = ("case", ranking.axis, "outcome", value, f"over {ranking.baseline}", "on the device", "reason")
    table(view, "cases", "Cases", items, headers, row, record, rows=20)
