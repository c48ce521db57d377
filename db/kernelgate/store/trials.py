"""How a search is stored: a run whose measurements are its trials, with the stage of each."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

from kernelgate.store.facts import CaseFacts
from kernelgate.store.records import Measurement

CHOSEN = "chosen"
"""The reason of the finalist that the tuning file takes for its case."""


class Stage(StrEnum):
    """What a group of trials was for."""

    HEAT = "heat"
    FINAL = "final"
    PROBE = "probe"
    """At other sizes, to learn how far a winner's rule may reach."""
    HELD_OUT = "held out"
    """At other sizes again, which played no part in the rules."""


class Trial(NamedTuple):
    """One configuration on one case, within one interleaved group."""

    measurement: Measurement

    @classmethod
    def of(
        cls,
        measured: Measurement,
        stage: Stage,
        number: int,
        configurations: int,
        twins: Sequence[str] = (),
        key: Mapping[str, int | str] | None = None,
    ) -> "Trial":
        """It gets a benchmark and parameters of its own, so that no ranking or history takes it in."""
        case, _, sizes = str(measured.params["case"]).rpartition("@")
        is_resized = stage in (Stage.PROBE, Stage.HELD_OUT)
        params = {
            "case": case if is_resized else measured.params["case"],
            "sizes": sizes if is_resized else "",
            "configuration": measured.params["variant"],
            "stage": stage.value,
            "number": number,
        }
        facts = CaseFacts(others={"configurations": configurations, "twins": list(twins) or None, "key": key})
        return cls(replace(measured, benchmark=f"{measured.suite}.search", params=params, facts=facts))

    @property
    def case(self) -> tuple[str, str]:
        """Its suite, and its name."""
        return self.measurement.suite, self.measurement.params["case"]

    @property
    def sizes(self) -> str:
        return str(self.measurement.params["sizes"])

    @property
    def configuration(self) -> str:
        return str(self.measurement.params["configuration"])

    @property
    def stage(self) -> Stage:
        return Stage(self.measurement.params["stage"])

    @property
    def configurations(self) -> int:
        """How many its case has."""
        return int(self.measurement.facts.others["configurations"])

    @property
    def twins(self) -> Sequence[str]:
        """The other configurations that give its plan. At other sizes, they are known only after a loss."""
        return self.measurement.facts.others.get("twins") or ()

    @property
    def key(self) -> Mapping[str, int | str] | None:
        """Its shape as a tuning file sees that. A held-out shape has one only if a configuration lost."""
        return self.measurement.facts.others.get("key")

    @property
    def group(self) -> tuple[tuple[str, str], str, int]:
        """Equal for the trials of one group."""
        return self.case, self.sizes, int(self.measurement.params["number"])

    @property
    def is_chosen(self) -> bool:
        return self.measurement.reason == CHOSEN


def in_groups(trials: Iterable[Trial]) -> list[dict[str, Trial]]:
    """Those that were interleaved and have times, by their configurations."""
    groups: dict[str | None, dict[str, Trial]] = {}
    for each in trials:
        if each.measurement.rounds:
            groups.setdefault(each.measurement.method.group_uid, {})[each.configuration] = each
    return list(groups.values())
