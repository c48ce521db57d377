"""What a search has to tell, besides its trials and its rules."""

from dataclasses import dataclass, field

from kernelgate.harness.sources.base import DropoutError
from kernelgate.harness.tuning.subjects import Subject
from kernelgate.planning.tuning import Rule
from kernelgate.store.trials import Trial


@dataclass
class Tuned:
    """The cases and the rules that did not take the usual course."""

    dropped_out: list[DropoutError] = field(default_factory=list)
    """The cases that the built-in choice fails or skips."""
    withdrawn: list[tuple[Rule, Trial]] = field(default_factory=list)
    """The rules that were taken out, each with the trial in which its configuration failed or was slower."""
    harmful: list[Rule] = field(default_factory=list)
    """The user's rules that did harm on a held-out shape. They stay."""
    barred: set[tuple[str, str]] = field(default_factory=set)
    """The operation and the name of each configuration that this or an earlier search found wrong."""
    suspect: dict[str, Trial] = field(default_factory=dict)
    """The other rules whose configuration failed on a case or on a shape that they cover, by their text."""
    too_small: list[Subject] = field(default_factory=list)
    """The cases with a winner and no size to vary."""
    too_late: list[Subject] = field(default_factory=list)
    """Those whose probes or held-out shapes were cut short."""
    uneven: list[Subject] = field(default_factory=list)
    """Those whose probes gave no range."""
