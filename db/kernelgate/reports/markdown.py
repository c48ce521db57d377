"""Renders blocks as Markdown that fits a GitHub comment."""

import re
from collections.abc import Sequence

from kernelgate.reports.document import (
    Block,
    Emphasis,
    Heading,
    Name,
    NumberedList,
    PageOnly,
    Paragraph,
    Subheading,
    Table,
    Text,
    Verbatim,
    left_out,
    parts_of,
    shortened,
)
from kernelgate.wording import one_line

GITHUB_COMMENT_BYTES = 65_000
"""GitHub takes 65,536 characters; this leaves room for a line of one's own."""


def markdown(blocks: Sequence[Block]) -> str:
    """Tables lose their last rows until the whole fits."""
    rows = max((block.limit for block in blocks if isinstance(block, Table)), default=0)
    while True:
        text = "\n\n".join(filter(None, (_block(block, rows) for block in blocks))) + "\n"
        if len(text.encode()) <= GITHUB_COMMENT_BYTES or not rows:
            return text
        rows = rows * 2 // 3


def code_span(name: str) -> str:
    """In a code span, nothing is a link, a mention or markup."""
    fence, pad = _fence(name, 1), " " if "`" in name or not name else ""
    return f"{fence}{pad}{name}{pad}{fence}"


def _block(block: Block, most_rows: int) -> str:
    match block:
        case Heading():
            return f"## {block.text}"
        case Subheading():
            return f"### {_marked(block.text)}"
        case NumberedList():
            return "\n".join(f"{number}. {_marked(each)}" for number, each in enumerate(block.items, 1))
        case PageOnly():
            return ""
        case Paragraph():
            return _marked(block.text)
        case Verbatim():
            fence = _fence(block.text, 3)
            body = "\n".join(map(one_line, block.text.splitlines()))
            return f"{fence}{'sh' if block.is_command else 'text'}\n{body}\n{fence}"
    if not block.items:
        return ""
    headers, rows = block.cells(block.items[: min(block.limit, most_rows)])
    cells = [map(_marked, row) for row in (headers.values(), ["---"] * len(headers), *rows)]
    lines = ("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in cells)
    rest = [left_out(len(block.items) - len(rows))] if len(block.items) > len(rows) else []
    return "\n\n".join([f"**{block.title}**", "\n".join(lines), *rest])


def _marked(text: Text) -> str:
    def mark(part: str) -> str:
        if isinstance(part, Name):
            return code_span(shortened(part))
        return f"**{part}**" if isinstance(part, Emphasis) else part

    return "".join(map(mark, parts_of(text)))


def _fence(text: str, least: int) -> str:
    return "`" * max(least, max(map(len, re.findall("`+", text)), default=0) + 1)
