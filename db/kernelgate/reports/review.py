"""Rankings as Markdown, to paste into a review."""

from collections.abc import Sequence

from kernelgate.analysis import phrases
from kernelgate.analysis.models import ModelTime
from kernelgate.analysis.ranking import CaseRanking, Ranking, Standing
from kernelgate.analysis.ratios import CONFIDENCE
from kernelgate.reports.document import Block, Name, Paragraph, Table, Text, code_span, markdown, name_list
from kernelgate.reports.models import model_blocks
from kernelgate.reports.verdicts import steadiness_notes
from kernelgate.store.selection import BenchmarkResults, describe_origin

_MOST_ROWS = 200


Ranked = tuple[Sequence[BenchmarkResults], Ranking]
"""A ranking has one source, unless it is of places."""


def review_markdown(ranked: Sequence[Ranked], models: Sequence[ModelTime]) -> str:
    runs = {each.run.uid: each.run for sources, _ in ranked for each in sources}
    origins = [part for run in runs.values() for part in (" ", Name(describe_origin(run)), ".")]
    return markdown(
        [
            *(block for each in ranked for block in _ranking_blocks(*each)),
            *model_blocks(models),
            Paragraph([f"Above 1x is better. Brackets hold {CONFIDENCE:.0%} intervals.", *origins]),
        ]
    )


def plugin_origins(ranking: Ranking) -> list[Text]:
    """A sentence for each plug-in that has variants here."""
    added: dict[str, dict[str, None]] = {}
    for each in (each for case in ranking.cases for each in case.results.values() if "plugin" in each.facts):
        added.setdefault(each.facts["plugin"], {})[each.params["variant"]] = None
    return [["From ", Name(origin), ": ", *name_list(names), "."] for origin, names in added.items()]


def _ranking_blocks(sources: Sequence[BenchmarkResults], ranking: Ranking) -> list[Block]:
    results, variants = sources[0], [standing.variant for standing in ranking.standings]
    headline = phrases.headline(ranking, results.unit, lambda name: code_span(phrases.one_line(name)))
    cases: list[list[Text]] = [
        [Name(case.case), *(_cell(case, name) for name in variants)] for case in ranking.cases
    ]
    failures = [
        [Name(name), Name(case.case), Name(result.reason or "")]
        for case in ranking.cases
        for name, result in case.results.items()
        if result.status == "failed"
    ]
    headers = [
        Name(ranking.axis),
        ["geomean over ", Name(ranking.baseline)],
        *phrases.standing_headers(ranking)[2:],
    ]
    return [
        Paragraph([Name(results.benchmark), f": {headline}"]),
        *map(Paragraph, (*plugin_origins(ranking), *steadiness_notes(results.measurements))),
        Table("Ranking", headers, [_standing_row(each, ranking) for each in ranking.standings], _MOST_ROWS),
        Table("Speed-up by case", ["case", *map(Name, variants)], cases, _MOST_ROWS),
        *(
            [Table("Failures", [Name(ranking.axis), "case", "reason"], failures, _MOST_ROWS)]
            if failures
            else []
        ),
    ]


def _standing_row(standing: Standing, ranking: Ranking) -> list[Text]:
    worst: Text = "-"
    if standing.worst_regret:
        worst = [f"{phrases.number(standing.worst_regret)}x ", Name(standing.worst_case)]
    return [Name(standing.variant), *phrases.standing_row(standing, ranking)[1:-1], worst]


def _cell(case: CaseRanking, variant: str) -> str:
    if variant not in case.results:
        return "-"
    outcome, ratio = case.outcome(variant), phrases.ratio(case.speedups.get(variant))
    worded = {"win": f"**{ratio}** win", "tie": f"{ratio} tie", "loss": ratio, "alone": ratio}
    return worded.get(outcome, outcome)
