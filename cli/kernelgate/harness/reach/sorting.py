"""Sorts a gate's cases into the reached, the identical and those in doubt."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field

from kernelgate.harness.measure.comparison import Plan
from kernelgate.harness.measure.group import Group, names_in
from kernelgate.harness.reach.differences import Differences, Sides
from kernelgate.harness.reach.edits import PythonEdits
from kernelgate.harness.reach.tracing import Trace, Tracer
from kernelgate.harness.sources.base import BenchmarkSource


@dataclass
class Reach:
    """Which groups a change reaches. Of any other, that is in doubt."""

    reached: list[Group] = field(default_factory=list)
    identical: list[Group] = field(default_factory=list)
    dropped_out: list[Group] = field(default_factory=list)
    """Those that failed or were skipped, which the change may have broken."""
    suspects: list[str] = field(default_factory=list)
    """Differing files that some group did not read, but might."""
    seconds: float = 0
    """Spent on tracing, less the source's preparations and the attempts that failed."""
    doubt: str | None = None
    """Why some groups could not be traced, or none could be proved the same."""

    def narrow(self, plan: Plan) -> None:
        plan.leave_out(self.identical)
        plan.reached, plan.likely_broken, plan.seconds = (
            names_in(self.reached),
            self.dropped_out,
            self.seconds,
        )


def find_reach(
    source: BenchmarkSource, groups: Sequence[Group], sides: Sides, differences: Differences, limit: float
) -> Reach:
    """It starts no trace after `limit` seconds.

    Until the sides read something that differs, they do the same. So only the head is traced, unless there
    are files that only the base has.
    """
    reach, failing = Reach(doubt=differences.doubt), 0.0
    has_removed = any(pair.head is None for pair in differences.files.values())
    traced = sides[::-1] if has_removed else sides[1:]
    traces: dict[Group, list[Trace]] = {group: [] for group in on_both_sides(groups)}
    try:
        for side in traced:
            with closing(Tracer(source, side, differences, PythonEdits(differences, sides[1]))) as tracer:
                for group, own in traces.items():
                    if reach.seconds + failing >= limit:
                        raise TimeoutError("tracing them all would take too much of the budget")
                    if all(each.is_identical for each in own):
                        trace, seconds = tracer.trace(group)
                        own.append(trace)
                        if trace.has_dropped_out:
                            reach.dropped_out.append(group)
                            failing += seconds
                        else:
                            reach.seconds += seconds
    except Exception as error:  # Whatever was not traced is measured, so no verdict depends on this.
        reach.doubt = reach.doubt or (str(error) if isinstance(error, OSError) else repr(error))
    reach.suspects = list(
        dict.fromkeys(each.suspect for own in traces.values() for each in own if each.suspect)
    )
    running = [group for group, own in traces.items() if any(each.runs_change for each in own)]
    reach.reached = running or [
        group for group, own in traces.items() if any(each.loads_change for each in own)
    ]
    proved = [group for group, own in traces.items() if sum(each.is_identical for each in own) == len(traced)]
    reach.identical = [] if differences.doubt else proved
    return reach


def on_both_sides(groups: Sequence[Group]) -> list[Group]:
    """Those in which every case has a base and a head."""
    return [each for each in groups if len(each.live) == 2 * len({one.case.name for one in each.live})]
