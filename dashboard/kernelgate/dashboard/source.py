"""What the dashboard shows. The command sets it before the server starts."""

import shlex
from dataclasses import dataclass, field

from kernelgate.analysis.rules import Scope
from kernelgate.history.exclusions import Exclusions
from kernelgate.store.location import DEFAULT_DB, Location


@dataclass(frozen=True)
class Source:
    """A database, the one project to show if any, and the settings to judge by."""

    db: str = field(repr=False)
    project: str | None = None
    scope: Scope = field(default_factory=Scope)
    exclusions: Exclusions = field(default_factory=Exclusions)

    def command(self, *words: str) -> str:
        """For the reader to run, on this database."""
        options = ("--db", Location.parse(self.db).shown) if self.db != DEFAULT_DB else ()
        return shlex.join(["kernelgate", *words, *options])


_chosen: Source | None = None


def choose(source: Source) -> None:
    global _chosen
    _chosen = source


def current() -> Source:
    if _chosen is None:
        raise RuntimeError("start the dashboard with `kernelgate dashboard`")
    return _chosen
