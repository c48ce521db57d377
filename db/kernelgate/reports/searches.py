"""The report of a search: each case's choice, its faults, and how the rules do on other shapes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from kernelgate.analysis.estimates import Ratio
from kernelgate.analysis.searches import (
    CaseSearch,
    Fault,
    HeldOutShape,
    fault_of,
    geomean_ratio,
    geomean_regret,
)
from kernelgate.planning.variants import UNTUNED
from kernelgate.reports import numbers
from kernelgate.reports.document import Block, Name, Paragraph, Table, Text, columns
from kernelgate.reports.json_forms import ratio_json, run_json
from kernelgate.store.records import Run
from kernelgate.store.selection import describe_origin
from kernelgate.store.trials import Trial
from kernelgate.wording import count

HOW_TO_READ = (
    "Speed-ups are over the built-in choice, from rounds that played no part in finding the candidates. "
    "Brackets hold 99% intervals. Regret is the tuned time over that of the fastest of a few finalists and "
    "nearby winners."
)


@dataclass(frozen=True)
class SearchReport:
    """One run of `kernelgate tune`, with the earlier heats that it built on."""

    run: Run
    cases: Sequence[CaseSearch]
    notes: Sequence[Text] = ()

    @cached_property
    def held_out(self) -> list[HeldOutShape]:
        return [shape for case in self.cases for shape in case.held_out]

    @property
    def gain(self) -> Ratio | None:
        return geomean_ratio([each.gain for each in self.held_out]) if self.held_out else None

    @property
    def regret(self) -> Ratio | None:
        return geomean_regret(self.held_out) if self.held_out else None

    @property
    def faults(self) -> list[tuple[CaseSearch, Fault | None, list[Trial]]]:
        """By case and kind. Those at other sizes count too, since they show a kernel's limits."""
        found = []
        for case in self.cases:
            failed = [*case.faults.values(), *case.nearby_faults]
            for fault in dict.fromkeys(map(fault_of, failed)):
                found.append((case, fault, [each for each in failed if fault_of(each) is fault]))
        return found


def headline(report: SearchReport) -> Text:
    ended = [case for case in report.cases if case.chosen]
    wins = [case for case in ended if case.chosen != UNTUNED]
    if not ended:
        return "This search confirmed no choice."
    left = len(report.cases) - len(ended)
    end = f". This search confirmed no choice on {count(left, 'more case')}." if left else "."
    if not wins:
        cases = count(len(ended), "case")
        if not (partial := [case for case in ended if case.tried < case.configurations]):
            return f"No configuration is surely faster than the built-in choice, on {cases}{end}"
        least = min(partial, key=lambda case: case.tried / case.configurations)
        return [
            f"No configuration that was tried is surely faster than the built-in choice, on {cases}{end} ",
            f"The search tried only {least.tried:,} of {least.configurations:,} on ",
            Name(f"{least.suite} {least.case}"),
            ".",
        ]
    if len(report.cases) == 1:
        name, speedup = Name(wins[0].chosen), numbers.fine_ratio(wins[0].speedups[wins[0].chosen or ""])
        return [name, " is surely faster than the built-in choice: ", speedup, "."]
    configurations = count(len({(case.suite, case.chosen) for case in wins}), "configuration")
    share = f"{len(wins)} of {count(len(ended), 'case')}"
    return f"The search beat the built-in choice on {share}, with {configurations}{end}"


def held_out_sentence(report: SearchReport) -> Text:
    if not (shapes := report.held_out):
        has_wins = any(case.chosen not in (None, UNTUNED) for case in report.cases)
        return "No held-out shape got a time." if has_wins else ""
    return [
        f"On {count(len(shapes), 'held-out shape')} near the winners, of which the rules change "
        f"{sum(each.is_tuned for each in shapes)}, the gain is ",
        numbers.fine_ratio(report.gain),
        " and the regret ",
        numbers.fine_ratio(report.regret),
        ".",
    ]


def origin(report: SearchReport) -> Text:
    return ["From ", Name(describe_origin(report.run)), "."]


def tables(report: SearchReport) -> list[Table[Any]]:
    def case_row(case: CaseSearch) -> list[Text]:
        speedups, name = case.speedups, case.chosen or ""
        best = (
            None if name in speedups else max(speedups, key=lambda each: speedups[each].ratio, default=None)
        )
        return [
            Name(case.suite),
            Name(case.case),
            f"{case.tried:,} of {case.configurations:,}" if case.configurations else "nothing to try",
            "built-in" if name == UNTUNED else Name(name) or "not confirmed",
            numbers.amount(case.final[name].measurement.value) if name else "-",
            numbers.fine_ratio(speedups.get(name)),
            [Name(best), " ", numbers.fine_ratio(speedups[best])] if best else "-",
        ]

    def shape_row(shape: HeldOutShape) -> list[Text]:
        gain, regret = map(numbers.fine_ratio, (geomean_ratio([shape.gain]), shape.regret))
        return [
            Name(shape.suite),
            Name(shape.case),
            shape.sizes,
            gain if shape.is_tuned else "unchanged",
            regret,
        ]

    def fault_row(item: tuple[CaseSearch, Fault | None, list[Trial]]) -> list[Text]:
        case, fault, (first, *others) = item
        example = [Name(first.configuration), f" at {first.sizes}" if first.sizes else ""]
        total = numbers.integer(len({each.configuration for each in (first, *others)}))
        return [Name(case.suite), Name(case.case), str(fault), total, example, Name(first.measurement.reason)]

    choices = columns("suite", "case", "tried", "choice", "time", speedup="speed-up", rival="best rival")
    shapes = columns("suite", near="near the case") | columns("sizes", "gain", "regret")
    faults = columns("suite", "case", "fault", "configurations", "the_first", "reason")
    return [
        Table("choices", "Winner of each case", choices, report.cases, case_row),
        Table("held-out", "Held-out shapes", shapes, report.held_out, shape_row),
        Table("faults", "Configurations with no time", faults, report.faults, fault_row),
    ]


def search_blocks(report: SearchReport) -> Iterator[Block]:
    for text in (headline(report), held_out_sentence(report), origin(report), *report.notes):
        if text:
            yield Paragraph(text)
    yield from (table for table in tables(report) if table.items)
    yield Paragraph(HOW_TO_READ)


def search_json(report: SearchReport) -> dict[str, Any]:
    def fault_json(trial: Trial) -> dict[str, Any]:
        return {"fault": fault_of(trial), "reason": trial.measurement.reason}

    def case_json(case: CaseSearch) -> dict[str, Any]:
        return {
            "suite": case.suite,
            "case": case.case,
            "configurations": case.configurations,
            "tried": case.tried,
            "choice": case.chosen,
            "finalists": {name: ratio_json(each) for name, each in case.speedups.items()},
            "faults": {name: fault_json(each) for name, each in case.faults.items()},
            "nearby_faults": [
                {"configuration": each.configuration, "sizes": each.sizes, **fault_json(each)}
                for each in case.nearby_faults
            ],
        }

    def shape_json(shape: HeldOutShape) -> dict[str, Any]:
        gain, regret = map(ratio_json, (geomean_ratio([shape.gain]), shape.regret))
        named = {"suite": shape.suite, "case": shape.case, "sizes": shape.sizes}
        return {**named, "tuned": shape.is_tuned, "gain": gain, "regret": regret}

    return {
        "run": run_json(report.run),
        "cases": list(map(case_json, report.cases)),
        "held_out": list(map(shape_json, report.held_out)),
        "gain": ratio_json(report.gain),
        "regret": ratio_json(report.regret),
    }
