"""The whole report of a comparison: the answer first, then what it rests on."""

from collections.abc import Iterator

from kernelgate.reports import numbers
from kernelgate.reports.comparisons import sentences
from kernelgate.reports.comparisons.figures import interval_plot, rounds_table
from kernelgate.reports.comparisons.report import Comparison, worst_first
from kernelgate.reports.comparisons.tables import comparison_tables, identical_table
from kernelgate.reports.document import (
    Block,
    Heading,
    Name,
    PageOnly,
    Paragraph,
    Subheading,
    Table,
    Text,
    Verbatim,
    columns,
    joined,
)
from kernelgate.reports.explanations import explanation_blocks


def comparison_blocks(comparison: Comparison) -> list[Block]:
    judgement = comparison.judgement
    said = (
        *sentences.answer(comparison),
        *sentences.sides(comparison),
        *sentences.geomeans(judgement),
        *sentences.reach(judgement),
    )
    has_rounds = comparison.has_comparable_values
    return [
        Heading(f"Verdict: {judgement.verdict}"),
        *map(Paragraph, (*said, *comparison.notes)),
        *(_environments(comparison) if comparison.others else ()),
        *([Verbatim(comparison.build_log)] if comparison.build_log else []),
        PageOnly([interval_plot(judgement, worst_first(judgement.overall("case")))]),
        *explanation_blocks(comparison.explanations),
        *([Subheading("The measurements")] if comparison.explanations else []),
        *comparison_tables(comparison),
        identical_table(judgement),
        PageOnly([rounds_table(judgement, is_paired=comparison.is_paired)] if has_rounds else []),
        Paragraph(sentences.method(comparison)),
        Verbatim(comparison.command, is_command=True),
    ]


def _environments(comparison: Comparison) -> Iterator[Block]:
    def row(each: Comparison) -> list[Text]:
        time, verdict = each.geomean("time"), each.judgement.verdict
        why = "" if verdict == "pass" else joined(sentences.answer(each), " ")
        return [
            Name(each.head.environment.name),
            verdict,
            numbers.fine_ratio(time.ratio if time else None),
            why,
        ]

    yield Paragraph(["The figures of this report are from ", Name(comparison.head.environment.name), "."])
    headers = columns("environment", "verdict", geomean="geomean of time", why="why")
    yield Table("environments", "Environments", headers, (comparison, *comparison.others), row)
