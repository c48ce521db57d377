"""The report of `list`: each suite, variant and case, with a line on what it is."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from kernelgate.harness.sources.base import Case
from kernelgate.reports.document import Block, Name, Paragraph, Table, Text, columns

_TIERS = (
    "The columns cpu and gpu give a case's tier on such a device. Every run and gate measures the quick "
    "cases. Gates and full runs add the gate cases, and full runs the full ones."
)


@dataclass(frozen=True)
class ListedVariant:
    """One variant of a suite."""

    name: str
    baseline: bool
    summary: str


@dataclass(frozen=True)
class ListedCase:
    """One case of a suite, with its tier on each kind of device."""

    name: str
    shape: Sequence[int]
    dtype: str | None
    cpu: str | None
    gpu: str | None
    summary: str


@dataclass(frozen=True)
class ListedSuite:
    """One module of benchmarks."""

    name: str
    summary: str
    variants: Sequence[ListedVariant]
    cases: Sequence[ListedCase]


def describe_suites(
    cases: Sequence[Case], variant_summaries: Mapping[tuple[str, str], str]
) -> list[ListedSuite]:
    by_suite: dict[str, list[Case]] = {}
    for case in cases:
        if not case.facts.beside:
            by_suite.setdefault(case.suite, []).append(case)
    return [_suite(name, own, variant_summaries) for name, own in by_suite.items()]


def suites_json(suites: Sequence[ListedSuite]) -> dict[str, Any]:
    return {"suites": list(map(asdict, suites))}


def suite_blocks(suites: Sequence[ListedSuite]) -> Iterator[Block]:
    def variant_row(variant: ListedVariant) -> list[Text]:
        return [[Name(variant.name), " (baseline)" if variant.baseline else ""], Name(variant.summary)]

    def case_row(case: ListedCase) -> list[Text]:
        shape = "x".join(map(str, case.shape))
        return [Name(case.name), f"{shape} {case.dtype}", case.cpu or "", case.gpu or "", Name(case.summary)]

    for suite in suites:
        yield Paragraph([Name(suite.name), ": ", suite.summary])
        yield Table("variants", "Variants", columns("variant", "what_it_does"), suite.variants, variant_row)
        headers = columns("case", "shape", "cpu", "gpu", source="where it comes from")
        yield Table("cases", "Cases", headers, suite.cases, case_row, len(suite.cases))
    yield Paragraph(_TIERS)


def _suite(name: str, cases: Sequence[Case], variant_summaries: Mapping[tuple[str, str], str]) -> ListedSuite:
    # A benchmark with one variant names that as its baseline, so one with several speaks for the suite.
    baseline = max(cases, key=lambda case: case.variant != case.facts.baseline).facts.baseline
    variants = [
        ListedVariant(variant, variant == baseline, variant_summaries.get((name, variant), ""))
        for variant in dict.fromkeys(str(case.variant) for case in cases)
    ]
    listed = [
        ListedCase(
            label,
            case.facts.others.get("shape", ()),
            case.facts.dtype,
            case.tiers.get("cpu"),
            case.tiers.get("gpu"),
            case.about.case,
        )
        for label, case in {str(case.params.get("case")): case for case in cases}.items()
    ]
    return ListedSuite(name, cases[0].about.suite, variants, listed)
