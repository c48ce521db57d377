"""The differential profile: which functions' time or count of calls grew, and which are behind that."""

import statistics
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from kernelgate.analysis.growth import amounts, sure_growth
from kernelgate.harness.explain.graphs import Key, Profiles, label_of
from kernelgate.harness.measure.observations import Cost
from kernelgate.harness.reach.edits import Edit
from kernelgate.store.explanations import Amounts, Frame, FunctionFinding

_MOST_FUNCTIONS = 10
# A function is listed if its time grew by this share of the slowdown, or its calls by this factor.
_LISTED_SHARE, _MORE_CALLS = 0.05, 1.05
_LEAST_FRAME_SHARE, _DEEPEST_FRAME = 0.005, 32


class DifferentialProfile:
    """The base's and the head's profiles of one case, from the same number of passes."""

    def __init__(
        self,
        base: Profiles,
        head: Profiles,
        edit_at: Callable[[Path, int, str], Edit],
        dependencies: Mapping[Path, str],
    ) -> None:
        """`dependencies` has the files of those whose versions differ."""
        self._sides, self._head, self._edit_at, self._dependencies = (base, head), head, edit_at, dependencies
        self._places = base.places | head.places

    def findings(self, slowdown: float) -> list[FunctionFinding]:
        """Those that added the most come first. `slowdown` is in seconds a call, or infinite if unknown.

        A function that is only called more often has added nothing itself: its caller has.
        """
        found = []
        for key in self._head.places:
            calls = amounts(*([cost.calls for cost in side.costs(key)] for side in self._sides))
            own = [self._own_seconds(side, key) for side in self._sides]
            parts = dict(self._parts(key))
            series = [
                list(map(sum, zip(*(part[at] for part in parts.values()), strict=True))) for at in (0, 1)
            ]
            added, grown = (sure_growth(base, head, slowdown / 2) for base, head in (series, own))
            added = None if not added or self._is_called_more(key) else added
            growth = max(each.growth if each else 0 for each in (added, grown))
            if growth >= _LISTED_SHARE * slowdown or self._has_more(
                [side.costs(key) for side in self._sides]
            ):
                found.append(self._finding(key, calls, grown or amounts(*own), added, parts))
        found.sort(key=lambda each: (-each.added_seconds, -each.own_seconds.growth))
        return found[:_MOST_FUNCTIONS]

    def flame(self) -> Frame | None:
        """cProfile knows only each function's callers, so a deeper stack gets its share of those calls."""
        outermost = {
            key: Amounts(*(self._seconds_from_outside(side, key) for side in self._sides))
            for key in sorted(self._places)
        }
        whole = Amounts(
            sum(each.base for each in outermost.values()), sum(each.head for each in outermost.values())
        )
        if whole.head <= 0:
            return None
        return Frame("one call", whole, list(self._frames(outermost, (), whole.head * _LEAST_FRAME_SHARE)))

    def _frames(
        self, callees: Mapping[Key, Amounts], stack: tuple[Key, ...], least: float
    ) -> Iterator[Frame]:
        for key, seconds in callees.items():
            if seconds.head < least or key in stack or len(stack) >= _DEEPEST_FRAME:
                continue
            totals = [_mean_total(side.costs(key)) for side in self._sides]
            shares = [
                min(own / total, 1) if total else 0
                for own, total in zip((seconds.base, seconds.head), totals, strict=True)
            ]
            inner = {
                callee: Amounts(
                    *(
                        share * _mean_total(side.edge(key, callee))
                        for side, share in zip(self._sides, shares, strict=True)
                    )
                )
                for callee in sorted(self._head.callees[key])
            }
            yield Frame(label_of(key, self._places), seconds, list(self._frames(inner, (*stack, key), least)))

    def _seconds_from_outside(self, side: Profiles, key: Key) -> float:
        inside = sum(_mean_total(side.edge(caller, key)) for caller in side.callers[key])
        return max(_mean_total(side.costs(key)) - inside, 0)

    def _own_seconds(self, side: Profiles, key: Key) -> list[float]:
        built_in = [costs for callee, costs in side.callees[key].items() if not callee.file]
        return [
            sum(cost.own_seconds for cost in each) for each in zip(side.costs(key), *built_in, strict=True)
        ]

    def _parts(self, key: Key) -> Iterator[tuple[Key, list[list[float]]]]:
        """Each side's seconds that the function answers for, by where they are spent."""
        yield key, [[cost.own_seconds for cost in side.costs(key)] for side in self._sides]
        for callee in {callee for side in self._sides for callee in side.callees[key]}:
            edges = [side.edge(key, callee) for side in self._sides]
            if self._has_more(edges) or self._has_more(edges[::-1]):
                yield callee, [[cost.total_seconds for cost in each] for each in edges]
            elif not callee.file:
                yield callee, [[cost.own_seconds for cost in each] for each in edges]

    def _has_more(self, sides: Sequence[Sequence[Cost]]) -> bool:
        """Calls on the second side. A count may vary with the pass, as that of a flush does."""
        before, after = ([cost.calls for cost in each] for each in sides)
        grown = sure_growth(before, after, min(before) * (_MORE_CALLS - 1) or 1e-9)
        return (any(after) and not any(before)) or bool(grown and grown.head > grown.base * _MORE_CALLS)

    def _is_called_more(self, key: Key) -> bool:
        """From outside its recursion, if it is part of one.

        An edited function answers for its own calls if no caller is edited, as when it has lost its cache.
        """
        head = self._head
        cycle = _closure(key, head.callers) & _closure(key, head.callees)
        entries = ((caller, each) for each in cycle for caller in head.callers[each] - cycle)
        callers = [each[0] for each in entries if self._has_more([side.edge(*each) for side in self._sides])]
        if callers and self._edit(key).is_edited:
            return any(any(self._edit(each)) for each in callers)
        return bool(callers)

    def _finding(
        self,
        key: Key,
        calls: Amounts,
        own: Amounts,
        added: Amounts | None,
        parts: Mapping[Key, list[list[float]]],
    ) -> FunctionFinding:
        growths = {part: amounts(*series).growth for part, series in parts.items()}
        top, edit = max(growths, key=growths.__getitem__), self._edit(key)
        caller = None if any(edit) else self._edited_caller(key)
        return FunctionFinding(
            name=key.name,
            file=key.file,
            line=self._places[key].line,
            calls=calls,
            own_seconds=own,
            added_seconds=added.growth if added else 0,
            mostly_in=label_of(top, self._places)
            if added and top != key and growths[top] > added.growth / 2
            else None,
            is_edited=edit.is_edited,
            edited_constants=list(edit.constants),
            edited_caller=caller and label_of(caller, self._places),
            dependency=self._dependencies.get(self._places[key].path),
        )

    def _edit(self, key: Key) -> Edit:
        if key not in self._head.places or self._head.places[key].path in self._dependencies:
            return Edit()
        return self._edit_at(*self._head.places[key])

    def _edited_caller(self, key: Key) -> Key | None:
        waiting, seen = deque([key]), {key}
        while waiting:
            for caller in sorted(self._head.callers[waiting.popleft()] - seen):
                if any(self._edit(caller)):
                    return caller
                seen.add(caller)
                waiting.append(caller)
        return None


def _closure(start: Key, neighbours: Mapping[Key, Iterable[Key]]) -> set[Key]:
    found, waiting = {start}, [start]
    while waiting:
        waiting += (new := set(neighbours.get(waiting.pop(), ())) - found)
        found |= new
    return found


def _mean_total(costs: Sequence[Cost]) -> float:
    return statistics.fmean(cost.total_seconds for cost in costs)
