"""The report of `run` and `variants`."""

from collections.abc import Sequence
from typing import Any

from kernelgate.analysis import phrases
from kernelgate.analysis.models import ModelTime
from kernelgate.analysis.ranking import CaseRanking, Ranking, Standing
from kernelgate.analysis.ratios import CONFIDENCE
from kernelgate.cli.reports.delivery import ReportFiles
from kernelgate.cli.reports.printing import print_absences, print_blocks
from kernelgate.cli.terminal import print_table, say, write_json, write_text
from kernelgate.reports import readings
from kernelgate.reports.document import plain
from kernelgate.reports.json_forms import ratio_json, run_json
from kernelgate.reports.models import model_blocks, model_json
from kernelgate.reports.review import Ranked, plugin_origins, review_markdown
from kernelgate.reports.verdicts import steadiness_notes
from kernelgate.store.selection import BenchmarkResults, describe_origin


def report_rankings(ranked: Sequence[Ranked], models: Sequence[ModelTime], files: ReportFiles) -> None:
    """The files come first, so that a closed terminal does not lose them."""
    benchmarks = [_benchmark_json(sources[0], ranking) for sources, ranking in ranked]
    write_json(files.json, {"benchmarks": benchmarks, "models": list(map(model_json, models))})
    if files.markdown:
        write_text(files.markdown, review_markdown(ranked, models))
    shown_runs = None
    for sources, ranking in ranked:
        results = sources[0]
        if (runs := [each.run for each in sources]) != shown_runs:
            shown_runs = runs
            say()
            for run in runs:
                say(describe_origin(run))
            say()
        say(f"{results.benchmark}: {phrases.headline(ranking, results.unit)}")
        for sentence in phrases.readings((each.unit, each.value) for each in results.readings):
            say(sentence)
        for origin in plugin_origins(ranking):
            say(plain(origin))
        for note in steadiness_notes(results.measurements):
            say(plain(note))
        if results.fuller_run:
            say(f"An earlier run measured more of it: see --run {results.fuller_run.uid[:8]}.")
        say()
        print_table(
            ("case", "winner", "time", f"over {ranking.baseline}", "over the next", "on the device"),
            (_case_row(results, case) for case in ranking.cases),
        )
        print_table(
            phrases.standing_headers(ranking),
            (phrases.standing_row(each, ranking) for each in ranking.standings),
        )
        if means := readings.mean_readings(results.readings, ranking):
            print_table((readings.TITLE, *means[0].means), (each.row for each in means))
        print_absences(
            [
                *results.measurements,
                *(each for each in (*results.device_times, *results.readings) if each.status == "failed"),
            ]
        )
    print_blocks(list(model_blocks(models)))
    if ranked:
        say(f"Brackets hold {CONFIDENCE:.0%} intervals. Variants that cannot be told apart tie.")


def _case_row(results: BenchmarkResults, case: CaseRanking) -> list[str]:
    if not case.winners:
        return [case.case, "none", "-", "-", "-", "-"]
    fastest = case.results[case.winners[0]]
    return [
        case.case,
        phrases.winners(case),
        phrases.quantity(fastest.value or 0, results.unit),
        phrases.ratio(case.speedups.get(case.winners[0])),
        f"{phrases.ratio(case.lead)} {case.runner_up}" if case.lead else "-",
        phrases.rate(results.device_time(fastest.params), results.run.cache_bytes),
    ]


def _benchmark_json(results: BenchmarkResults, ranking: Ranking) -> dict[str, Any]:
    return {
        "benchmark": results.benchmark,
        "unit": results.unit,
        "run": run_json(results.run),
        "axis": ranking.axis,
        "baseline": ranking.baseline,
        "leaders": ranking.leaders,
        "ranking": [_standing_json(standing) for standing in ranking.standings],
        "cases": [_case_json(results, case) for case in ranking.cases],
    }


def _standing_json(standing: Standing) -> dict[str, Any]:
    return {
        "name": standing.variant,
        "speedup": ratio_json(standing.speedup),
        "cases": standing.cases,
        "wins": standing.wins,
        "ties": standing.ties,
        "losses": standing.losses,
        "regret": standing.regret,
        "worst_regret": standing.worst_regret,
        "worst_case": standing.worst_case,
    }


def _case_json(results: BenchmarkResults, case: CaseRanking) -> dict[str, Any]:
    use = next(iter(case.results.values())).facts.get("use", {})
    entries = [
        {
            "name": name,
            "plugin": result.facts.get("plugin"),
            "status": result.status,
            "reason": result.reason,
            "value": result.value,
            "device_value": (device_time := results.device_time(result.params)) and device_time.value,
            "readings": {
                each.benchmark: each.value for each in results.readings if each.params == result.params
            },
            "speedup": ratio_json(case.speedups.get(name)),
        }
        for name, result in case.results.items()
    ]
    return {
        "case": case.case,
        "model": use.get("model"),
        "count": use.get("count"),
        "winners": case.winners,
        "runner_up": case.runner_up,
        "lead": ratio_json(case.lead),
        "results": entries,
    }
