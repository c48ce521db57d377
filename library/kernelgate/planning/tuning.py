"""Tuning files: the rules that say which configuration `auto` takes for which problems, on one device."""

import functools
import hashlib
import os
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from kernelgate.planning.parameters import Configuration

VARIABLE = "KERNELGATE_TUNING"
FORMAT = 1
MOST_BYTES = 1 << 20

Key = Mapping[str, str | int]
"""What a tuning file sees of a problem: its sizes, and words such as its dtype."""

_SIZES = re.compile(r"([0-9]{1,18})(?:\.\.([0-9]{1,18})(?:/([1-9][0-9]{0,8}))?)?")
_HEADERS = (
    (r"kernelgate tuning ([0-9]{1,9})", f"kernelgate tuning {FORMAT}"),
    (r"device: *(.+)", "device: NAME"),
    (r"operations: *((?:\w+(?:, *\w+)*)?)", "operations: NAME, NAME"),
)


class TuningError(ValueError):
    """A tuning file cannot be used. The message names the file and the line."""


class Rule(NamedTuple):
    """One line of a tuning file."""

    operation: str
    conditions: Mapping[str, str | range]
    configuration: Configuration
    remark: str = ""
    line: int = 0

    def covers(self, key: Key) -> bool:
        return key.keys() == self.conditions.keys() and all(
            key[name] in wanted if isinstance(wanted, range) else key[name] == wanted
            for name, wanted in self.conditions.items()
        )

    @property
    def is_exact(self) -> bool:
        return all(isinstance(each, str) or len(each) == 1 for each in self.conditions.values())

    def __str__(self) -> str:
        conditions = " ".join(f"{name}={_written(wanted)}" for name, wanted in self.conditions.items())
        rule = f"{self.operation} {conditions} -> {self.configuration}"
        return f"{rule}  # {self.remark}" if self.remark else rule


@dataclass(frozen=True, eq=False)
class Tuning:
    """A tuning file's content."""

    device: str
    rules: Sequence[Rule]
    """The first that covers a problem decides."""
    path: str = ""

    @property
    def operations(self) -> list[str]:
        return list(dict.fromkeys(rule.operation for rule in self.rules))

    @property
    def label(self) -> str:
        """The file's name, and a digest of what it decides."""
        decided = [self.device, *(str(rule._replace(remark="")) for rule in self.rules)]
        return f"{Path(self.path).name} {hashlib.sha256(repr(decided).encode()).hexdigest()[:8]}"

    def rule_for(self, operation: str, key: Key) -> Rule | None:
        return next((rule for rule in self.rules if rule.operation == operation and rule.covers(key)), None)

    def fault(self, line: int, cause: object) -> TuningError:
        return TuningError(f"{self.path}, line {line}: {cause}")

    def other_device(self, device: str) -> str:
        return f"{self.path} is not applied: it was tuned on {self.device}, and this device is {device}"

    def text(self) -> str:
        lines = [
            f"kernelgate tuning {FORMAT}",
            f"device: {self.device}",
            f"operations: {', '.join(self.operations)}".rstrip(),
            "",
            "# The first rule that covers a call decides. 88..192/8 means 88, 96, and so on to 192.",
            *map(str, self.rules),
            "end",
        ]
        return "\n".join(lines) + "\n"


def read_tuning(path: Path) -> Tuning:
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise TuningError(f"cannot read the tuning file {path} ({error.strerror})") from None
    if len(content) > MOST_BYTES:
        raise TuningError(f"{path} is past the limit of {MOST_BYTES >> 20} MiB for a tuning file")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise TuningError(f"{path}, line {line}: this is not UTF-8 text") from None
    return _parsed(text, str(path))


def named_by(variables: Mapping[str, str | None]) -> Tuning | None:
    """The file of $KERNELGATE_TUNING, whatever its device. Messages give its name without its folder."""
    path = variables.get(VARIABLE)
    return replace(read_tuning(Path(path)), path=Path(path).name) if path else None


def in_force(device: str) -> Tuning | None:
    """The file that $KERNELGATE_TUNING names, if it is for that device. A device with no name has none."""
    path = os.environ.get(VARIABLE)
    return _applied(path, device) if path and device else None


@functools.cache
def _applied(path: str, device: str) -> Tuning | None:
    tuning = read_tuning(Path(path))
    if tuning.device == device:
        return tuning
    warnings.warn(tuning.other_device(device), RuntimeWarning, stacklevel=2)
    return None


def _parsed(text: str, path: str) -> Tuning:
    lines, number = _meaningful(text), 1
    try:
        headers: list[str] = []
        for pattern, example in _HEADERS:
            number, line, _ = next(lines, (number, "", ""))
            if not (found := re.fullmatch(pattern, line)):
                raise ValueError(f"a tuning file has {example!r} here")
            if not headers and int(found[1]) != FORMAT:
                raise ValueError(f"its format is {found[1]}, and this kernelgate reads {FORMAT}: upgrade it")
            headers.append(found[1])
        rules, operations = [], re.findall(r"\w+", headers[2])
        for number, line, remark in lines:
            if line == "end":
                break
            rules.append(_rule(line, operations)._replace(remark=remark, line=number))
        else:
            raise ValueError("the file stops here, without its last line, 'end': it may be cut short")
        if rest := next(lines, None):
            number = rest[0]
            raise ValueError("nothing may follow the line 'end'")
    except ValueError as error:
        raise TuningError(f"{path}, line {number}: {error}") from None
    return Tuning(headers[1], rules, path)


def _meaningful(text: str) -> Iterator[tuple[int, str, str]]:
    """Each line's number, its text and its comment."""
    for number, line in enumerate(text.splitlines(), 1):
        content, _, remark = line.partition("#")
        if content.strip():
            yield number, " ".join(content.split()), remark.strip()


def _rule(line: str, operations: Sequence[str]) -> Rule:
    problem, arrow, configuration = line.partition("->")
    operation, *pairs = re.sub(" ?= ?", "=", problem).split() or [""]
    if not arrow:
        raise ValueError("a rule is like: gemm dtype=float32 m=64..128 ... -> tiled(rows=64)")
    if operation not in operations:
        raise ValueError(f"{operation!r} is not among the file's operations: {', '.join(operations)}")
    conditions: dict[str, str | range] = {}
    for pair in pairs:
        name, _, value = pair.partition("=")
        if not name.isidentifier() or name in conditions:
            raise ValueError(f"{pair!r} is not like m=64, with each name once")
        conditions[name] = value if value.isidentifier() else _sizes(pair, value)
    return Rule(operation, conditions, Configuration.parse(configuration))


def _sizes(pair: str, text: str) -> range:
    found = _SIZES.fullmatch(text)
    if not found or not (sizes := range(int(found[1]), int(found[2] or found[1]) + 1, int(found[3] or 1))):
        raise ValueError(f"{pair!r} is not like m=64, m=64..128 or m=64..128/8")
    return sizes


def _written(wanted: str | range) -> str:
    if isinstance(wanted, str):
        return wanted
    if len(wanted) == 1:
        return str(wanted[0])
    return f"{wanted[0]}..{wanted[-1]}" + (f"/{wanted.step}" if wanted.step > 1 else "")
