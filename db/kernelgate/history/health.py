"""Whether a project needs attention. What is unknown or unresolved is never good health."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from kernelgate.analysis.events import Event
from kernelgate.history.changes import Changes
from kernelgate.history.doubts import Doubt
from kernelgate.history.failures import Failure, active_testbeds
from kernelgate.history.results import ProjectResults


class HealthState(StrEnum):
    """The first of these that applies."""

    ATTENTION = "attention"
    UNKNOWN = "unknown"
    """The history is still being searched."""
    UNRESOLVED = "unresolved"
    EARLY = "early"
    """The history is too short for a regression to show."""
    HEALTHY = "healthy"


@dataclass(frozen=True)
class Health:
    """All that stands between a project and good health."""

    project: str
    changes: Changes | None
    regressions: Sequence[Event]
    failures: Sequence[Failure]
    doubts: Sequence[Doubt]
    has_history: bool
    is_partial: bool = False
    """Whether options left out some of the project's runs, cases or steps."""

    @property
    def suspects(self) -> list[Doubt]:
        return [each for each in self.doubts if each.is_suspect]

    @property
    def state(self) -> HealthState:
        if self.regressions or self.failures or self.suspects:
            return HealthState.ATTENTION
        if self.changes is None:
            return HealthState.UNKNOWN
        if self.doubts:
            return HealthState.UNRESOLVED
        return HealthState.HEALTHY if self.has_history else HealthState.EARLY


def assess_health(results: ProjectResults, changes: Changes | None, failures: Sequence[Failure]) -> Health:
    active = active_testbeds(results) if changes and changes.doubts else {}
    doubts = [each for each in changes.doubts if each.testbed in active] if changes else []
    regressions = changes.open_events() if changes else []
    return Health(results.project, changes, regressions, failures, doubts, results.has_history)
