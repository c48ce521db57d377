"""What the dashboard shows. The command sets it before the server starts."""

import os
from dataclasses import dataclass, field

from kernelgate.analysis.rules import Scope


@dataclass(frozen=True)
class Source:
    db: str = field(repr=False)
    project: str | None = None
    scope: Scope = field(default_factory=Scope)


_chosen: Source | None = None


def choose(source: Source) -> None:
    global _chosen
    _chosen = source


def current() -> Source:
    """Under a plain `streamlit run`, the environment names the database."""
    return _chosen or Source(os.environ.get("KERNELGATE_DB") or ".kernelgate/results.sqlite")
