"""The project and the source of `--google-benchmark`. A binary cannot be stepped, so a turn is a process."""

import json
import os
import re
import shlex
import tempfile
import time
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import closing
from pathlib import Path

from kernelgate.analysis.naming import is_named
from kernelgate.analysis.rules import Patterns
from kernelgate.harness.errors import HarnessError
from kernelgate.harness.sources.base import Case, Discovery, Side
from kernelgate.harness.sources.folders import FolderProject
from kernelgate.harness.sources.google_benchmark.cases import CPU_TIME, TIME, cases_of, mean_of, readings_of
from kernelgate.harness.sources.processes.launcher import Launcher, LaunchError
from kernelgate.harness.sources.processes.source import ProcessSource, Readings, SkipError

Call = tuple[str, str]
"""A binary's path, and the name of one of its benchmarks."""

# Values of --benchmark_min_time. Turns are short, since the closer two lie, the more noise they share.
_ONE_ITERATION, _SHORT_SECONDS, _CHECK_SECONDS, _OWN_SECONDS = 1e-9, 0.01, 0.2, 0.5
# Short runs do not stand for a long one if this many all lie beyond this factor of it.
_SHORT_RUNS, _LONG_RUNS, _AGREEMENT = 4, 2, 1.15
# A turn times for at least this share of what its process takes anyway.
_SETUP_SHARE = 0.25
_LISTING_BYTES = 1 << 24
_NO_MATCH = "Failed to match any benchmarks"


class UnknownNameError(LaunchError):
    """The binary has no benchmark of that name."""


class GoogleBenchmarkProject(FolderProject):
    """A project whose build makes Google Benchmark binaries."""

    def require_benchmarks(self) -> None:
        for name, times in Counter(Path(each).name for each in self.options.targets).items():
            if times > 1:
                raise HarnessError(f"{times} of the binaries are named {name}: measure them one at a time")

    def source(self, timeout: float | None = None) -> "GoogleBenchmarkSource":
        return GoogleBenchmarkSource(self.options.targets, self.bench, timeout)


class GoogleBenchmarkSource(ProcessSource):
    """The benchmarks of some binaries. Each binary is a suite."""

    def __init__(self, binaries: Sequence[str], bench: Patterns, timeout: float | None) -> None:
        super().__init__(timeout)
        self._binaries, self._bench = binaries, bench
        self._turn_seconds: dict[Call, float] = {}
        self._checked: set[tuple[Side, Call]] = set()

    def discover(self, side: Side, packages: Collection[str] = ()) -> Discovery:
        found, faults = list[Case](), {}
        with closing(Launcher()) as launcher:
            for binary in self._binaries:
                try:
                    found += self._cases(launcher, binary, side)
                except LaunchError as error:
                    faults[Path(binary).name] = f"{binary} {error}"
        return Discovery(found, faults, part="binary")

    def read(self, launcher: Launcher, call: Call, side: Side) -> Readings:
        if (side, call) not in self._checked:  # In the pilot, so both sides' rounds get the longer turn.
            seconds = self._seconds_needed(launcher, call, side)
            self._turn_seconds[call] = max(seconds, self._turn_seconds.get(call, 0))
            self._checked.add((side, call))
        return self._run(launcher, call, side, self._turn_seconds[call])

    def _cases(self, launcher: Launcher, binary: str, side: Side) -> list[Case]:
        """Only a run shows a benchmark's counters, so those that may be chosen make one iteration."""
        if not (path := side.root / binary).is_file():
            raise LaunchError("does not exist: build it with --build, or check the path")
        if not os.access(path, os.X_OK):
            raise LaunchError("is not executable")
        listing = _command(binary, list_tests="true")
        lines = launcher.launch(listing, side, self._timeout, _LISTING_BYTES).output.splitlines()
        readings: dict[str, Collection[str]] = {line: (TIME, CPU_TIME) for line in lines if line.strip()}
        listed = cases_of(binary, path.name, readings)
        chosen = [each for each in listed if is_named(self._bench, each)] or listed
        for call in dict.fromkeys(each.address.call for each in chosen):
            try:
                readings[call[1]] = self._run(launcher, call, side, _ONE_ITERATION)
            except UnknownNameError:
                del readings[call[1]]  # The program printed that line itself.
            except (LaunchError, SkipError):
                readings[call[1]] = ()  # Its case reports that.
        if not readings:
            raise LaunchError("lists no benchmark: is it a Google Benchmark program?", "\n".join(lines))
        return cases_of(binary, path.name, readings)

    def _seconds_needed(self, launcher: Launcher, call: Call, side: Side) -> float:
        """A cache that fills, or a cost on one iteration in thousands, shows only in a long run."""
        started = time.monotonic()
        short = [self._run(launcher, call, side, _SHORT_SECONDS)[TIME]]
        if (seconds := max(_SETUP_SHARE * (time.monotonic() - started), _SHORT_SECONDS)) >= _CHECK_SECONDS:
            return _OWN_SECONDS
        long = [self._run(launcher, call, side, _CHECK_SECONDS)[TIME]]
        while min(short) > _AGREEMENT * max(long) or min(long) > _AGREEMENT * max(short):
            if len(short) < _SHORT_RUNS:
                short.append(self._run(launcher, call, side, seconds)[TIME])
            elif len(long) < _LONG_RUNS:
                long.append(self._run(launcher, call, side, _CHECK_SECONDS)[TIME])
            else:
                return _OWN_SECONDS
        return seconds

    def _run(self, launcher: Launcher, call: Call, side: Side, seconds: float) -> Readings:
        binary, name = call
        with tempfile.NamedTemporaryFile(prefix="kernelgate-") as report:
            command = _command(
                binary,
                list_tests="false",
                filter=f"^{_escaped(name)}$",
                min_time=f"{seconds:.9f}",  # Releases before 1.8 take no unit, and later ones need none.
                repetitions="1",
                out=report.name,
                out_format="json",
            )
            try:
                output = launcher.launch(command, side, self._timeout).output
            except LaunchError as error:
                if _NO_MATCH in error.output:
                    raise UnknownNameError(error.cause, error.output) from error
                raise
            if not (content := Path(report.name).read_text(encoding="utf-8", errors="replace")):
                raise UnknownNameError("wrote no report", output)
        try:
            rows = json.loads(content, strict=False)["benchmarks"]
            return mean_of(readings_of([row for row in rows if row.get("run_name", name) == name]))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise LaunchError("wrote no whole report", output) from error


def _command(binary: str, **flags: str) -> str:
    return shlex.join(
        ["exec", f"./{binary}", *(f"--benchmark_{name}={value}" for name, value in flags.items())]
    )


def _escaped(name: str) -> str:
    """For POSIX's extended expressions, where a backslash may not stand before every sign."""
    return re.sub(r"[.[{}()*+?$|]", r"[\g<0>]", re.sub(r"[\\^]", r"\\\g<0>", name))
