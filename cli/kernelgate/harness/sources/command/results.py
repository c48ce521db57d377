"""Reads the JSON that hyperfine exports."""

import statistics
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from kernelgate.harness.sources.command.cases import process_cases
from kernelgate.harness.sources.result_files import Report, amount
from kernelgate.store.records import Described, Measurement


def read_report(data: Mapping[str, Any]) -> Report | None:
    """None for another tool's file."""
    results = data.get("results")
    if not isinstance(results, list) or not any(
        isinstance(each, dict) and "command" in each for each in results
    ):
        return None
    seen, measurements = Counter[str](), list[Measurement]()
    for result in results:
        # A parameter may go only into the setup, and a command may be given twice.
        unused = [
            f"{name} = {value}"
            for name, value in (result.get("parameters") or {}).items()
            if str(value) not in result["command"]
        ]
        name = f"{result['command']} ({', '.join(unused)})" if unused else str(result["command"])
        seen[name] += 1
        measurements += _measurements(name if seen[name] == 1 else f"{name} ({seen[name]})", result)
    return Report(measurements=measurements, environment=Described("hyperfine"))


def _measurements(command: str, result: Mapping[str, Any]) -> Iterator[Measurement]:
    time, memory = process_cases(command)
    if codes := [each for each in result.get("exit_codes") or () if each != 0]:
        yield time.measurement(
            status="failed", reason=f"exited with code {codes[0]}" if codes[0] else "was killed"
        )
        return
    times = list(map(amount, result.get("times") or ()))
    yield time.measurement(status="ok", stated=amount(result["mean"]), rounds=[times] if times else [])
    if all(peaks := list(map(amount, result.get("memory_usage_byte") or [0]))):
        yield memory.measurement(status="ok", stated=statistics.median(peaks), rounds=[peaks])
