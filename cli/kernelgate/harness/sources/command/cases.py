"""The cases of a command, whether it is measured here or by hyperfine."""

import re
from typing import NamedTuple

from kernelgate.harness.sources.base import Case
from kernelgate.harness.sources.command.numbers import Printed
from kernelgate.harness.sources.command.units import Unit
from kernelgate.harness.sources.processes.source import Address
from kernelgate.store.facts import CaseFacts

TIME, MEMORY = "wall time", "peak memory"
_VERSION = "1"


class Call(NamedTuple):
    """A command, and how its output is read."""

    command: str
    pattern: re.Pattern[str] | None = None
    word: str = ""
    """That of the first number that it printed."""


def process_cases(command: str) -> list[Case]:
    time = _case(
        command, TIME, Unit("seconds", "time", 1), CaseFacts(own_name=command), Address(Call(command), TIME)
    )
    facts = CaseFacts(own_name=f"{command} ({MEMORY})", beside=TIME)
    return [time, _case(command, MEMORY, Unit("bytes", "memory", 1), facts, Address(Call(command), MEMORY))]


def printed_case(command: str, pattern: re.Pattern[str], first: Printed) -> Case:
    facts = CaseFacts(own_name=f"{command} ({pattern.pattern})")
    address = Address(Call(command, pattern, first.word), first.unit.name)
    return _case(command, pattern.pattern, first.unit, facts, address)


def _case(command: str, benchmark: str, unit: Unit, facts: CaseFacts, address: Address) -> Case:
    return Case(
        benchmark=benchmark,
        suite=command,
        params={"command": command},
        facts=facts,
        version=_VERSION,
        metric=unit.metric,
        unit=unit.name,
        direction=unit.direction,
        address=address,
    )
