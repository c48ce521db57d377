"""Graphs as text, side by side, with the changed lines marked."""

import difflib
import html
import re
from collections.abc import Container

import streamlit as st

from kernelgate.graph import Graph


def alone(graph: Graph) -> None:
    st.html(f'<div class="kg listings">{_listing("Before and after", graph, "span", ())}</div>')


def compared(before: Graph, after: Graph) -> None:
    matcher = difflib.SequenceMatcher(None, _unnumbered(before), _unnumbered(after), autojunk=False)
    changes = [each for each in matcher.get_opcodes() if each[0] != "equal"]
    removed = {at for _, start, end, _, _ in changes for at in range(start, end)}
    added = {at for _, _, _, start, end in changes for at in range(start, end)}
    sides = _listing("Before", before, "del", removed) + _listing("After", after, "ins", added)
    st.html(f'<div class="kg listings">{sides}</div>')


def _unnumbered(graph: Graph) -> list[str]:
    """One new node renumbers all that follow it, which is no change to them."""
    return re.sub(r"%\d+", "%", str(graph)).splitlines()


def _listing(title: str, graph: Graph, mark: str, marked: Container[int]) -> str:
    lines = []
    for at, line in enumerate(str(graph).splitlines()):
        tag = mark if at in marked else "span"
        lines.append(f"<{tag}>{html.escape(line)}</{tag}>")
    return f"<figure><figcaption>{title}</figcaption><samp>{''.join(lines)}</samp></figure>"
