"""The targets of references that are no stored record themselves."""

from typing import NamedTuple

from kernelgate.reports.document import Reference
from kernelgate.store.commits import short_hash
from kernelgate.store.records import Commit, Conditions, Measurement, Testbed


class EventTarget(NamedTuple):
    """An event, by its id."""

    id: str


class CaseTarget(NamedTuple):
    """A case's history: under those conditions, or the most telling ones on that testbed."""

    case: Measurement
    where: Conditions | Testbed


class GateTarget(NamedTuple):
    """A stored gate, by the uid of its head run."""

    head_uid: str


def commit_reference(commit: Commit) -> Reference:
    return Reference(short_hash(commit.hash), commit)
