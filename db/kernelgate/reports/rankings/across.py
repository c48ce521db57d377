"""The report of one benchmark's rankings on several testbeds."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from kernelgate.analysis.ranking import Placing, Ranking, Standing
from kernelgate.history.across import AcrossTestbeds, Exclusion
from kernelgate.reports import numbers
from kernelgate.reports.document import (
    Block,
    Name,
    Paragraph,
    Table,
    Text,
    and_joined,
    columns,
    few_names,
    joined,
)
from kernelgate.reports.json_forms import ratio_json, run_json
from kernelgate.reports.rankings.sentences import HOW_TO_READ
from kernelgate.reports.rankings.tables import speedup_cell, winner_cell
from kernelgate.store.commits import short_hash
from kernelgate.store.records import Run, Testbed
from kernelgate.store.selection import describe_origin
from kernelgate.wording import count

_SHORT_HASH, _MOST_NAMED = 7, 3
_REASONS = {
    Exclusion.NOT_MEASURED: "has not measured this benchmark",
    Exclusion.OTHER_VERSION: "measured another version of this benchmark",
    Exclusion.NO_VALUE: "has no value on any case",
    Exclusion.NO_SHARED_CASE: "measured none of the same cases",
}


class AcrossReport:
    """A comparison of testbeds, each named by the parts in which they differ."""

    def __init__(self, across: AcrossTestbeds) -> None:
        self.across = across

    @cached_property
    def labels(self) -> dict[Testbed, Name]:
        runs = [run for run, _ in (*self.across.rankings, *self.across.excluded)]
        testbeds = [run.testbed for run in runs]
        kinds = [str(run.device.details.get("kind", "")).upper() if run.device else "" for run in runs]
        choices = (
            kinds,
            *([getattr(each, part) for each in testbeds] for part in ("device", "machine", "environment")),
        )
        telling = (labels for labels in choices if all(labels) and len(set(labels)) == len(labels))
        return dict(zip(testbeds, map(Name, next(telling, list(map(str, testbeds)))), strict=True))

    @cached_property
    def rankings(self) -> dict[Name, Ranking]:
        return {self.labels[run.testbed]: ranking for run, ranking in self.across.rankings}

    def headline(self) -> list[str]:
        if len(self.rankings) == 1:
            return [
                "Only ",
                *self.rankings,
                " has these cases, so there is nothing to hold its ranking against.",
            ]
        boards, shared = [each.board for each in self.rankings.values()], len(self.across.cases)
        scope = f"the {count(shared, 'case')} that {'both' if len(boards) == 2 else 'all'} have"
        rivals = {label: each.incomplete_rivals for label, each in self.rankings.items()}
        fastest = "fastest" if self.across.is_time else "best"
        if len({each.fastest for each in boards}) == 1 and {each.placing for each in boards} == {Placing.WIN}:
            among = " of those that ran every case" if any(rivals.values()) else ""
            said = [Name(boards[0].fastest), f" is {fastest}{among} on every testbed, over {scope}."]
        else:
            is_split = not set.intersection(*(set(each.unbeaten) for each in boards))
            opening = (
                "The winner differs by testbed" if is_split else f"The same variant may be {fastest} on each"
            )
            winners = ([*self._winner(each), " on ", label] for label, each in self.rankings.items())
            said = [f"{opening}, over {scope}: ", *joined(winners, "; "), "."]
        for label, names in rivals.items():
            if names:
                said += [
                    " On ",
                    label,
                    ", ",
                    *few_names(names),
                    " lacked some cases, but did not lose on the others.",
                ]
        if reversals := self.across.reversals:
            more = f", as do {count(len(reversals) - 1, 'more pair')}" if reversals[1:] else ""
            said += [" ", *and_joined(list(map(Name, reversals[0]))), f" change places{more}."]
        if shared > 1 and (differing := self.across.differing_cases):
            said += [" Case by case, the winner differs on ", *few_names(differing), "."]
        return said

    def notes(self) -> Iterator[Text]:
        for run, ranking in self.across.rankings:
            yield [self.labels[run.testbed], " is from ", Name(describe_origin(run)), "."]
            if not any(each.speedup for each in ranking.standings):
                yield [Name(ranking.baseline), " has no value there: choose another baseline."]
        if len({short_hash(run.commit, _SHORT_HASH) for run, _ in self.across.rankings}) > 1:
            yield "Warning: these runs are of different commits."
        for run, exclusion in self.across.excluded:
            yield [self.labels[run.testbed], f" is left out, as it {_REASONS[exclusion]}."]

    def tables(self) -> list[Table[Any]]:
        return [self._standings(), self._reversals(), self._winners(), self._unshared()]

    def blocks(self) -> Iterator[Block]:
        yield Paragraph([Name(self.across.benchmark), ": ", *self.headline()])
        yield from map(Paragraph, self.notes())
        yield from self.tables()

    def json(self) -> dict[str, Any]:
        def testbed(run: Run, ranking: Ranking) -> dict[str, Any]:
            standings = [
                {"name": each.variant, "outcome": each.placing, "speedup": ratio_json(each.speedup)}
                for each in ranking.standings
            ]
            cases = [
                {"case": each.case, "outcome": each.board.placing, "winners": each.board.unbeaten}
                for each in ranking.cases
            ]
            return {"run": run_json(run), "baseline": ranking.baseline, "ranking": standings, "cases": cases}

        across = self.across
        return {
            "benchmark": across.benchmark,
            "answer": "".join(self.headline()),
            "testbeds": [testbed(*each) for each in across.rankings],
            "reversals": across.reversals,
            "differing_cases": across.differing_cases,
            "unshared_cases": {case: [run.uid for run in runs] for case, runs in across.unshared.items()},
            "left_out": [{"run": run_json(run), "reason": _REASONS[why]} for run, why in across.excluded],
        }

    def _winner(self, ranking: Ranking) -> list[str]:
        names = [Name(name) for name in ranking.board.unbeaten]
        if ranking.board.placing is Placing.UNRESOLVED:
            others = [names[0], f"any of {len(names) - 1} others"]
            return [*joined(others if names[_MOST_NAMED:] else names, " or "), " (unresolved)"]
        return [*and_joined(names), *([" (tied)"] if names[1:] else [])] or ["no value"]

    def _standings(self) -> Table[tuple[Name, Standing]]:
        def row(item: tuple[Name, Standing]) -> list[Text]:
            label, standing = item
            return [
                label,
                Name(standing.variant),
                speedup_cell(standing, self.rankings[label]),
                standing.placing,
            ]

        first = self.across.rankings[0][1]
        headers = columns(
            "testbed",
            name=Name(first.axis),
            speedup=["geomean over ", Name(first.baseline)],
            outcome="outcome",
        )
        items = [(label, each) for label, ranking in self.rankings.items() for each in ranking.standings]
        return Table("testbeds", "Ranking on each testbed", headers, items, row)

    def _reversals(self) -> Table[tuple[str, str]]:
        def row(pair: tuple[str, str]) -> list[Text]:
            speedups = (numbers.ratio(each.speedup(*pair)) for each in self.rankings.values())
            return [Name(pair[0]), Name(pair[1]), *speedups]

        headers = columns(variant="speed-up of", over="over") | {
            f"on {label}": label for label in self.rankings
        }
        return Table("reversals", "Variants that change places", headers, self.across.reversals, row)

    def _winners(self) -> Table[str]:
        by_case = [{case.case: case for case in each.cases} for each in self.rankings.values()]
        differing = set(self.across.differing_cases)

        def row(name: str) -> list[Text]:
            cells = (winner_cell(each[name].board, list(each[name].results)) for each in by_case)
            return [Name(name), *cells, "yes" if name in differing else ""]

        headers = columns("case") | {f"on {label}": label for label in self.rankings} | columns("differs")
        cases = sorted(self.across.cases, key=lambda name: name not in differing)
        return Table("winners", "Winner of each case", headers, cases, row)

    def _unshared(self) -> Table[tuple[str, Sequence[Run]]]:
        return Table(
            "unshared",
            "Not compared, since some testbed has no value for them",
            columns("case", measured_on="measured only on"),
            list(self.across.unshared.items()),
            lambda item: [Name(item[0]), joined(self.labels[run.testbed] for run in item[1])],
        )


def across_blocks(reports: Sequence[AcrossReport]) -> list[Block]:
    return [*(block for report in reports for block in report.blocks()), Paragraph(HOW_TO_READ)]
