"""How far is each case from the device's ceilings, and from the peers?"""

from collections.abc import Mapping, Sequence

from kernelgate.analysis.axes import VARIANT
from kernelgate.analysis.ceilings import Ceilings
from kernelgate.analysis.estimates import Ratio
from kernelgate.analysis.models import DEFAULT
from kernelgate.analysis.peers import PeerCase
from kernelgate.dashboard import text
from kernelgate.dashboard.charts import figures
from kernelgate.dashboard.charts.forest import Dot, forest
from kernelgate.dashboard.charts.roofline import Point, roofline
from kernelgate.dashboard.controls import View
from kernelgate.dashboard.data import OpenProject
from kernelgate.dashboard.tables import show_tables, some_of
from kernelgate.dashboard.views import common
from kernelgate.reports import numbers, peers
from kernelgate.reports.document import plain
from kernelgate.store.records import Run, RunKind
from kernelgate.store.selection import describe_device

_TABS = {"roofline": "Roofline", "share": "Share of the ceiling", "peers": "Beside the peers"}
_DRAWN_CASES = 40
_CACHE = "Hollow marks are in cache."


def show(view: View, project: OpenProject) -> None:
    if (run := _choose_run(view, project)) is None:
        return
    report = peers.PeerReport.of(run, project.results.read(run))
    suite = view.choice(
        "Suite", "suite", {common.ALL: "all"} | {case.suite: case.suite for case in report.cases}
    )
    if not (cases := [case for case in report.cases if suite in (common.ALL, case.suite)]):
        text.answer(peers.headline(cases))
        return
    variant = view.choice("Variant", "variant", list(dict.fromkeys(case.variant for case in cases)), DEFAULT)
    cases = [case for case in cases if case.variant == variant]
    text.answer(peers.headline(cases))
    text.aside(peers.origin(report))
    names = dict.fromkeys(name for case in cases for name in (*case.device_times, *case.host_pairs))
    colours = project.palette.of(VARIANT, names)
    if (tab := view.tabs("view", _TABS)) == "roofline":
        _roofline(cases, colours, report.ceilings)
    else:
        drawn = some_of(view, "chart-from", cases, _DRAWN_CASES, "Cases drawn", inline=False)
        if tab == "share":
            _shares(drawn, colours, report.ceilings)
        else:
            _peers(drawn, colours)
    show_tables(view, [*peers.summary_tables(cases), peers.case_table(cases)])
    text.aside(peers.HOW_TO_READ)


def _choose_run(view: View, project: OpenProject) -> Run | None:
    by_device: dict[str, dict[str, Run]] = {}
    for run in project.results.runs:
        if run.kind is RunKind.PEERS:
            by_device.setdefault(f"{describe_device(run)}, {run.machine.name}", {})[run.uid] = run
    if not by_device:
        text.answer(f"{project.name} has no measured ceilings or peers.")
        text.say(
            "A roofline needs the device's ceilings, and each case's bytes and FLOPs, which asv's "
            "results do not hold. For kernelgate's own suites, this measures them:"
        )
        text.command(project.source.command("peers", "--quick"))
        return None
    own = by_device[view.choice("Device", "device", list(by_device))]
    labels = {"latest": "the latest"} | {
        uid: f"{run.tier}, {common.run_label(run)}" for uid, run in own.items()
    }
    return own.get(view.choice("Run", "run", labels)) or next(iter(own.values()))


def _label(case: PeerCase) -> str:
    return f"{case.suite} {case.case}"


def _describe(case: PeerCase, name: str, ceilings: Ceilings) -> str:
    device_time = case.device_times[name]
    share = peers.share_words(ceilings.share(device_time), is_in_cache=case.is_in_cache)
    return figures.hover(f"{name} on {_label(case)}", plain(numbers.rate(device_time)), plain(share))


def _roofline(cases: Sequence[PeerCase], colours: Mapping[str, str], ceilings: Ceilings) -> None:
    if not (ceilings.bandwidth and ceilings.compute):
        text.say("This run ended before it had measured both ceilings.")
        return
    points = [
        Point(
            case.suite,
            name,
            flops / each.facts.bytes,
            flops / each.value,
            case.is_in_cache,
            name == case.variant,
            _describe(case, name, ceilings),
        )
        for case in cases
        for name, each in case.device_times.items()
        if (flops := each.facts.flops) and each.facts.bytes and each.value
    ]
    rates = peers.named_rates(ceilings)
    binding = {ceilings.compute_for(case.host.facts.dtype) for case in cases}
    roofs = {name: rate for name, rate in rates.items() if rate in binding} or rates
    figures.draw(roofline(points, colours, ceilings.bandwidth, roofs))
    text.aside(
        f"A case could rise to the line for its dtype. {_CACHE} Only peers with a device clock are drawn."
    )


def _shares(cases: Sequence[PeerCase], colours: Mapping[str, str], ceilings: Ceilings) -> None:
    dots = [
        Dot(
            row,
            name,
            Ratio(share.fraction),
            _describe(case, name, ceilings),
            "circle-open" if case.is_in_cache else "circle",
        )
        for row, case in enumerate(cases)
        for name, each in case.device_times.items()
        if (share := ceilings.share(each))
    ]
    title = "share of the ceiling, by the device's clock"
    figures.draw(forest(list(map(_label, cases)), dots, colours, title, worded=numbers.percent))
    text.aside(f"The line is the ceiling. {_CACHE}")


def _peers(cases: Sequence[PeerCase], colours: Mapping[str, str]) -> None:
    dots = [
        Dot(row, peer, ratio, figures.hover(f"{peer} on {_label(case)}", numbers.ratio(ratio)))
        for row, case in enumerate(cases)
        for peer in case.host_pairs
        if (ratio := case.host_ratio(peer))
    ]
    figures.draw(forest(list(map(_label, cases)), dots, colours, "the peer's time over ours"))
    text.aside("Right of the line, ours is faster. The whiskers are intervals.")
