"""The report of `peers`."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from kernelgate.analysis import phrases
from kernelgate.analysis.peers import CEILINGS_SUITE, Ceilings, Target, TargetResult, find_ceilings, judge
from kernelgate.analysis.ranking import Result, by_case, timed
from kernelgate.analysis.ratios import CONFIDENCE, Ratio, geomean, paired_ratio
from kernelgate.cli.reports.printing import print_absences
from kernelgate.cli.terminal import print_table, say, write_json
from kernelgate.reports.json_forms import ratio_json, run_json
from kernelgate.store.records import Measurement, Run
from kernelgate.store.selection import BenchmarkResults, describe_origin, group_by_benchmark


@dataclass(frozen=True)
class _Line:
    """One of our variants on one case. Each ratio is a peer's time over ours."""

    case: str
    variant: str
    host: Result
    device: Result | None
    host_ratios: dict[str, Ratio]
    device_ratios: dict[str, Ratio]


def report_peers(
    run: Run, measurements: Sequence[Measurement], targets: Sequence[Target], json_file: Path | None
) -> None:
    suites = {results.benchmark.split(".")[0]: results for results in group_by_benchmark(run, measurements)}
    ceiling_results = suites.pop(CEILINGS_SUITE, None)
    ceilings = find_ceilings(ceiling_results.device_times if ceiling_results else ())
    limits = {
        name: geomean(rounds) if rounds else None
        for name, rounds in (
            ("bytes_per_second", ceilings.bytes_per_second),
            ("flops_per_second", ceilings.flops_per_second),
        )
    }
    say()
    say(describe_origin(run))
    copy, compute = (phrases.number(limit / 1e9) if limit else "unmeasured" for limit in limits.values())
    say(f"Ceilings: {copy} GB/s copying, {compute} GFLOP/s in float32 multiply-adds.")
    say()
    print_absences(each for each in measurements if each.status == "failed")
    lines = {suite: list(_lines(results)) for suite, results in suites.items()}
    for suite, results in suites.items():
        say(suite)
        print_table(
            (
                "case",
                "variant",
                "time",
                "peer's time over ours",
                "by device time",
                "on the device",
                "of ceiling",
            ),
            (row for line in lines[suite] for row in _rows(line, ceilings, run.cache_bytes)),
            keys=2,
        )
        print_absences(each for each in results.measurements if each.status == "skipped")
    judged = [
        judge(target, _table(suites[target.suite], target.clock), ceilings)
        for target in targets
        if target.suite in suites
    ]
    if judged:
        print_table(("target", "against", "clock", "goal", "measured", "verdict"), map(_target_row, judged))
    say(f"Above 1x, ours is faster. Brackets hold {CONFIDENCE:.0%} intervals.")
    report = {
        "run": run_json(run),
        "ceilings": limits,
        "cases": [_line_json(suite, line, ceilings) for suite in lines for line in lines[suite]],
        "targets": [
            {**asdict(each.target), "measured": ratio_json(each.measured), "verdict": each.verdict}
            for each in judged
        ],
    }
    write_json(json_file, report)


def _table(results: BenchmarkResults, clock: str) -> dict[str, dict[str, Result]]:
    return by_case(results.measurements if clock == "host" else results.device_times, "variant")


def _lines(results: BenchmarkResults) -> Iterator[_Line]:
    device_table = _table(results, "device")
    for case, row in _table(results, "host").items():
        device_row = device_table.get(case, {})
        for variant, result in row.items():
            if not result.facts.get("peer"):
                yield _Line(
                    case,
                    variant,
                    result,
                    device_row.get(variant),
                    _ratios(row, variant),
                    _ratios(device_row, variant),
                )


def _ratios(row: dict[str, Result], ours: str) -> dict[str, Ratio]:
    times = timed(row)
    return {
        name: paired_ratio(times[name], times[ours])
        for name in times
        if ours in times and row[name].facts.get("peer")
    }


def _rows(line: _Line, ceilings: Ceilings, cache: int) -> Iterator[list[str]]:
    share = line.device and ceilings.share(line.device)
    time = phrases.quantity(line.host.value) if line.host.value else line.host.status
    before = [line.case, line.variant, time]
    after = [phrases.rate(line.device, cache), f"{share[0]:.0%} {share[1]}" if share else "-"]
    for peer in line.host_ratios or [""]:
        ratios = [
            f"{phrases.ratio(line.host_ratios.get(peer))} {peer}",
            phrases.ratio(line.device_ratios.get(peer)),
        ]
        yield [*before, *ratios, *after]
        before, after = [""] * len(before), [""] * len(after)


def _target_row(result: TargetResult) -> list[str]:
    target = result.target
    scope = target.cases[0] if len(target.cases) == 1 else f"geomean of {len(target.cases)}"
    against = target.peers[0] if len(target.peers) == 1 else f"best of {', '.join(target.peers)}"
    name = f"{target.suite} {target.variant}, {scope}"
    return [name, against, target.clock, f"{target.goal:g}x", phrases.ratio(result.measured), result.verdict]


def _line_json(suite: str, line: _Line, ceilings: Ceilings) -> dict[str, Any]:
    share = line.device and ceilings.share(line.device)
    return {
        "suite": suite,
        "case": line.case,
        "variant": line.variant,
        "status": line.host.status,
        "value": line.host.value,
        "device_value": line.device and line.device.value,
        "share_of_ceiling": share and share[0],
        "peers": {
            peer: {"host": ratio_json(ratio), "device": ratio_json(line.device_ratios.get(peer))}
            for peer, ratio in line.host_ratios.items()
        },
    }
