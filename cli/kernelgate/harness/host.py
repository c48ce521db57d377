"""What a command that builds and pairs revisions gives the harness: its options, and its terminal."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from kernelgate.analysis.rules import Patterns
from kernelgate.harness.provenance import ChosenDevice
from kernelgate.harness.suite_options import SuiteOptions
from kernelgate.store.shards import Shard


@dataclass(frozen=True, kw_only=True)
class Setup:
    """The options that say what to measure, and where."""

    config: Path | None = None
    repo: Path | None = None
    environment: str | None = None
    bench: Patterns = ()
    variants: Sequence[str] = ()
    cases: Sequence[Path] = ()
    plugins: Sequence[Path] = ()
    """Files of the project that declare operations. They take the place of a configuration."""
    suite: SuiteOptions = field(default_factory=SuiteOptions)
    timeout: float | None = None
    tuning: Path | None = None
    device: str | None = None
    project: str | None = None
    machine: str | None = None
    shard: Shard | None = None


class Host(Protocol):
    """What the harness needs of the command that runs it."""

    def tell(self, line: str) -> None: ...

    def choose_device(self, text: str | None) -> ChosenDevice: ...

    def progress(self) -> AbstractContextManager[Callable[[float, str], None]]:
        """Gives a function to call with the share of the budget that is spent, and the case."""
        ...
