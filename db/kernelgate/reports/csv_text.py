"""Renders a table as CSV: all of its rows, with unrounded numbers in place of their words."""

import csv
import io
from typing import Any

from kernelgate.reports.document import Figure, Reference, Table, Text, figure_in, parts_of
from kernelgate.store.export import csv_cell
from kernelgate.store.records import Commit


def to_csv(table: Table[Any]) -> str:
    """A column of figures gives one for each of their values, and one ending in `_note` for other words."""
    headers, rows = table.cells(table.items)
    found: dict[str, list[object]] = {}
    for name, cells in zip(headers, zip(*rows, strict=True), strict=False):
        figures = list(map(figure_in, cells))
        words = list(map(_words, cells, figures))
        for ending in dict.fromkeys(ending for figure in figures if figure for ending in figure.values):
            found[name + ending] = [figure and figure.values.get(ending) for figure in figures]
        if any(words):
            found[f"{name}_note" if any(figures) else name] = list(words)
    stream = io.StringIO()
    csv.writer(stream).writerows(map(csv_cell, row) for row in (found, *zip(*found.values(), strict=True)))
    return stream.getvalue()


def _words(cell: Text, figure: Figure | None) -> str:
    def whole(part: str) -> str:
        return part.target.hash if isinstance(part, Reference) and isinstance(part.target, Commit) else part

    words = "".join(whole(part) for part in parts_of(cell) if part is not figure)
    return "" if words == "-" else words.strip(", ") if figure else words
