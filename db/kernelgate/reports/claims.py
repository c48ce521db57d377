"""Puts each upstream claim beside the stored results of a CPU and of a GPU."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kernelgate.analysis import phrases
from kernelgate.analysis.claims import HOLDS, TIE, Claim, measure, verdict_on
from kernelgate.analysis.ranking import by_case
from kernelgate.analysis.ratios import CONFIDENCE, MARGIN, Ratio
from kernelgate.analysis.upstream import CLAIMS, EXPERIMENTS, Experiment
from kernelgate.reports.document import Block, Heading, Name, Paragraph, Table
from kernelgate.reports.json_forms import ratio_json, run_json
from kernelgate.store.database import Database
from kernelgate.store.queries import read_measurements
from kernelgate.store.records import Run
from kernelgate.store.selection import (
    describe_origin,
    describe_run,
    is_on_device,
    join_shards,
    setting_id,
    standing_for,
)

KINDS = ("cpu", "gpu")
NOT_MEASURED = "not measured"


@dataclass(frozen=True)
class Finding:
    run: Run
    measured: Ratio
    verdict: str


Findings = Mapping[str, Mapping[str, Finding]]
"""By the kind of device, then by the claim's id."""


def find_claims(database: Database, runs: Sequence[Run]) -> Findings:
    """`runs` come newest first."""
    return {kind: _latest(database, [run for run in runs if is_on_device(run, kind)]) for kind in KINDS}


def _latest(database: Database, runs: Sequence[Run]) -> dict[str, Finding]:
    """Each claim from the first run that has all it needs, in the setting of the first that has any."""
    found: dict[str, Finding] = {}
    for shards in join_shards(runs):
        first = standing_for(shards)
        pending = [claim for claim in CLAIMS if claim.id not in found]
        if not pending or any(setting_id(each.run) != setting_id(first) for each in found.values()):
            continue
        names = sorted({claim.benchmark for claim in pending})
        results = [each for run in shards for each in read_measurements(database, run, names)]
        for claim in pending:
            table = by_case((each for each in results if each.benchmark == claim.benchmark), "variant")
            if measured := measure(claim, table):
                found[claim.id] = Finding(first, measured, verdict_on(claim, measured))
    return found


def claim_blocks(findings: Findings) -> Iterator[Block]:
    yield Heading("The upstream claims")
    yield Paragraph(
        [
            "Written by ",
            Name("kernelgate claims"),
            f". A gain is the other's time over the named variant's, with a {CONFIDENCE:.0%} interval. "
            "A reported gain holds when the whole interval reaches half of it (1.5x of 2x), and does not "
            "when all of it falls short. If it straddles that mark, the claim cannot be told from noise. "
            f"A gain of no stated size must pass {MARGIN}x, and a tie must lie "
            f"within {TIE - 1:.0%}. A claim does not carry over when it fails for a reason in our design.",
        ]
    )
    for kind, found in findings.items():
        runs = list({each.run.uid: each.run for each in found.values()}.values())
        origins = [*map(describe_origin, runs[:1]), *map(describe_run, runs[1:])]
        lacking = f" {phrases.count(len(CLAIMS) - len(found), 'claim')} not measured: "
        remedy = [lacking, Name(f"kernelgate run --device {kind}"), " measures them all."]
        said = [part for origin in origins for part in (" ", Name(origin), ".")]
        units = runs[0].device.details.get("compute_units") if runs and runs[0].device else None
        size = f", {phrases.count(units, 'compute unit')}" if isinstance(units, int) else ""
        yield Paragraph([f"{kind.upper()}{size}:", *said, *remedy * (len(found) < len(CLAIMS))])
    for experiment in EXPERIMENTS:
        yield from _experiment_blocks(experiment, findings)


def _experiment_blocks(experiment: Experiment, findings: Findings) -> Iterator[Block]:
    yield Heading(experiment.title)
    yield Paragraph(experiment.source)
    rows = [
        [claim.text, _reported(claim), *(_cell(findings[kind].get(claim.id)) for kind in KINDS)]
        for claim in experiment.claims
    ]
    yield Table("Reported, and measured", ("claim", "reported", *map(str.upper, KINDS)), rows, len(rows))
    for kind in KINDS:
        rows_of: dict[str, list[str]] = {}
        for number, claim in enumerate(experiment.claims, 1):
            if cause := _cause(claim, kind, findings):
                rows_of.setdefault(cause[0].lower() + cause[1:], []).append(str(number))
        for cause, numbers in rows_of.items():
            which = f"row{'s' * (len(numbers) > 1)} {phrases.listed(numbers)}"
            yield Paragraph(f"The likely cause on the {kind.upper()}, for {which}: {cause}")


def _reported(claim: Claim) -> str:
    if claim.reported is None:
        return "a gain"
    return "a tie" if claim.reported == 1 else f"{claim.reported:g}x"


def _cell(finding: Finding | None) -> str:
    return f"{phrases.fine_ratio(finding.measured)}, {finding.verdict}" if finding else NOT_MEASURED


def _cause(claim: Claim, kind: str, findings: Findings) -> str | None:
    finding = findings[kind].get(claim.id)
    return claim.causes.get(kind) if finding and finding.verdict != HOLDS else None


def claims_json(findings: Findings) -> dict[str, Any]:
    def on(kind: str, claim: Claim) -> dict[str, Any]:
        finding = findings[kind].get(claim.id)
        return {
            "measured": ratio_json(finding.measured if finding else None),
            "verdict": finding.verdict if finding else NOT_MEASURED,
            "cause": _cause(claim, kind, findings),
            "run": run_json(finding.run) if finding else None,
        }

    return {
        "claims": [
            {"id": claim.id, "experiment": experiment.title, "claim": claim.text, "reported": claim.reported}
            | {kind: on(kind, claim) for kind in KINDS}
            for experiment in EXPERIMENTS
            for claim in experiment.claims
        ]
    }
