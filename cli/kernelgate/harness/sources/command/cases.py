"""The cases of a command, whether it is measured here or by hyperfine."""

import re

from kernelgate.harness.sources.base import Case
from kernelgate.harness.sources.command.numbers import Unit
from kernelgate.harness.sources.processes.source import Address
from kernelgate.store.facts import CaseFacts

TIME, MEMORY = "wall time", "peak memory"
_VERSION = "1"


def process_cases(command: str) -> list[Case]:
    time = _case(
        command, TIME, Unit("seconds", "time", 1), CaseFacts(own_name=command), Address((command, None), TIME)
    )
    facts = CaseFacts(own_name=f"{command} ({MEMORY})", beside=TIME)
    return [time, _case(command, MEMORY, Unit("bytes", "memory", 1), facts, Address((command, None), MEMORY))]


def printed_case(command: str, pattern: re.Pattern[str], unit: Unit) -> Case:
    facts = CaseFacts(own_name=f"{command} ({pattern.pattern})")
    return _case(command, pattern.pattern, unit, facts, Address((command, pattern), unit.name))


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
