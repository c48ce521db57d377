"""The addresses of what reports refer to. Shared links hold these keys, so they never change."""

import hashlib

from kernelgate.dashboard.text import page_address
from kernelgate.history.results import ProjectResults
from kernelgate.reports.references import CaseTarget, EventTarget, GateTarget
from kernelgate.store.records import Commit, Conditions, RunKind, Testbed


def conditions_id(conditions: Conditions) -> str:
    """A URL's `setting`. Of the protocols only `mean` is hashed, which keeps shared links working."""
    kind, tier, protocol = conditions.procedure
    key = (*conditions.testbed, kind.value, tier, *([protocol] if protocol == "mean" else []))
    return hashlib.sha256(ascii(key).encode()).hexdigest()[:8]


def param_key(name: str) -> str:
    return f"p.{name}"


def address_of(results: ProjectResults, target: object) -> str | None:
    project = {"project": results.project}
    match target:
        case Commit(url=str(url)) if url.lower().startswith(("https://", "http://")):
            return url  # A stored address is followed only if it is one on the web.
        case EventTarget():
            return page_address("regressions", {**project, "event": target.id})
        case GateTarget():
            return page_address("compare", {**project, "gate": target.head_uid})
        case CaseTarget(case, where) if conditions := _history_of(results, where):
            params = {param_key(name): str(value) for name, value in case.params.items()}
            chosen = {"setting": conditions_id(conditions), "benchmark": case.benchmark, "span": "all"}
            return page_address("history", {**project, **chosen, **params})
    return None


def _history_of(results: ProjectResults, where: Conditions | Testbed) -> Conditions | None:
    """What a pair found on a testbed shows best in its nightlies."""
    there = (each for each in results.histories if where in (each, each.testbed))
    return max(there, key=lambda each: each.procedure.kind is RunKind.NIGHTLY, default=None)
