"""The part of a run's report that tells what is in no ranking."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kernelgate.reports import numbers
from kernelgate.reports.document import Block, Name, Paragraph, Table, Text, columns, few_names
from kernelgate.reports.measurements import absences
from kernelgate.store.records import Measurement


@dataclass(frozen=True)
class Unranked:
    """The benchmarks and modules of a suite that a run could not rank."""

    measurements: Sequence[Measurement]
    """Of the benchmarks that have no parameter."""
    left_out: Sequence[str]
    """The benchmarks that were not measured, since they lack an axis."""
    faults: Mapping[str, str]
    """Why each module that does not load does not."""

    def blocks(self) -> Iterator[Block]:
        def row(each: Measurement) -> list[Text]:
            return [Name(each.benchmark), numbers.amount(each.value, each.unit)]

        if valued := [each for each in self.measurements if each.status == "ok"]:
            yield Table("unranked", "With no parameter to rank", columns("benchmark", "value"), valued, row)
        yield from map(Paragraph, absences(self.measurements))
        if self.left_out:
            yield Paragraph(["Not measured, for lack of an axis: ", *few_names(self.left_out), "."])
        for module, reason in self.faults.items():
            yield Paragraph(["The module ", Name(module), " does not load: ", Name(reason)])

    def json(self) -> dict[str, Any]:
        keys = ("benchmark", "status", "reason", "value", "unit")
        return {
            "unranked": [{key: getattr(each, key) for key in keys} for each in self.measurements],
            "left_out": list(self.left_out),
            "faults": [{"module": module, "cause": reason} for module, reason in self.faults.items()],
        }
