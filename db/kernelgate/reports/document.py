"""The blocks that a report is made of. A text is a list of parts, whose types say how each is rendered."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Self, TypeVar

from kernelgate.analysis.estimates import Ratio
from kernelgate.store.explanations import Frame
from kernelgate.wording import one_line

_NAME_LENGTH = 240
_NAMED = 3

Item = TypeVar("Item")


class Name(str):
    """Text from a user or a benchmark, as against the report's own words. It never becomes markup."""


class Reference(Name):
    """The name of something stored. The dashboard links it to the page that shows its target."""

    target: object

    def __new__(cls, name: str, target: object) -> Self:
        made = super().__new__(cls, name)
        made.target = target
        return made

    def __reduce__(self) -> tuple[Any, ...]:
        return Reference, (str(self), self.target)


class Figure(str):
    """A number in words. It keeps the unrounded values, which a CSV gives in their place."""

    values: Mapping[str, object]
    """By the ending that each adds to the column's name, such as "" and "_low"."""

    target: object
    """As a reference's, or None."""

    def __new__(cls, words: str, values: Mapping[str, object], target: object = None) -> Self:
        made = super().__new__(cls, words)
        made.values, made.target = values, target
        return made

    def __reduce__(self) -> tuple[Any, ...]:
        return Figure, (str(self), self.values, self.target)


class Emphasis(str):
    """The report's own words, to stand out."""


Text = str | Sequence[str]


@dataclass(frozen=True)
class Heading:
    """A report's title, in its own words."""

    text: str


@dataclass(frozen=True)
class Subheading:
    """The title of a part of a report."""

    text: Text


@dataclass(frozen=True)
class NumberedList:
    """Sentences whose order matters."""

    items: Sequence[Text]


@dataclass(frozen=True)
class Paragraph:
    """Running text."""

    text: Text


@dataclass(frozen=True)
class Table(Generic[Item]):
    """A row for each item. A row is worded only when it is shown, since there may be thousands."""

    key: str
    """Names its CSV file, and its place in a page's URL."""
    title: str
    columns: Mapping[str, Text]
    """Each header, by the column's name in the CSV."""
    items: Sequence[Item]
    row: Callable[[Item], Sequence[Text]]
    limit: int = 200
    """The most rows to print. The rest are counted."""

    def cells(self, items: Sequence[Item]) -> tuple[dict[str, Text], list[list[Text]]]:
        """The columns and rows for those items, less the columns that are empty in all of them."""
        rows = list(map(self.row, items))
        kept = [
            (at, name)
            for at, name in enumerate(self.columns)
            if not rows or any(row[at] not in ("", "-", []) for row in rows)
        ]
        return {name: self.columns[name] for _, name in kept}, [[row[at] for at, _ in kept] for row in rows]


@dataclass(frozen=True)
class Verbatim:
    """A log, or a command to copy."""

    text: str
    is_command: bool = False


class Interval(NamedTuple):
    """One row of an interval plot."""

    name: str
    ratio: Ratio
    finding: str
    limit: float
    """The ratio at its threshold."""


@dataclass(frozen=True)
class IntervalPlot:
    """Ratios with their intervals, on one axis."""

    rows: Sequence[Interval]
    caption: str


@dataclass(frozen=True)
class FlameGraph:
    """A differential flame graph."""

    root: Frame


@dataclass(frozen=True)
class PageOnly:
    """What a page shows, and the terminal and Markdown leave out."""

    blocks: Sequence["IntervalPlot | FlameGraph | Table[Any]"]


Block = Heading | Subheading | Paragraph | NumberedList | Table[Any] | Verbatim | PageOnly


def columns(*names: str, **headers: Text) -> dict[str, Text]:
    """For a table: first the columns whose header is their name, then the others."""
    return {name: name.replace("_", " ") for name in names} | headers


def parts_of(text: Text) -> list[str]:
    return [text] if isinstance(text, str) else list(text)


def figure_in(text: Text) -> Figure | None:
    return next((part for part in parts_of(text) if isinstance(part, Figure)), None)


def joined(texts: Iterable[Text], separator: str = ", ") -> list[str]:
    return [part for text in texts for part in (separator, *parts_of(text))][1:]


def and_joined(texts: Sequence[Text]) -> list[str]:
    return joined([joined(texts[:-1]), texts[-1]], " and ") if len(texts) > 1 else joined(texts)


def few_names(names: Sequence[str]) -> list[str]:
    """The first few, and a count of the rest."""
    parts = joined(map(Name, names[:_NAMED]))
    return [*parts, f" and {len(names) - _NAMED} more"] if len(names) > _NAMED else parts


def shortened(name: str) -> str:
    """On one line. Both ends are kept: a case's last parameter and an error's last line tell the most."""
    name, half = one_line(name), _NAME_LENGTH // 2
    return name if len(name) <= _NAME_LENGTH else f"{name[:half]} ... {name[-half:]}"


def plain(text: Text) -> str:
    return "".join(shortened(part) if isinstance(part, Name) else part for part in parts_of(text))


def left_out(count: int) -> str:
    return f"And {count} more: the JSON report has them all."
