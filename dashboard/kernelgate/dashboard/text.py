"""Sentences as HTML. Not as Markdown, in which even escaped names become links and emoji."""

import html
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

import streamlit as st

from kernelgate.analysis.phrases import one_line


@dataclass(frozen=True)
class Link:
    label: str
    url: str

    @classmethod
    def to_page(cls, label: str, page: str, query: Mapping[str, str]) -> "Link":
        return cls(label, f"./{page}?{urlencode(query)}")


@dataclass(frozen=True)
class Folded:
    """Long text behind a few words."""

    label: str
    hidden: str


Part = str | Link | Folded
Words = Part | Sequence[Part]


def outside(label: str, url: str | None) -> Link | str:
    """A stored address is followed only if it is one on the web."""
    return Link(label, url) if url and url.lower().startswith(("https://", "http://")) else label


def parts_of(words: Words) -> Sequence[Part]:
    return [words] if isinstance(words, Part) else words


def to_html(words: Words) -> str:
    return "".join(map(_part, parts_of(words)))


def answer(words: Words) -> None:
    """A page's opening sentence."""
    st.html(f'<h1 class="kg">{to_html(words)}</h1>')


def heading(words: Words) -> None:
    st.html(f'<h2 class="kg">{to_html(words)}</h2>')


def say(*paragraphs: Words) -> None:
    _paragraphs("kg", paragraphs)


def aside(*paragraphs: Words) -> None:
    _paragraphs("kg aside", paragraphs)


def notice(words: Words) -> None:
    _paragraphs("kg notice", [words])


def command(lines: str) -> None:
    """To be copied. Streamlit's own code block loads a highlighter, which takes the browser 0.4 s."""
    st.html(f'<div class="kg command"><button>Copy</button><pre>{html.escape(lines)}</pre></div>')


def sentence(error: Exception) -> str:
    return f"Cause: {error}."


def _paragraphs(classes: str, paragraphs: Sequence[Words]) -> None:
    if body := "".join(f"<p>{to_html(each)}</p>" for each in paragraphs if each):
        st.html(f'<div class="{classes}">{body}</div>')


def _part(part: Part) -> str:
    if isinstance(part, str):
        return html.escape(one_line(part))
    if isinstance(part, Folded):
        return f"<details><summary>{_part(part.label)}</summary><code>{_part(part.hidden)}</code></details>"
    return f'<a href="{html.escape(part.url)}" rel="noreferrer">{_part(part.label)}</a>'
