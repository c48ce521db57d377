"""Puts each upstream claim beside the stored results of a CPU and of a GPU."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kernelgate.analysis.axes import VARIANT, were_interleaved
from kernelgate.analysis.claims import TIE, Claim, attainment_of, measure
from kernelgate.analysis.estimates import MARGIN, Ratio
from kernelgate.analysis.naming import by_case
from kernelgate.analysis.peers import ERROR_RATE
from kernelgate.analysis.targets import Attainment
from kernelgate.history.results import ProjectResults
from kernelgate.reports import numbers
from kernelgate.reports.document import Block, Heading, Name, Paragraph, Table, Text, columns
from kernelgate.reports.json_forms import ratio_json, run_json
from kernelgate.reports.upstream import CLAIMS, EXPERIMENTS, Experiment
from kernelgate.store.records import Run
from kernelgate.store.selection import describe_origin, describe_run, is_on_device
from kernelgate.wording import count, listed

KINDS = ("cpu", "gpu")
HOLDS, NOT_MEASURED = "holds", "not measured"


@dataclass(frozen=True)
class Replication:
    """One claim, as one run measured it."""

    run: Run
    measured: Ratio
    verdict: str


Replications = Mapping[str, Mapping[str, Replication]]
"""By the kind of device, then by the claim's id."""


def verdict_on(claim: Claim, measured: Ratio) -> str:
    attainment = attainment_of(claim, measured)
    if attainment is Attainment.MISSED:
        return "does not carry over to this design" if claim.is_foreign else "does not hold"
    return HOLDS if attainment is Attainment.MET else "cannot be told from noise"


def replicate(projects: Sequence[ProjectResults]) -> Replications:
    """Each claim from the latest run that has all it needs, under the latest conditions that have any."""

    def on(kind: str) -> dict[str, Replication]:
        histories = ((results, runs) for results in projects for runs in results.histories.values())
        found = (_latest(results, runs) for results, runs in histories if is_on_device(runs[0], kind))
        return next(filter(None, found), {})

    return {kind: on(kind) for kind in KINDS}


def _latest(results: ProjectResults, runs: Sequence[Run]) -> dict[str, Replication]:
    found: dict[str, Replication] = {}
    for run in runs:
        if not (pending := [claim for claim in CLAIMS if claim.id not in found]):
            break
        measurements = results.read(run, sorted({claim.benchmark for claim in pending}))
        for claim in pending:
            own = [each for each in measurements if each.benchmark == claim.benchmark]
            if were_interleaved(own, VARIANT) and (measured := measure(claim, by_case(own))):
                found[claim.id] = Replication(results.whole(run), measured, verdict_on(claim, measured))
    return found


def claim_blocks(replications: Replications) -> Iterator[Block]:
    yield Heading("The upstream claims")
    yield Paragraph(
        [
            "Written by ",
            Name("kernelgate claims"),
            f". A gain is the other's time over the named variant's, with a {1 - ERROR_RATE:.0%} interval. "
            "A reported gain holds when the whole interval reaches half of it (1.5x of 2x), and does not "
            "when all of it falls short. If it straddles that mark, the claim cannot be told from noise. "
            f"A gain of no stated size must pass {MARGIN}x, and a tie must lie "
            f"within {TIE - 1:.0%}. A claim does not carry over when it fails for a reason in our design.",
        ]
    )
    for kind, found in replications.items():
        runs = list({each.run.uid: each.run for each in found.values()}.values())
        origins = [*map(describe_origin, runs[:1]), *map(describe_run, runs[1:])]
        lacking = f" {count(len(CLAIMS) - len(found), 'claim')} not measured: "
        remedy = [lacking, Name(f"kernelgate run --device {kind}"), " measures them all."]
        said = [part for origin in origins for part in (" ", Name(origin), ".")]
        units = runs[0].device.details.get("compute_units") if runs and runs[0].device else None
        size = f", {count(units, 'compute unit')}" if isinstance(units, int) else ""
        yield Paragraph([f"{kind.upper()}{size}:", *said, *(remedy if len(found) < len(CLAIMS) else [])])
    for experiment in EXPERIMENTS:
        yield from _experiment_blocks(experiment, replications)


def _experiment_blocks(experiment: Experiment, replications: Replications) -> Iterator[Block]:
    yield Heading(experiment.title)
    yield Paragraph(experiment.source)

    def row(claim: Claim) -> list[Text]:
        return [claim.text, _reported(claim), *(_cell(replications[kind].get(claim.id)) for kind in KINDS)]

    headers = columns("claim", "reported", cpu="CPU", gpu="GPU")
    yield Table("claims", "Reported, and measured", headers, experiment.claims, row)
    for kind in KINDS:
        rows_of: dict[str, list[str]] = {}
        for number, claim in enumerate(experiment.claims, 1):
            if cause := _cause(claim, kind, replications):
                rows_of.setdefault(cause[0].lower() + cause[1:], []).append(str(number))
        for cause, rows in rows_of.items():
            which = f"rows {listed(rows)}" if rows[1:] else f"row {rows[0]}"
            yield Paragraph(f"The likely cause on the {kind.upper()}, for {which}: {cause}")


def _reported(claim: Claim) -> str:
    if claim.reported is None:
        return "a gain"
    return "a tie" if claim.reported == 1 else f"{claim.reported:g}x"


def _cell(replication: Replication | None) -> str:
    return (
        f"{numbers.fine_ratio(replication.measured)}, {replication.verdict}" if replication else NOT_MEASURED
    )


def _cause(claim: Claim, kind: str, replications: Replications) -> str | None:
    replication = replications[kind].get(claim.id)
    return claim.causes.get(kind) if replication and replication.verdict != HOLDS else None


def claims_json(replications: Replications) -> dict[str, Any]:
    def on(kind: str, claim: Claim) -> dict[str, Any]:
        replication = replications[kind].get(claim.id)
        return {
            "measured": ratio_json(replication.measured if replication else None),
            "verdict": replication.verdict if replication else NOT_MEASURED,
            "cause": _cause(claim, kind, replications),
            "run": run_json(replication.run) if replication else None,
        }

    return {
        "claims": [
            {"id": claim.id, "experiment": experiment.title, "claim": claim.text, "reported": claim.reported}
            | {kind: on(kind, claim) for kind in KINDS}
            for experiment in EXPERIMENTS
            for claim in experiment.claims
        ]
    }
