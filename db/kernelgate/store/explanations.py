"""The record of why a case is slower: evidence from both sides, gathered after the verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

CauseKind = Literal["plan", "kernel", "function", "file", "import", "dependency", "counter"]


@dataclass(frozen=True)
class Amounts:
    """A quantity for one call of a case, on the base and on the head."""

    base: float
    head: float

    @property
    def growth(self) -> float:
        return self.head - self.base


@dataclass(frozen=True)
class Fact:
    """A named value on each side, such as a build option or a version. A side that has none gives ""."""

    name: str
    base: str
    head: str


@dataclass(frozen=True)
class Cause:
    """Points at one finding of an explanation, by its name there."""

    kind: CauseKind
    name: str


@dataclass(frozen=True, kw_only=True)
class FunctionFinding:
    """A Python function whose time or count of calls grew, under the profiler."""

    name: str
    file: str
    line: int
    calls: Amounts
    own_seconds: Amounts
    """With the built-in functions that it calls."""
    added_seconds: float
    """The growth of that, and of the calls that it makes more often. 0 if that could be noise."""
    mostly_in: str | None = None
    """The function that it calls, if one has most of those seconds."""
    is_edited: bool = False
    edited_constants: Sequence[str] = ()
    edited_caller: str | None = None
    """The label of the nearest one, for a function that is not edited."""
    dependency: str | None = None
    """The one that it belongs to, if its version differs."""

    @property
    def label(self) -> str:
        return f"{self.name} ({self.file}:{self.line})"


@dataclass(frozen=True, kw_only=True)
class KernelFinding:
    """The OpenCL kernels of one name that a case launches."""

    name: str
    launches: Amounts
    seconds: Amounts
    has_grown: bool
    """Whether its device time grew by more than noise."""
    facts: Sequence[Fact] = ()
    """Those that differ, and its registers and memory in any case."""


@dataclass(frozen=True)
class Frame:
    """A function in a flame graph, with what it calls there."""

    label: str
    seconds: Amounts
    children: Sequence["Frame"] = ()


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """What was found of one regression."""

    case: str
    causes: Sequence[Cause] = ()
    """The strongest first. There are none when the evidence points nowhere."""
    failure: str | None = None
    """What cut the gathering short."""
    call_seconds: Amounts | None = None
    """As the gate measured it."""
    device_seconds: Amounts | None = None
    functions: Sequence[FunctionFinding] = ()
    kernels: Sequence[KernelFinding] = ()
    plan: Sequence[Fact] = ()
    """The fields that differ."""
    counters: Mapping[str, Amounts] = field(default_factory=dict)
    dependencies: Sequence[Fact] = ()
    """Those that the case loads, and whose versions differ."""
    files: Sequence[str] = ()
    """The project's differing files that the case reads."""
    flame: Frame | None = None

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`."""
        return cls(
            **{
                **_with_amounts(data, "call_seconds", "device_seconds"),
                "causes": [Cause(**each) for each in data["causes"]],
                "functions": [
                    FunctionFinding(**_with_amounts(each, "calls", "own_seconds"))
                    for each in data["functions"]
                ],
                "kernels": list(map(_kernel, data["kernels"])),
                "plan": _facts(data["plan"]),
                "counters": _with_amounts(data["counters"], *data["counters"]),
                "dependencies": _facts(data["dependencies"]),
                "flame": data["flame"] and _frame(data["flame"]),
            }
        )


def _with_amounts(data: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {**data, **{name: data[name] and Amounts(**data[name]) for name in names}}


def _kernel(data: Mapping[str, Any]) -> KernelFinding:
    return KernelFinding(**_with_amounts({**data, "facts": _facts(data["facts"])}, "launches", "seconds"))


def _facts(data: Sequence[Mapping[str, str]]) -> list[Fact]:
    return [Fact(**each) for each in data]


def _frame(data: Mapping[str, Any]) -> Frame:
    return Frame(data["label"], Amounts(**data["seconds"]), list(map(_frame, data["children"])))
