"""The whole report of a comparison: the answer first, then what it rests on."""

from collections.abc import Iterator

from kernelgate.reports import numbers
from kernelgate.reports.comparisons import sentences
from kernelgate.reports.comparisons.report import Comparison
from kernelgate.reports.comparisons.tables import comparison_tables
from kernelgate.reports.document import (
    Block,
    Heading,
    Name,
    Paragraph,
    Table,
    Text,
    Verbatim,
    columns,
    joined,
)


def comparison_blocks(comparison: Comparison) -> list[Block]:
    judgement = comparison.judgement
    said = (*sentences.answer(comparison), *sentences.sides(comparison), *sentences.geomeans(judgement))
    return [
        Heading(f"Verdict: {judgement.verdict}"),
        *map(Paragraph, (*said, *comparison.notes)),
        *(_environments(comparison) if comparison.others else ()),
        *([Verbatim(comparison.build_log)] if comparison.build_log else []),
        *comparison_tables(comparison),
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
