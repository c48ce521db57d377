"""A report as blocks, which the terminal and Markdown both show. Names stay text in either."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from kernelgate.analysis.phrases import SCALED_UNITS, number, one_line, quantity

GITHUB_COMMENT_BYTES = 65_000
"""GitHub takes 65,536 characters; this leaves room for a line of one's own."""

_NAME_LENGTH = 240


class Name(str):
    """Text from a user or a benchmark, as against the report's own words."""


Text = str | Sequence[str]


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: Text


@dataclass(frozen=True)
class Table:
    title: str
    headers: Sequence[Text]
    rows: Sequence[Sequence[Text]]
    limit: int
    """The most rows to show. The rest are counted."""


@dataclass(frozen=True)
class Verbatim:
    text: str
    is_command: bool = False


Block = Heading | Paragraph | Table | Verbatim


def name_list(names: Iterable[str]) -> list[str]:
    return [part for name in names for part in (", ", Name(name))][1:]


def amount(value: float, unit: str) -> Text:
    """Any unit but seconds and bytes is a benchmark's own word."""
    if unit in SCALED_UNITS:
        return quantity(value, unit)
    return [number(value), *([" ", Name(unit)] if unit else [])]


def markdown(blocks: Sequence[Block]) -> str:
    """Tables lose their last rows until the whole fits in a GitHub comment."""
    rows = max((block.limit for block in blocks if isinstance(block, Table)), default=0)
    while True:
        text = "\n\n".join(_markdown_block(block, rows) for block in blocks) + "\n"
        if len(text.encode()) <= GITHUB_COMMENT_BYTES or not rows:
            return text
        rows = rows * 2 // 3


def _markdown_block(block: Block, most_rows: int) -> str:
    match block:
        case Heading():
            return f"## {block.text}"
        case Paragraph():
            return _marked(block.text)
        case Verbatim():
            fence = _fence(block.text, 3)
            body = "\n".join(map(one_line, block.text.splitlines()))
            return f"{fence}{'sh' if block.is_command else 'text'}\n{body}\n{fence}"
    shown = block.rows[: min(block.limit, most_rows)]
    cells = [list(map(_marked, row)) for row in (block.headers, ["---"] * len(block.headers), *shown)]
    lines = ("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in cells)
    rest = [left_out(len(block.rows) - len(shown))] if len(block.rows) > len(shown) else []
    return "\n\n".join([f"**{block.title}**", "\n".join(lines), *rest])


def left_out(count: int) -> str:
    return f"And {count} more: the JSON report has them all."


def _parts(text: Text) -> list[str]:
    parts = [text] if isinstance(text, str) else text
    return [Name(_shortened(one_line(part))) if isinstance(part, Name) else part for part in parts]


def _shortened(name: str) -> str:
    """Both ends are kept: a case's last parameter and an error's last line tell the most."""
    half = _NAME_LENGTH // 2
    return name if len(name) <= _NAME_LENGTH else f"{name[:half]} ... {name[-half:]}"


def plain(text: Text) -> str:
    return "".join(_parts(text))


def _marked(text: Text) -> str:
    """In a code span, nothing is a link, a mention or markup."""
    return "".join(code_span(part) if isinstance(part, Name) else part for part in _parts(text))


def code_span(name: str) -> str:
    fence, pad = _fence(name, 1), " " * ("`" in name or not name)
    return f"{fence}{pad}{name}{pad}{fence}"


def _fence(text: str, least: int) -> str:
    return "`" * max(least, max(map(len, re.findall("`+", text)), default=0) + 1)
