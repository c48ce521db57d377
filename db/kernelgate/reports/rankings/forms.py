"""The whole report of some rankings, as blocks and as JSON."""

from collections.abc import Iterator, Sequence
from typing import Any

from kernelgate.analysis.models import ModelTime
from kernelgate.analysis.ranking import ERROR_RATE, CaseRanking, Placing, Standing
from kernelgate.reports.document import Block, Name, PageOnly, Paragraph, Text
from kernelgate.reports.json_forms import ratio_json, run_json
from kernelgate.reports.measurements import absences
from kernelgate.reports.models import model_blocks, model_json
from kernelgate.reports.rankings import sentences
from kernelgate.reports.rankings.report import RankingReport
from kernelgate.reports.rankings.tables import TALLIED, ranking_tables, results_table


def ranking_blocks(reports: Sequence[RankingReport], models: Sequence[ModelTime]) -> Iterator[Block]:
    named: list[Text] = []
    for report in reports:
        if (origins := sentences.origins(report)) != named:
            yield from map(Paragraph, named := origins)
        yield Paragraph([Name(report.results.benchmark), ": ", *sentences.headline(report)])
        yield from map(Paragraph, sentences.notes(report))
        if fuller := report.results.fuller_run:
            yield Paragraph(
                ["An earlier run measured more of it: see ", Name(f"--run {fuller.uid[:8]}"), "."]
            )
        yield from detail_blocks(report)
        yield PageOnly([results_table(report, with_rounds=True)])
    yield from model_blocks(models)
    if reports:
        yield Paragraph(sentences.HOW_TO_READ)


def detail_blocks(report: RankingReport) -> Iterator[Block]:
    yield from ranking_tables(report)
    yield from map(Paragraph, absence_notes(report))


def absence_notes(report: RankingReport) -> list[Text]:
    """A device time or a reading is often skipped by design, so only its failure is told."""
    beside = (
        each for source in report.candidates.sources for each in (*source.device_times, *source.readings)
    )
    own = (entry.measurement for entry in report.candidates.entries)
    return absences([*own, *(each for each in beside if each.status == "failed")])


def rankings_json(reports: Sequence[RankingReport], models: Sequence[ModelTime]) -> dict[str, Any]:
    return {"benchmarks": list(map(ranking_json, reports)), "models": list(map(model_json, models))}


def ranking_json(report: RankingReport) -> dict[str, Any]:
    ranking, candidates = report.ranking, report.candidates
    return {
        "benchmark": report.results.benchmark,
        "unit": report.results.unit,
        "run": run_json(report.results.run),
        "runs": [run_json(each.run) for each in candidates.sources],
        "axis": ranking.axis,
        "axes": ranking.axes,
        "baseline": ranking.baseline,
        "paired": candidates.is_paired,
        "confidence": 1 - ERROR_RATE,
        "answer": "".join(sentences.headline(report)),
        "notes": ["".join(note) for note in sentences.notes(report)],
        "outcome": ranking.board.placing,
        "leaders": ranking.board.unbeaten,
        "ranking": [_standing_json(report, standing) for standing in ranking.standings],
        "cases": [_case_json(report, case) for case in ranking.cases],
    }


def _standing_json(report: RankingReport, standing: Standing) -> dict[str, Any]:
    return {
        "name": standing.variant,
        "params": report.params_of(standing.variant),
        "outcome": standing.placing,
        "speedup": ratio_json(standing.speedup),
        "behind": ratio_json(report.ranking.board.behind.get(standing.variant)),
        "cases": standing.cases,
        **{key: standing.case_placings.count(placing) for key, placing in TALLIED.items()},
        "regret": standing.regret,
        "worst_regret": max(standing.regrets.values(), default=None),
        "worst_case": standing.worst_case,
    }


def _case_json(report: RankingReport, case: CaseRanking) -> dict[str, Any]:
    use, board = next(iter(case.results.values())).facts.use, case.board
    runner_up = next(iter(board.placed(Placing.LOSS)), None)
    results = [
        {
            "name": name,
            "plugin": result.facts.plugin,
            "status": result.status,
            "outcome": case.placing_of(name),
            "reason": result.reason,
            "same_as": result.same_as,
            "value": result.value,
            "device_value": (device_time := report.device_time(name, result)) and device_time.value,
            "readings": {each.benchmark: each.value for each in report.readings(name, result)},
            "speedup": ratio_json(case.speedups.get(name)),
            "behind": ratio_json(board.behind.get(name)),
        }
        for name, result in case.results.items()
    ]
    return {
        "case": case.case,
        "model": use and use.model,
        "count": use and use.times,
        "outcome": board.placing,
        "winners": board.unbeaten,
        "runner_up": runner_up,
        "lead": None if runner_up is None else ratio_json(board.behind[runner_up]),
        "results": results,
    }
