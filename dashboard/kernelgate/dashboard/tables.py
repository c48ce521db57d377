"""Renders a report's tables: a page of rows in words, and all the rows as CSV."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import streamlit as st

from kernelgate.dashboard import text
from kernelgate.dashboard.controls import View
from kernelgate.reports.csv_text import to_csv
from kernelgate.reports.document import Name, Reference, Table, Text, parts_of

Item = TypeVar("Item")

_ROWS = 20
_LONGEST_UNBROKEN = 26
_LONGEST_UNFOLDED, _FOLDED_LABEL = 160, 80


def show_tables(view: View, tables: Iterable[Table[Any]]) -> None:
    for table in tables:
        show_table(view, table)


def show_table(view: View, table: Table[Any]) -> None:
    if not table.items:
        return
    with st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="bottom"):
        text.heading(table.title)
        shown = some_of(view, f"{table.key}-from", table.items, min(table.limit, _ROWS), "Rows")
        st.download_button(
            "Download CSV",
            lambda: to_csv(table),
            f"{table.key}.csv",
            "text/csv",
            key=f"{table.key}-csv",
            on_click="ignore",
        )
    headers, rows = table.cells(shown)
    head = "".join(f"<th>{text.to_html(header)}</th>" for header in headers.values())
    body = "".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in rows)
    markup = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    st.html(f'<div class="kg {table.key}">{markup}</div>')


def some_of(
    view: View, key: str, items: Sequence[Item], most: int, label: str, *, inline: bool = True
) -> Sequence[Item]:
    """With a control for the rest, if there are more."""
    if len(items) <= most:
        return items
    pages = {
        str(at + 1 if at else ""): f"{at + 1:,} to {min(at + most, len(items)):,} of {len(items):,}"
        for at in range(0, len(items), most)
    }
    start = int(view.choice(label, key, pages, inline=inline) or 1) - 1
    return items[start : start + most]


def _cell(words: Text) -> str:
    parts = parts_of(words)
    kind = "short" if sum(map(len, parts)) <= _LONGEST_UNBROKEN else "long"
    return f'<td class="{kind}">{"".join(map(_folded, parts))}</td>'


def _folded(part: str) -> str:
    """A long reason or log stands behind its first words."""
    if len(part) <= _LONGEST_UNFOLDED or not isinstance(part, Name) or isinstance(part, Reference):
        return text.to_html(part)
    label, whole = text.to_html(f"{part[:_FOLDED_LABEL]}…"), text.to_html(part)
    return f"<details><summary>{label}</summary><code>{whole}</code></details>"
