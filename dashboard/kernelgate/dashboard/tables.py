"""Tables that wrap long names and hold links. The page gets some rows in words, the CSV all in numbers."""

import csv
import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

import streamlit as st

from kernelgate.analysis.ratios import Ratio
from kernelgate.dashboard import text
from kernelgate.dashboard.controls import View
from kernelgate.dashboard.text import Words
from kernelgate.reports.json_forms import ratio_json
from kernelgate.store.export import csv_cell

Item = TypeVar("Item")
Record = Mapping[str, object]

_ROWS = 40
_LONGEST_UNBROKEN = 26


def table(
    view: View, name: str, title: str, items: Sequence[Item], headers: Sequence[str],
    row: Callable[[Item], Sequence[Words]], records: Callable[[Item], Iterable[Record]], rows: int = _ROWS,
) -> None:  # fmt: skip
    """`name` is that of the file, and of the table's place in the URL. An empty column is left out."""
    if not items:
        return
    with st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="bottom"):
        text.heading(title)
        shown = some_of(view, f"{name}-from", items, rows, "Rows")
        st.download_button(
            "Download CSV", lambda: to_csv([each for item in items for each in records(item)]),
            f"{name}.csv", "text/csv", key=f"{name}-csv", on_click="ignore",
        )  # fmt: skip
    cells = list(map(row, shown))
    kept = [at for at in range(len(headers)) if any(each[at] not in ("", "-", []) for each in cells)]
    head = "".join(f"<th>{text.to_html(headers[at])}</th>" for at in kept)
    body = "".join(f"<tr>{''.join(_cell(each[at]) for at in kept)}</tr>" for each in cells)
    st.html(
        f'<div class="kg {name}"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'
    )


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


def ratio_fields(name: str, ratio: Ratio | None) -> Record:
    fields = ratio_json(ratio) or {}
    return {name: fields.get("ratio"), f"{name}_low": fields.get("low"), f"{name}_high": fields.get("high")}


def to_csv(records: Sequence[Record]) -> str:
    stream = io.StringIO()
    writer = csv.writer(stream)
    columns = list(dict.fromkeys(name for record in records for name in record))
    writer.writerow(map(csv_cell, columns))
    writer.writerows([csv_cell(record.get(name)) for name in columns] for record in records)
    return stream.getvalue()


def _cell(words: Words) -> str:
    length = sum(len(part if isinstance(part, str) else part.label) for part in text.parts_of(words))
    is_short = length <= _LONGEST_UNBROKEN and not isinstance(words, text.Folded)
    return f'<td class="{"short" if is_short else "long"}">{text.to_html(words)}</td>'
