"""The page, its text and its tables."""

import base64
import hashlib
import math
from collections.abc import Sequence
from importlib import resources
from typing import Any

from kernelgate.reports.document import (
    Block,
    Emphasis,
    Figure,
    FlameGraph,
    Heading,
    IntervalPlot,
    Name,
    NumberedList,
    PageOnly,
    Paragraph,
    Subheading,
    Table,
    Text,
    Verbatim,
    figure_in,
    left_out,
    parts_of,
    plain,
)
from kernelgate.reports.html import plots
from kernelgate.reports.html.flames import flame_graph
from kernelgate.reports.html.plots import escaped

_MOST_ROWS = 5000
_LONGEST_UNBROKEN = 30


def page(blocks: Sequence[Block]) -> str:
    """Its policy lets the browser run the page's own script alone, and fetch nothing."""
    style, script = (
        resources.files(__package__).joinpath(name).read_text("utf-8") for name in ("page.css", "page.js")
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    title = next((each.text for each in blocks if isinstance(each, Heading)), "Report")
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        '<meta http-equiv="Content-Security-Policy" '
        f"content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'\">\n"
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>kernelgate: {escaped(title)}</title>\n<style>{style}</style></head>\n"
        f"<body><main>\n{_blocks(blocks)}\n</main><script>{script}</script></body></html>\n"
    )


def _blocks(blocks: Sequence[Block | IntervalPlot | FlameGraph]) -> str:
    return "\n".join(filter(None, map(_block, blocks)))


def _block(block: Block | IntervalPlot | FlameGraph) -> str:
    match block:
        case Heading():
            return f"<h1>{escaped(block.text)}</h1>"
        case Subheading():
            return f"<h2>{_text(block.text)}</h2>"
        case Paragraph():
            return f"<p>{_text(block.text)}</p>"
        case NumberedList():
            return f"<ol>{''.join(f'<li>{_text(each)}</li>' for each in block.items)}</ol>"
        case Verbatim():
            return "<pre>" + "\n".join(map(escaped, block.text.splitlines())) + "</pre>"
        case PageOnly():
            return _blocks(block.blocks)
        case IntervalPlot():
            return plots.interval_plot(block)
        case FlameGraph():
            return flame_graph(block)
    return _table(block)


def _table(table: Table[Any]) -> str:
    if not table.items:
        return ""
    headers, rows = table.cells(table.items[:_MOST_ROWS])
    figures = [[figure_in(cell) for cell in column] for column in zip(*rows, strict=True)]
    drawings = list(map(plots.drawings, figures))
    head = "".join(f'<th scope="col"><button>{_text(each)}</button></th>' for each in headers.values())
    body = "\n".join(
        "<tr>"
        + "".join(_cell(cell, figures[at][number], drawings[at][number]) for at, cell in enumerate(row))
        + "</tr>"
        for number, row in enumerate(rows)
    )
    rest = f"<p>{left_out(len(table.items) - len(rows))}</p>" if len(table.items) > len(rows) else ""
    return (
        f'<h3>{escaped(table.title)}</h3><div class="table"><table><thead><tr>{head}</tr></thead>'
        f"<tbody>\n{body}\n</tbody></table></div>{rest}"
    )


def _cell(text: Text, figure: Figure | None, drawing: str) -> str:
    value = figure.values.get("") if figure else None
    order = (
        f' data-value="{min(max(value, -1e308), 1e308)!s}"'
        if isinstance(value, int | float) and not math.isnan(value)
        else ""
    )
    if figure and "_rounds" in figure.values:
        summary = f"{drawing} {value}"
        return f'<td class="rounds"{order}><details><summary>{summary}</summary>{_text(text)}</details></td>'
    kind = "short" if len(plain(text)) <= _LONGEST_UNBROKEN else "long"
    return f'<td class="{kind}"{order}>{drawing}{_text(text)}</td>'


def _text(text: Text) -> str:
    def marked(part: str) -> str:
        if isinstance(part, Name):
            return f"<code>{escaped(part)}</code>"
        return f"<strong>{escaped(part)}</strong>" if isinstance(part, Emphasis) else escaped(part)

    return "".join(map(marked, parts_of(text)))
