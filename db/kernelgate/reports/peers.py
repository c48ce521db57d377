"""The report of a run of `peers`: our variants beside the peers, under the ceilings and against targets."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

from kernelgate.analysis.ceilings import CEILINGS_SUITE, TENSOR_DTYPE, Ceilings, Share, find_ceilings
from kernelgate.analysis.estimates import Finding
from kernelgate.analysis.models import DEFAULT, ModelTime
from kernelgate.analysis.naming import by_case
from kernelgate.analysis.peers import ERROR_RATE, PeerCase, against_best_peers, median_share, peer_cases
from kernelgate.analysis.targets import (
    Attainment,
    Limit,
    LimitResult,
    Target,
    TargetResult,
    check_limit,
    check_target,
)
from kernelgate.reports import numbers
from kernelgate.reports.document import Block, Name, Paragraph, Table, Text, columns, joined
from kernelgate.reports.json_forms import ratio_json, run_json
from kernelgate.reports.measurements import absences
from kernelgate.reports.models import model_blocks, model_json, shown_models
from kernelgate.store.records import Measurement, Run
from kernelgate.store.selection import describe_origin, group_by_benchmark
from kernelgate.wording import count

HOW_TO_READ = (
    f"Above 1x, ours is faster. Brackets hold {1 - ERROR_RATE:.0%} intervals. A replayed CUDA graph is never "
    "the best peer. A case that is in cache may pass the ceiling of copying."
)
_VERDICTS = {
    Attainment.MET: "met",
    Attainment.MISSED: "missed",
    Attainment.UNRESOLVED: "too close to call",
    Attainment.UNMEASURED: "not measured",
}
_WORST_ROWS = 10


@dataclass(frozen=True)
class PeerReport:
    """All that one run of `peers` shows."""

    run: Run
    ceilings: Ceilings
    cases: Sequence[PeerCase]
    targets: Sequence[TargetResult]
    limits: Sequence[LimitResult]
    models: Sequence[ModelTime]
    absent: Sequence[Measurement]

    @classmethod
    def of(
        cls,
        run: Run,
        measurements: Sequence[Measurement],
        targets: Sequence[Target] = (),
        limits: Sequence[Limit] = (),
    ) -> Self:
        suites = {each.measurements[0].suite: each for each in group_by_benchmark(run, measurements)}
        measured = suites.pop(CEILINGS_SUITE, None)
        ceilings = find_ceilings(measured.device_times if measured else ())

        def check(target: Target) -> TargetResult:
            own = suites[target.suite]
            return check_target(
                target, by_case(own.measurements if target.clock == "host" else own.device_times), ceilings
            )

        skipped = (each for own in suites.values() for each in own.measurements if each.status == "skipped")
        return cls(
            run=run,
            ceilings=ceilings,
            cases=[case for suite, own in suites.items() for case in peer_cases(suite, own, ceilings)],
            targets=[check(each) for each in targets if each.suite in suites],
            limits=[
                result
                for each in limits
                if each.suite in suites
                for result in check_limit(each, suites[each.suite].readings)
            ],
            models=shown_models(measurements, measurements, ERROR_RATE),
            absent=[*(each for each in measurements if each.status == "failed"), *skipped],
        )

    @property
    def summarised(self) -> list[PeerCase]:
        """The cases of the variant that the summary speaks of: `auto`, or else the first."""
        variants = [case.variant for case in self.cases]
        return [
            case for case in self.cases if case.variant == (DEFAULT if DEFAULT in variants else variants[0])
        ]


def headline(cases: Sequence[PeerCase]) -> list[str]:
    """The cases are of one variant."""
    if not cases:
        return ["No case has ended in this run."]
    said: list[Text] = []
    if ratio := against_best_peers(cases):
        scope = count(sum(case.best_peer is not None for case in cases), "case")
        said.append(
            [" runs at ", numbers.ratio(ratio), f" the speed of the best peer, in geomean over {scope}"]
        )
    if share := median_share(cases):
        said.append([" reaches ", numbers.share(share), " of the device's ceiling in the median case"])
    held = joined(said, ", and") or [" has no time that a ceiling or a peer can be held against"]
    return [Name(cases[0].variant), *held, "."]


def origin(report: PeerReport) -> Text:
    ceilings = report.ceilings
    copy = numbers.number(ceilings.bandwidth / 1e9) if ceilings.bandwidth else "unmeasured"
    rates = [
        f"{numbers.number(rate / 1e9)} GFLOP/s in {name}" for name, rate in named_rates(ceilings).items()
    ]
    said = ", ".join([f"{copy} GB/s copying", *(rates or ["unmeasured GFLOP/s"])])
    return ["From ", Name(describe_origin(report.run)), f". Ceilings: {said}."]


def named_rates(ceilings: Ceilings) -> dict[str, float]:
    return {
        "tensor cores" if dtype == TENSOR_DTYPE else dtype: rate for dtype, rate in ceilings.compute.items()
    }


def share_words(share: Share | None, *, is_in_cache: bool) -> Text:
    if share is None:
        return "-"
    return [numbers.share(share.fraction), f" of {share.ceiling}", ", in cache" if is_in_cache else ""]


def summary_tables(cases: Sequence[PeerCase]) -> list[Table[Any]]:
    """The cases are of one variant."""

    def suite_row(item: tuple[str, Sequence[PeerCase]]) -> list[Text]:
        return [item[0], numbers.integer(len(item[1])), numbers.ratio(against_best_peers(item[1]))]

    def case_row(case: PeerCase) -> list[Text]:
        best, share = case.best_peer, share_words(case.share, is_in_cache=case.is_in_cache)
        return [case.suite, Name(case.case), Name(best or "-"), numbers.ratio(case.host_ratio(best)), share]

    peered = _furthest_behind(cases)
    suites = _by_suite(peered)
    if len(suites) > 1:
        suites["all of them"] = peered
    behind = [
        case
        for case in peered
        if (ratio := case.host_ratio(case.best_peer)) and ratio.finding() is Finding.FASTER
    ]
    under = sorted((case for case in cases if case.share), key=lambda case: case.share or ())
    headers = columns("suite", "case", "best_peer", ratio="its time over ours", share="share of the ceiling")
    return [
        Table(
            "suites",
            "Against the best peer on each case",
            columns("suite", "cases", "geomean"),
            list(suites.items()),
            suite_row,
        ),
        Table("behind", "Furthest behind a peer", headers, behind, case_row, _WORST_ROWS),
        Table("under", "Furthest under the ceilings", headers, under, case_row, _WORST_ROWS),
    ]


def case_table(cases: Sequence[PeerCase]) -> Table[tuple[PeerCase, str | None]]:
    def row(item: tuple[PeerCase, str | None]) -> list[Text]:
        case, peer = item
        return [
            case.suite,
            Name(case.case),
            Name(case.variant),
            numbers.amount(case.host.value) if case.host.value else case.host.status,
            Name(peer or "-"),
            numbers.ratio(case.host_ratio(peer)),
            numbers.ratio(case.device_ratio(peer)),
            numbers.rate(case.device_times.get(case.variant)),
            share_words(case.share, is_in_cache=case.is_in_cache),
        ]

    headers = columns(
        "suite",
        "case",
        "variant",
        "time",
        "peer",
        ratio="its time over ours",
        device_ratio="by device time",
        rate="on the device",
        share="share of the ceiling",
    )
    items = [(case, peer) for case in cases for peer in list[str | None](case.host_pairs) or [None]]
    return Table("cases", "Every case and peer", headers, items, row, len(items))


def peer_blocks(report: PeerReport) -> Iterator[Block]:
    yield Paragraph(headline(report.summarised))
    yield Paragraph(origin(report))
    yield from summary_tables(report.summarised)
    yield Table(
        "targets",
        "Targets",
        columns("target", "against", "clock", "goal", "measured", "verdict"),
        report.targets,
        _target_row,
    )
    yield Table(
        "limits", "Limits", columns("case", "reading", "ours", "limit", "verdict"), report.limits, _limit_row
    )
    yield from model_blocks(report.models)
    yield case_table(report.cases)
    yield from map(Paragraph, absences(report.absent))
    yield Paragraph(HOW_TO_READ)


def peers_json(report: PeerReport) -> dict[str, Any]:
    peered = _furthest_behind(report.summarised)
    return {
        "run": run_json(report.run),
        "ceilings": {
            "bytes_per_second": report.ceilings.bandwidth,
            "flops_per_second": report.ceilings.compute,
        },
        "cases": list(map(_case_json, report.cases)),
        "best_peers": {
            "variant": peered[0].variant if peered else None,
            "geomean": ratio_json(against_best_peers(peered)),
            "suites": {
                suite: ratio_json(against_best_peers(own)) for suite, own in _by_suite(peered).items()
            },
            "cases": [
                {
                    "suite": each.suite,
                    "case": each.case,
                    "peer": each.best_peer,
                    "host": ratio_json(each.host_ratio(each.best_peer)),
                }
                for each in peered
            ],
        },
        "median_share": median_share(report.summarised),
        "models": list(map(model_json, report.models)),
        "targets": [
            {
                **asdict(each.target),
                "measured": ratio_json(each.measured),
                "verdict": _VERDICTS[each.attainment],
            }
            for each in report.targets
        ],
        "limits": [
            {
                **asdict(each.limit),
                "case": each.case,
                "value": each.value,
                "peer_value": each.peer_value,
                "verdict": _VERDICTS[each.attainment],
            }
            for each in report.limits
        ],
    }


def _furthest_behind(cases: Sequence[PeerCase]) -> list[PeerCase]:
    """Those that have a peer."""
    peered = [(ratio.ratio, case) for case in cases if (ratio := case.host_ratio(case.best_peer))]
    return [case for _, case in sorted(peered, key=lambda each: each[0])]


def _by_suite(cases: Sequence[PeerCase]) -> dict[str, list[PeerCase]]:
    return {
        suite: [case for case in cases if case.suite == suite]
        for suite in sorted({case.suite for case in cases})
    }


def _target_row(result: TargetResult) -> list[Text]:
    target = result.target
    summary = "worst" if target.each_case else "geomean"
    scope = target.cases[0] if len(target.cases) == 1 else f"{summary} of {len(target.cases)}"
    against = target.peers[0] if len(target.peers) == 1 else f"best of {', '.join(target.peers)}"
    return [
        f"{target.suite} {target.variant}, {scope}",
        against,
        target.clock,
        f"{target.goal:g}x",
        numbers.ratio(result.measured),
        _VERDICTS[result.attainment],
    ]


def _limit_row(result: LimitResult) -> list[Text]:
    limit = result.limit
    ours, theirs = ("-" if value is None else f"{value:.4g}" for value in (result.value, result.peer_value))
    bound = f"within {limit.most:g} of {limit.peer}'s {theirs}" if limit.peer else f"at most {limit.most:g}"
    return [f"{limit.suite} {result.case}", result.unit, ours, bound, _VERDICTS[result.attainment]]


def _case_json(case: PeerCase) -> dict[str, Any]:
    device_time = case.device_times.get(case.variant)
    return {
        "suite": case.suite,
        "case": case.case,
        "variant": case.variant,
        "status": case.host.status,
        "value": case.host.value,
        "device_value": device_time and device_time.value,
        "share_of_ceiling": case.share and case.share.fraction,
        "in_cache": case.is_in_cache,
        "peers": {
            peer: {"host": ratio_json(case.host_ratio(peer)), "device": ratio_json(case.device_ratio(peer))}
            for peer in case.host_pairs
        },
    }
