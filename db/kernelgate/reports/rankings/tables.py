"""A ranking's tables."""

import math
import statistics
from collections.abc import Iterator
from typing import Any

from kernelgate.analysis.ceilings import fits_cache
from kernelgate.analysis.ranking import CaseRanking, Leaderboard, Placing, Ranking, Standing
from kernelgate.reports import numbers
from kernelgate.reports.document import Emphasis, Figure, Name, Table, Text, columns, joined
from kernelgate.reports.rankings.report import RankingReport

TALLIED = {"wins": Placing.WIN, "ties": Placing.TIE, "unresolved": Placing.UNRESOLVED, "losses": Placing.LOSS}
_MOST_NAMED = 3


def ranking_tables(report: RankingReport) -> Iterator[Table[Any]]:
    yield _standings(report)
    yield _winners(report)
    if len(report.ranking.standings) > 2:  # Of two, the winners' table has every ratio.
        yield _speedups(report.ranking)
    yield _readings(report)


def results_table(report: RankingReport, *, with_rounds: bool = False) -> Table[tuple[CaseRanking, str]]:
    """Every variant on every case, as the JSON has them."""

    def row(item: tuple[CaseRanking, str]) -> list[Text]:
        case, name = item
        result = case.results[name]
        return [
            Name(case.case),
            Name(name),
            case.placing_of(name),
            numbers.amount(result.value, result.unit),
            numbers.ratio(case.speedups.get(name)),
            _rate(report, case, name),
            Name(result.reason or ""),
            numbers.rounds(result.round_values, result.unit) if with_rounds and result.round_values else "-",
        ]

    ranking = report.ranking
    headers = columns(
        "case",
        name=Name(ranking.axis),
        outcome="outcome",
        value="time" if report.is_time else "value",
        speedup=["over ", Name(ranking.baseline)],
        rate="on the device",
        reason="reason",
        rounds="rounds",
    )
    items = [(case, name) for case in ranking.cases for name in ranking.order if name in case.results]
    return Table("cases", "Every result", headers, items, row)


def speedup_cell(standing: Standing, ranking: Ranking) -> Text:
    if 0 < standing.cases < len(ranking.cases):
        return [numbers.ratio(standing.speedup), f" on {standing.cases} of {len(ranking.cases)}"]
    return numbers.ratio(standing.speedup)


def winner_cell(board: Leaderboard, variants: list[str]) -> Text:
    """`variants` are all that were entered."""
    unbeaten = board.unbeaten
    if len(unbeaten) < 2:
        return Name(unbeaten[0]) if unbeaten else "none"
    others = [Name(name) for name in variants if name not in unbeaten]
    if len(unbeaten) <= max(_MOST_NAMED, len(others)):
        return [f"{board.placing}: ", *joined(map(Name, unbeaten))]
    return [f"{board.placing}: all but ", *joined(others)] if others else f"{board.placing}: all"


def _standings(report: RankingReport) -> Table[Standing]:
    ranking = report.ranking

    def row(standing: Standing) -> list[Text]:
        worst = standing.worst_case
        return [
            Name(standing.variant),
            speedup_cell(standing, ranking),
            *(numbers.integer(standing.case_placings.count(placing)) for placing in TALLIED.values()),
            numbers.factor(standing.regret),
            "-" if worst is None else [numbers.factor(standing.regrets[worst]), " ", Name(worst)],
        ]

    headers = columns(name=Name(ranking.axis), speedup=["geomean over ", Name(ranking.baseline)])
    return Table(
        "ranking", "Ranking", headers | columns(*TALLIED, "regret", "worst_regret"), ranking.standings, row
    )


def _winners(report: RankingReport) -> Table[CaseRanking]:
    def row(case: CaseRanking) -> list[Text]:
        board = case.board
        if board.fastest is None:
            return [Name(case.case), "none", "-", "-", "-", "-"]
        # The rival whose interval decided the case.
        rival = next(iter(board.placed(board.placing) or board.behind), None)
        return [
            Name(case.case),
            winner_cell(board, list(case.results)),
            numbers.amount(case.results[board.fastest].value, report.results.unit),
            numbers.ratio(case.speedups.get(board.fastest)),
            "-" if rival is None else [numbers.ratio(board.behind[rival]), " ", Name(rival)],
            _rate(report, case, board.fastest),
        ]

    headers = columns(
        "case",
        "winner",
        value="time" if report.is_time else "value",
        speedup=["over ", Name(report.ranking.baseline)],
        lead="over its rival",
        rate="on the device",
    )
    return Table("winners", "Winner of each case", headers, report.ranking.cases, row)


def _speedups(ranking: Ranking) -> Table[CaseRanking]:
    def cell(case: CaseRanking, variant: str) -> Text:
        if variant not in case.results:
            return "-"
        placing = case.placing_of(variant)
        if variant not in case.samples:
            return placing
        ratio = numbers.ratio(case.speedups.get(variant))
        if first := case.results[variant].same_as:
            return [ratio, ", same as ", Name(first)]
        return [ratio, " ", Emphasis(placing)] if placing is Placing.WIN else ratio

    variants = [name for name in ranking.order if name != ranking.baseline]
    headers = columns("case") | {f"{ranking.axis}={name}": Name(name) for name in variants}
    return Table(
        "speedups",
        "Speed-up over the baseline",
        headers,
        ranking.cases,
        lambda case: [Name(case.case), *(cell(case, name) for name in variants)],
    )


def _readings(report: RankingReport) -> Table[list[Text]]:
    """What was recorded beside the times. A variant has a mean only if every case has a value."""
    ranking, values = report.ranking, dict[tuple[str, str, str], dict[str, list[float]]]()
    for entry in report.candidates.entries:
        for each in report.readings(entry.variant, entry.measurement):
            if each.value is not None and math.isfinite(each.value):
                # An asv suite names a reading by its unit. Other sources name it after the time's name.
                own = each.benchmark.removeprefix(f"{each.facts.beside} ").strip("()")
                key = (
                    each.benchmark,
                    own if each.facts.own_name else each.unit,
                    each.unit if each.facts.own_name else "",
                )
                values.setdefault(key, {}).setdefault(entry.variant, []).append(each.value)

    def mean(own: list[float], unit: str) -> str:
        if len(own) < len(ranking.cases):
            return "-"
        return Figure(numbers.quantity(value := statistics.fmean(own), unit), {"": value})

    rows: list[list[Text]] = [
        [Name(label), *(mean(by_variant.get(name, []), unit) for name in ranking.order)]
        for (_, label, unit), by_variant in sorted(values.items())
        if any(len(own) == len(ranking.cases) for own in by_variant.values())
    ]
    headers = columns("reading") | {f"{ranking.axis}={name}": Name(name) for name in ranking.order}
    return Table("readings", "Beside the times, as a mean over the cases", headers, rows, list)


def _rate(report: RankingReport, case: CaseRanking, variant: str) -> Text:
    result, run = case.results[variant], report.candidates.source_of(variant).run
    device_time = report.device_time(variant, result)
    return numbers.rate(
        device_time, is_in_cache=bool(device_time and fits_cache(device_time, run.cache_bytes))
    )
