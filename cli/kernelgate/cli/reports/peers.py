"""The report of `peers`."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from kernelgate.analysis import phrases
from kernelgate.analysis.limits import Limit, LimitResult, check_limit
from kernelgate.analysis.peers import Ceilings, Target, TargetResult, judge
from kernelgate.analysis.ratios import CONFIDENCE
from kernelgate.cli.reports.printing import print_absences, print_blocks
from kernelgate.cli.terminal import print_table, say, write_json
from kernelgate.reports.gaps import gap_blocks, gaps_json, gaps_of
from kernelgate.reports.json_forms import ratio_json, run_json
from kernelgate.reports.models import model_blocks, model_json, shown_models
from kernelgate.reports.peers import Line, describe_ceilings, hold_against_peers, lines_of, table_of
from kernelgate.store.records import Measurement, Run
from kernelgate.store.selection import describe_origin


def report_peers(
    run: Run,
    measurements: Sequence[Measurement],
    targets: Sequence[Target],
    limits: Sequence[Limit],
    json_file: Path | None,
) -> None:
    held = hold_against_peers(run, measurements)
    suites, ceilings = held.suites, held.ceilings
    lines = {suite: list(lines_of(results)) for suite, results in suites.items()}
    gaps = gaps_of(held)
    judged = [
        judge(target, table_of(suites[target.suite], target.clock), ceilings)
        for target in targets
        if target.suite in suites
    ]
    checked = [
        result
        for limit in limits
        if limit.suite in suites
        for result in check_limit(limit, suites[limit.suite].readings)
    ]
    models = shown_models(measurements, measurements)
    report = {
        "run": run_json(run),
        "ceilings": {"bytes_per_second": ceilings.bandwidth, "flops_per_second": ceilings.compute},
        "cases": [_line_json(suite, line, ceilings) for suite in lines for line in lines[suite]],
        "best_peers": gaps_json(gaps),
        "models": list(map(model_json, models)),
        "targets": [
            {**asdict(each.target), "measured": ratio_json(each.measured), "verdict": each.verdict}
            for each in judged
        ],
        "limits": [
            {
                **asdict(each.limit),
                "case": each.case,
                "value": each.value,
                "peer_value": each.peer_value,
                "verdict": each.verdict,
            }
            for each in checked
        ],
    }
    write_json(json_file, report)  # First, so that a closed terminal does not lose it.

    say()
    say(describe_origin(run))
    say(f"Ceilings: {describe_ceilings(ceilings)}.")
    say()
    print_absences(each for each in measurements if each.status == "failed")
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
    print_blocks(list(gap_blocks(gaps)))
    if judged:
        print_table(("target", "against", "clock", "goal", "measured", "verdict"), map(_target_row, judged))
    say(f"Above 1x, ours is faster. Brackets hold {CONFIDENCE:.0%} intervals.")
    if checked:
        say()
        print_table(("case", "reading", "ours", "limit", "verdict"), map(_limit_row, checked), keys=2)
    if models:
        say()
        print_blocks(list(model_blocks(models)))


def _rows(line: Line, ceilings: Ceilings, cache: int) -> Iterator[list[str]]:
    share = line.device and ceilings.share(line.device)
    time = phrases.quantity(line.host.value) if line.host.value else line.host.status
    before = [line.case, line.variant, time]
    after = [phrases.rate(line.device, cache), f"{phrases.share(share[0])} {share[1]}" if share else "-"]
    for peer in line.host_ratios or [""]:
        ratios = [
            f"{phrases.ratio(line.host_ratios.get(peer))} {peer}",
            phrases.ratio(line.device_ratios.get(peer)),
        ]
        yield [*before, *ratios, *after]
        before, after = [""] * len(before), [""] * len(after)


def _target_row(result: TargetResult) -> list[str]:
    target = result.target
    summary = "worst" if target.each_case else "geomean"
    scope = target.cases[0] if len(target.cases) == 1 else f"{summary} of {len(target.cases)}"
    against = target.peers[0] if len(target.peers) == 1 else f"best of {', '.join(target.peers)}"
    name = f"{target.suite} {target.variant}, {scope}"
    return [name, against, target.clock, f"{target.goal:g}x", phrases.ratio(result.measured), result.verdict]


def _limit_row(result: LimitResult) -> list[str]:
    limit = result.limit
    ours, theirs = ("-" if value is None else f"{value:.4g}" for value in (result.value, result.peer_value))
    bound = f"within {limit.most:g} of {limit.peer}'s {theirs}" if limit.peer else f"at most {limit.most:g}"
    return [f"{limit.suite} {result.case}", result.unit, ours, bound, result.verdict]


def _line_json(suite: str, line: Line, ceilings: Ceilings) -> dict[str, Any]:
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
