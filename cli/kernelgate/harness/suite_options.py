"""The options that choose a suite which has no asv.conf.json. Each is also a setting."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace

from kernelgate.analysis.rules import Patterns
from kernelgate.harness.errors import HarnessError

KINDS = ("pytest", "google-benchmark", "command")
_ONLY_FOR = {"python": "pytest", "pattern": "command", "unit": "command"}


@dataclass(frozen=True, kw_only=True)
class SuiteOptions:
    """Which benchmarks run in each side's folder, and how that is built."""

    pytest: tuple[str, ...] = ()
    google_benchmark: tuple[str, ...] = ()
    command: tuple[str, ...] = ()
    build: str | None = None
    python: str | None = None
    pattern: Patterns = ()
    unit: str | None = None

    @property
    def kind(self) -> str | None:
        """The option that names the benchmarks. None if there is none."""
        return next((name for name, _ in self.given() if name in KINDS), None)

    @property
    def targets(self) -> tuple[str, ...]:
        """That option's values."""
        return tuple(dict.fromkeys(value for name, value in self.given() if name == self.kind))

    def given(self) -> Iterator[tuple[str, str]]:
        """Each option's name and value, as a command line has them."""
        for name in (each.name for each in fields(self)):
            values = value if isinstance(value := getattr(self, name), tuple) else (value,)
            for each in (each for each in values if each is not None):
                yield name.replace("_", "-"), getattr(each, "pattern", each)

    def flags(self) -> list[str]:
        return [part for name, value in self.given() for part in (f"--{name}", value)]

    def over(self, settings: "SuiteOptions") -> "SuiteOptions":
        """These options, with the settings where they are silent. A pattern belongs to its own commands."""
        if self.kind:
            settings = SuiteOptions(build=settings.build, python=settings.python if self.pytest else None)
        elif self.pattern:
            settings = replace(settings, unit=None)
        names = {name.replace("-", "_") for name, _ in self.given()}
        return replace(settings, **{name: getattr(self, name) for name in names})

    def check(self, prefix: str = "--") -> None:
        """`prefix` comes before each name in a message."""
        names = dict.fromkeys(name for name, _ in self.given())
        if len(kinds := [f"{prefix}{name}" for name in names if name in KINDS]) > 1:
            raise HarnessError(f"{' and '.join(kinds)} choose different suites: give one, and then the other")
        for name, value in self.given():
            if "\0" in value or not (value.strip() or name == "build"):
                raise HarnessError(f"{prefix}{name} is blank, or holds a null character: give it a value")
            if self.kind and _ONLY_FOR.get(name, self.kind) != self.kind:
                raise HarnessError(f"{prefix}{name} is for {prefix}{_ONLY_FOR[name]}: drop it")
        if self.kind and self.unit and not self.pattern:
            raise HarnessError(f"{prefix}unit is that of a printed number: add {prefix}pattern")

    def refuse_without_kind(self) -> None:
        for name, _ in self.given():
            kinds = _ONLY_FOR.get(name) or "pytest, --google-benchmark or --command"
            raise HarnessError(f"--{name} is for --{kinds}: add that, or drop it")
