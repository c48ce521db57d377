"""How much is left?"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from kernelgate.analysis import phrases
from kernelgate.analysis.peers import Ceilings, dtype_of
from kernelgate.analysis.phrases import count
from kernelgate.analysis.ranking import Result
from kernelgate.analysis.ratios import CONFIDENCE, Ratio, geomean
from kernelgate.dashboard import text
from kernelgate.dashboard.charts import figures
from kernelgate.dashboard.charts.forest import Dot, forest
from kernelgate.dashboard.charts.roofline import Point, roofline
from kernelgate.dashboard.controls import View
from kernelgate.dashboard.data import Project
from kernelgate.dashboard.tables import Record, ratio_fields, some_of, table
from kernelgate.dashboard.text import Words
from kernelgate.dashboard.views import common
from kernelgate.reports.peers import (
    Line,
    describe_ceilings,
    hold_against_peers,
    lines_of,
    named_rates,
    table_of,
)
from kernelgate.store.records import Run
from kernelgate.store.selection import BenchmarkResults, describe_device, describe_origin

_TABS = {"roofline": "Roofline", "share": "Share of the ceiling", "peers": "Beside the peers"}
_DRAWN_CASES = 40
_CACHE = "Hollow marks fit in the last-level cache, so they may pass the ceiling of memory."


@dataclass(frozen=True)
class _Case:
    suite: str
    line: Line
    on_device: Mapping[str, Result]
    """Ours and the peers', by the device's clock."""
    share: tuple[float, str] | None
    is_in_cache: bool

    @property
    def name(self) -> str:
        return f"{self.suite} {self.line.case}"

    @property
    def has_ceiling(self) -> bool:
        """That of memory is none for a case that fits in the cache."""
        return not (self.is_in_cache and self.share and self.share[1] == "copy")

    @property
    def best_peer(self) -> tuple[str, Ratio] | None:
        return min(self.line.host_ratios.items(), key=lambda each: each[1].ratio, default=None)


def show(view: View, project: Project) -> None:
    if (run := _choose_run(view, project)) is None:
        return
    held = hold_against_peers(run, project.ledger.read(run))
    suite = view.choice("Suite", "suite", {common.ALL: "all"} | {name: name for name in held.suites})
    cases = [
        case
        for name, results in held.suites.items()
        if suite in (common.ALL, name)
        for case in _cases(name, results, held.ceilings)
    ]
    if not cases:
        text.answer("No case has ended in this run.")
        return
    variant = view.choice(
        "Variant", "variant", list(dict.fromkeys(case.line.variant for case in cases)), "auto"
    )
    cases = [case for case in cases if case.line.variant == variant]
    answer, grounds = _answer(variant, cases)
    text.answer(answer)
    text.say(grounds)
    text.aside(f"{describe_origin(run)}. Ceilings: {describe_ceilings(held.ceilings)}.")
    names = dict.fromkeys(name for case in cases for name in (*case.on_device, *case.line.host_ratios))
    colours = project.palette.of("variant", names)
    tab = view.tabs("view", _TABS)
    if tab == "roofline":
        _roofline(cases, colours, held.ceilings)
    else:
        drawn = some_of(view, "chart-from", cases, _DRAWN_CASES, "Cases drawn", inline=False)
        if tab == "share":
            _shares(drawn, colours, held.ceilings)
        else:
            _peers(drawn, colours)
    _table(view, run, cases)


def _choose_run(view: View, project: Project) -> Run | None:
    runs = {run.uid: run for run in project.ledger.runs if run.kind == "peers"}
    if not runs:
        text.answer(f"{project.name} has no measured ceilings or peers.")
        text.say(
            "A roofline needs the device's ceilings, and each case's bytes and FLOPs, which asv's "
            "results do not hold. For kernelgate's own suites, this measures them:"
        )
        text.command(project.source.command("peers", "--quick"))
        return None
    devices = {f"{describe_device(run)}, {run.machine.name}": None for run in runs.values()}
    device = view.choice("Device", "device", list(devices))
    own = {uid: run for uid, run in runs.items() if f"{describe_device(run)}, {run.machine.name}" == device}
    labels = {"latest": "the latest"} | {
        uid: f"{run.tier}, {common.run_label(run)}" for uid, run in own.items()
    }
    return own.get(view.choice("Run", "run", labels)) or next(iter(own.values()))


def _cases(suite: str, results: BenchmarkResults, ceilings: Ceilings) -> Iterator[_Case]:
    by_device = table_of(results, "device")
    for line in lines_of(results):
        on_device = {
            name: each
            for name, each in by_device.get(line.case, {}).items()
            if each.value and "bytes" in each.facts and (name == line.variant or each.facts.get("peer"))
        }
        share = ceilings.share(on_device[line.variant]) if line.variant in on_device else None
        is_in_cache = phrases.fits_cache(line.host, results.run.cache_bytes)
        yield _Case(suite, line, on_device, share, is_in_cache)


def _answer(variant: str, cases: Sequence[_Case]) -> tuple[str, str]:
    """The answer, and what it rests on."""
    shares = {case.name: case.share[0] for case in cases if case.share and case.has_ceiling}
    peers = [best[1].ratio for case in cases if (best := case.best_peer)]
    said, grounds = [], []
    if shares:
        lowest = min(shares, key=shares.__getitem__)
        said.append(f"reaches {phrases.share(geomean(list(shares.values())))} of the device's ceiling")
        grounds.append(
            f"The share is a geomean over {count(len(shares), 'case')}"
            + ", leaving out those that stream from the cache" * any(not each.has_ceiling for each in cases)
            + f". The most is left on {lowest}, at {phrases.share(shares[lowest])}."
        )
    if peers:
        said.append(f"runs at {phrases.number(geomean(peers))}x the speed of the best peer")
        grounds.append(f"The speed is a geomean over {count(len(peers), 'case')}.")
    if not said:
        return f"{variant} has no time that a ceiling or a peer can be held against.", ""
    return f"{variant} {', and '.join(said)}.", " ".join(grounds)


def _describe(case: _Case, name: str, ceilings: Ceilings) -> str:
    share = ceilings.share(case.on_device[name])
    rate = phrases.rate(case.on_device[name], 0)
    return figures.hover(
        f"{name} on {case.name}", rate + " (in cache)" * case.is_in_cache, _share_words(share)
    )


def _share_words(share: tuple[float, str] | None) -> str:
    return f"{phrases.share(share[0])} of {share[1]}" if share else "-"


def _roofline(cases: Sequence[_Case], colours: Mapping[str, str], ceilings: Ceilings) -> None:
    if not (ceilings.bandwidth and ceilings.compute):
        text.say("This run ended before it had measured both ceilings.")
        return
    points = [
        Point(
            case.suite,
            name,
            flops / each.facts["bytes"],
            flops / each.value,
            case.is_in_cache,
            name == case.line.variant,
            _describe(case, name, ceilings),
        )
        for case in cases
        for name, each in case.on_device.items()
        if (flops := each.facts["flops"]) and each.facts["bytes"] and each.value
    ]
    rates = named_rates(ceilings)
    binding = {ceilings.compute_for(dtype_of(case.line.host)) for case in cases}
    roofs = {name: rate for name, rate in rates.items() if rate in binding} or rates
    figures.draw(roofline(points, colours, ceilings.bandwidth, roofs))
    text.aside(
        f"The gap up to the line for its dtype is what is left. {_CACHE} "
        "Only peers with a device clock are drawn."
    )


def _shares(cases: Sequence[_Case], colours: Mapping[str, str], ceilings: Ceilings) -> None:
    dots = [
        Dot(
            row,
            name,
            Ratio(share[0], 0, 0),
            _describe(case, name, ceilings),
            "circle-open" if case.is_in_cache else "circle",
        )
        for row, case in enumerate(cases)
        for name, each in case.on_device.items()
        if (share := ceilings.share(each)) and share[0]
    ]
    names = [case.name for case in cases]
    figures.draw(
        forest(names, dots, colours, "share of the ceiling, by the device's clock", worded=phrases.percent)
    )
    text.aside(f"The line is the ceiling. {_CACHE}")


def _peers(cases: Sequence[_Case], colours: Mapping[str, str]) -> None:
    dots = [
        Dot(row, peer, ratio, figures.hover(f"{peer} on {case.name}", phrases.ratio(ratio)))
        for row, case in enumerate(cases)
        for peer, ratio in case.line.host_ratios.items()
    ]
    figures.draw(forest([case.name for case in cases], dots, colours, "the peer's time over ours"))
    text.aside(f"Right of the line, ours is faster. Whiskers are {CONFIDENCE:.0%} intervals.")


def _table(view: View, run: Run, cases: Sequence[_Case]) -> None:
    def row(case: _Case) -> list[Words]:
        host, best = case.line.host, case.best_peer
        return [
            case.name, phrases.quantity(host.value) if host.value else host.status,
            phrases.rate(case.line.device, run.cache_bytes),
            _share_words(case.share) if case.has_ceiling else "no ceiling in cache",
            best[0] if best else "-", phrases.ratio(best and best[1]),
        ]  # fmt: skip

    def records(case: _Case) -> Iterator[Record]:
        line = case.line
        own = {"suite": case.suite, "case": line.case, "variant": line.variant, "value": line.host.value}
        held = {
            "device_value": line.device and line.device.value,
            "share_of_ceiling": case.share and case.share[0],
        }
        for peer in line.host_ratios or [""]:
            yield {**own, **held, "peer": peer, **ratio_fields("peer_over_ours", line.host_ratios.get(peer))}

    ordered = sorted(cases, key=lambda case: (not case.has_ceiling, case.share or (2, "")))
    headers = ("case", "time", "on the device", "share of the ceiling", "best peer", "its time over ours")
    table(view, "cases", "Cases, with the most left first", ordered, headers, row, records)
