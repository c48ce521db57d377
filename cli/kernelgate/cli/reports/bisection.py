"""The report of `bisect`."""

import math
import shlex
from collections.abc import Iterator, Sequence
from typing import Any

from kernelgate.analysis.estimates import Ratio
from kernelgate.harness.workflows.bisect import Bisection, BisectTarget, Confirmation
from kernelgate.reports.comparisons.figures import interval_plot, rounds_table
from kernelgate.reports.comparisons.report import worst_first
from kernelgate.reports.document import (
    Block,
    Heading,
    Name,
    PageOnly,
    Paragraph,
    Table,
    Text,
    columns,
    few_names,
)
from kernelgate.reports.explanations import explanation_blocks, explanation_json
from kernelgate.reports.json_forms import ratio_json
from kernelgate.reports.numbers import fine_ratio, percent
from kernelgate.store.commits import short_hash
from kernelgate.wording import count

_ROWS = 40
_MOST_OF_THE_STEP = 0.75


def bisection_json(found: Bisection) -> dict[str, Any]:
    culprit = found.commits[found.suspects[0]] if found.outcome == "found" else None
    indicators = found.indicators
    return {
        "outcome": found.outcome,
        "commit": culprit and culprit.hash,
        "subject": culprit and culprit.subject,
        "url": culprit and culprit.url,
        "ratio": ratio_json(found.own_ratio),
        "suspects": found.suspects,
        "good": found.good,
        "bad": found.bad,
        "environment": found.environment,
        "step": ratio_json(indicators.ratio(found.ends) if indicators and found.ends else None),
        "cases": list(indicators.weights) if indicators else [],
        "probes": [
            {"commit": each.commit, "finding": each.finding, "ratio": ratio_json(each.ratio)}
            for each in found.probes
        ],
        "interrupted": found.interrupted,
        "explanations": list(
            map(explanation_json, found.confirmation.explanations if found.confirmation else ())
        ),
    }


def bisection_blocks(found: Bisection, target: BisectTarget, options: Sequence[str]) -> list[Block]:
    """`options` are those that another search would need."""

    def subject(commit: str) -> Name:
        return Name(found.commits[commit].subject or "")

    probes: list[list[Text]] = [
        [
            Name(short_hash(each.commit)),
            each.finding,
            fine_ratio(each.ratio),
            subject(each.commit),
        ]
        for each in found.probes
    ]
    suspects: list[list[Text]] = [[Name(short_hash(each)), subject(each)] for each in found.suspects]
    tables = (
        Table(
            "suspects",
            "Suspects, oldest first",
            columns("commit", "subject"),
            suspects if suspects[1:] else [],
            list,
            _ROWS,
        ),
        Table(
            "probes",
            "Against the good end",
            columns("commit", "finding", "ratio", "subject"),
            probes,
            list,
            _ROWS,
        ),
    )
    return [
        Heading(f"Bisect: {found.outcome}"),
        *map(Paragraph, _answer(found, target, options)),
        *tables,
        *(_confirmation(found.confirmation) if found.confirmation else ()),
    ]


def _confirmation(pair: Confirmation) -> Iterator[Block]:
    judgement = pair.comparison.judgement()
    plot = interval_plot(judgement, worst_first(judgement.overall("case")))
    yield PageOnly([plot, rounds_table(judgement, is_paired=True)])
    yield from explanation_blocks(pair.explanations)


def _answer(found: Bisection, target: BisectTarget, options: Sequence[str]) -> Iterator[Text]:
    ends, indicators = Name(f"{short_hash(found.good)}..{short_hash(found.bad)}"), found.indicators
    if found.interrupted:
        yield "It was interrupted."
    if not found.ends:
        return
    if not indicators:
        yield from _no_step(found, target, ends)
        return
    own = found.own_ratio
    if found.outcome == "found" and own:
        culprit = found.commits[found.suspects[0]]
        yield [
            "The step comes from ",
            Name(culprit.hash),
            ", ",
            Name(culprit.subject or ""),
            f": {fine_ratio(own)} against the commit before it.",
        ]
        if culprit.url:
            yield [Name(culprit.url)]
        if is_a_part(own, indicators.ratio(found.ends) or own):
            yield "That is only a part of the whole step: bisect before and after it for the rest."
        if found.is_merge:
            merge = short_hash(culprit.hash)
            inside = f"kernelgate bisect $(git merge-base {merge}^1 {merge}^2) {merge}^2"
            yield [
                "It is a merge. To search what it merged: ",
                Name(f"{inside} {shlex.join(options)}".rstrip()),
            ]
    elif len(found.suspects) > 1:
        why = "" if found.interrupted else " Those before the last could not be built, run or judged."
        yield f"The step lies in one of {count(len(found.suspects), 'commit')}.{why}"
    elif own:
        yield [
            "The search ended on ",
            Name(short_hash(found.suspects[0])),
            f", but it is {fine_ratio(own)} against the commit before it, which shows no step. ",
            "The change may be gradual: try a larger ",
            Name("--budget"),
            ".",
        ]
    if step := indicators.ratio(found.ends):
        yield [
            "Over ",
            ends,
            f" the step is {fine_ratio(step)}, in ",
            *few_names(list(indicators.weights)),
            ", under ",
            Name(found.environment),
            ". Above 1x is worse.",
        ]


def is_a_part(own: Ratio, whole: Ratio) -> bool:
    is_apart = not own.low <= whole.ratio <= own.high and not whole.low <= own.ratio <= whole.high
    return is_apart and math.log(own.ratio) / math.log(whole.ratio) < _MOST_OF_THE_STEP


def _no_step(found: Bisection, target: BisectTarget, ends: Name) -> Iterator[Text]:
    checks = found.ends.overall("case") if found.ends else []
    if found.outcome == "not reproduced":
        yield [
            "The step does not reproduce here: over ",
            ends,
            f", no case changes so by {percent(target.threshold)}.",
        ]
        yield "It may have come from the machine, or may need the machine or device that showed it."
    else:
        yield [
            "Over ",
            ends,
            f", a step of {percent(target.threshold)} is neither shown nor ruled out: try a larger ",
            Name("--budget"),
            ".",
        ]
    if top := max(checks, key=lambda check: (target.sign or 1) * check.estimate.mean, default=None):
        yield ["The nearest is ", Name(top.name), f", at {fine_ratio(top.ratio)}."]
