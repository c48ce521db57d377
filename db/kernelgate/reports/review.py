"""A ranking as Markdown, to paste into a review."""

from collections.abc import Sequence

from kernelgate.analysis import phrases
from kernelgate.analysis.ranking import CaseRanking, Ranking, Standing
from kernelgate.analysis.ratios import CONFIDENCE
from kernelgate.reports.document import Block, Name, Paragraph, Table, Text, code_span, markdown
from kernelgate.store.selection import BenchmarkResults, describe_origin

_MOST_ROWS = 200


def ranking_markdown(sources: Sequence[BenchmarkResults], ranking: Ranking) -> str:
    results, variants = sources[0], [standing.variant for standing in ranking.standings]
    headline = phrases.headline(ranking, results.unit, lambda name: code_span(phrases.one_line(name)))
    cases: list[list[Text]] = [
        [Name(case.case), *(_cell(case, name) for name in variants)] for case in ranking.cases
    ]
    headers = [
        Name(ranking.axis),
        ["geomean over ", Name(ranking.baseline)],
        *phrases.standing_headers(ranking)[2:],
    ]
    origins = [part for each in sources for part in (" ", Name(describe_origin(each.run)), ".")]
    blocks: list[Block] = [
        Paragraph([Name(results.benchmark), f": {headline}"]),
        Table("Ranking", headers, [_standing_row(each, ranking) for each in ranking.standings], _MOST_ROWS),
        Table("Speed-up by case", ["case", *map(Name, variants)], cases, _MOST_ROWS),
        Paragraph([f"Above 1x is better. Brackets hold {CONFIDENCE:.0%} intervals.", *origins]),
    ]
    return markdown(blocks)


def _standing_row(standing: Standing, ranking: Ranking) -> list[Text]:
    worst: Text = "-"
    if standing.worst_regret:
        worst = [f"{phrases.number(standing.worst_regret)}x ", Name(standing.worst_case)]
    return [Name(standing.variant), *phrases.standing_row(standing, ranking)[1:-1], worst]


def _cell(case: CaseRanking, variant: str) -> str:
    if variant not in case.results:
        return "-"
    outcome, ratio = case.outcome(variant), phrases.ratio(case.speedups.get(variant))
    return {"win": f"**{ratio}** win", "tie": f"{ratio} tie", "loss": ratio, "alone": ratio}.get(
        outcome, outcome
    )
