"""The project and the source of `--command`."""

from collections.abc import Collection
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from kernelgate.harness.errors import HarnessError
from kernelgate.harness.reach.opens import watch_interpreter, watch_tree
from kernelgate.harness.sources.base import Case, Discovery, Side
from kernelgate.harness.sources.command import cases
from kernelgate.harness.sources.command.numbers import printed_number
from kernelgate.harness.sources.folders import FolderProject
from kernelgate.harness.sources.processes.launcher import Ended, Launcher, LaunchError
from kernelgate.harness.sources.processes.source import ProcessSource, Readings
from kernelgate.harness.suite_options import SuiteOptions

_SEARCHED_BYTES = 1 << 26


class CommandProject(FolderProject):
    """A project whose benchmarks are shell commands."""

    def source(self, timeout: float | None = None) -> "CommandSource":
        return CommandSource(self.options, timeout)


class CommandSource(ProcessSource):
    """Commands, each with its time and memory, or with a case for each pattern."""

    def __init__(self, options: SuiteOptions, timeout: float | None) -> None:
        super().__init__(timeout)
        self._options = options

    def discover(self, side: Side, packages: Collection[str] = ()) -> Discovery:
        """It runs each command once, which also fills the caches."""
        found, faults, warnings = list[Case](), {}, []
        with closing(Launcher()) as launcher:
            for command in self._options.targets:
                try:
                    ended, is_own = self._watched(launcher, command, side)
                    found += self._cases(command, ended.output)
                except LaunchError as error:
                    faults[command] = f"{command} {error}"
                    continue
                if side.is_interpreter and not is_own:
                    raise HarnessError(
                        f"{command!r} does not start {side.python}, so both sides would run the same code: "
                        "write python, or a program's name, with no folder"
                    )
                if side.name and not is_own:
                    warnings.append(
                        f"{command} opens no file of its side's folder, so it may run the same code on both"
                    )
        return Discovery(found, faults, part="command", warnings=warnings)

    def read(self, launcher: Launcher, call: cases.Call, side: Side) -> Readings:
        command, pattern, word = call
        ended = self._launch(launcher, command, side)
        if pattern is None:
            return {cases.TIME: ended.seconds, cases.MEMORY: ended.peak_bytes}
        printed = printed_number(pattern, ended.output, self._options.unit)
        if printed.word != word:
            now, first = (repr(each) if each else "no unknown word" for each in (printed.word, word))
            raise LaunchError(
                f"printed its number with {now}, and at first with {first}, so the scale may have changed: "
                "print it in one way"
            )
        return {printed.unit.name: printed.value}

    def _cases(self, command: str, output: str) -> list[Case]:
        return [
            cases.printed_case(command, pattern, printed_number(pattern, output, self._options.unit))
            for pattern in dict.fromkeys(self._options.pattern)
        ] or cases.process_cases(command)

    def _launch(self, launcher: Launcher, command: str, side: Side) -> Ended:
        if self._options.pattern:
            return launcher.launch(command, side, self._timeout, _SEARCHED_BYTES)
        return launcher.launch(command, side, self._timeout)

    def _watched(self, launcher: Launcher, command: str, side: Side) -> tuple[Ended, bool]:
        """With False only if the command surely opened none of the side's own files."""
        with ExitStack() as stack:
            watch = None
            with suppress(OSError):
                watch = watch_interpreter(Path(side.python)) if side.is_interpreter else watch_tree(side.root)
                stack.enter_context(closing(watch))
            ended = self._launch(launcher, command, side)
            with suppress(OSError):
                return ended, watch is None or any(not each.is_dir() for each in watch.take())
        return ended, True
