"""Renders text as HTML. Not as Markdown, in which even escaped names become links and emoji."""

import html
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from urllib.parse import urlencode

import streamlit as st

from kernelgate.reports.document import Emphasis, Figure, Reference, Text, parts_of
from kernelgate.reports.html.plots import escaped

Resolver = Callable[[object], str | None]
"""Gives the address of a reference's target, if it has one."""

_resolver: ContextVar[Resolver | None] = ContextVar("resolver", default=None)


class Url(str):
    """A reference's target that is a URL already."""


def link_to_page(label: str, page: str, query: Mapping[str, str]) -> Reference:
    return Reference(label, page_address(page, query))


def page_address(page: str, query: Mapping[str, str]) -> Url:
    return Url(f"./{page}?{urlencode(query)}")


@contextmanager
def linking(resolver: Resolver) -> Iterator[None]:
    """Within this, references to stored things become links."""
    token = _resolver.set(resolver)
    try:
        yield
    finally:
        _resolver.reset(token)


def to_html(text: Text) -> str:
    return "".join(map(_part, parts_of(text)))


def answer(text: Text) -> None:
    """A page's opening sentence."""
    st.html(f'<h1 class="kg">{to_html(text)}</h1>')


def heading(text: Text, reveal: str = "") -> None:
    """The browser scrolls to a heading whenever its `reveal` takes a new value."""
    marker = f' data-reveal="{html.escape(reveal)}"' if reveal else ""
    st.html(f'<h2 class="kg"{marker}>{to_html(text)}</h2>')


def say(*paragraphs: Text) -> None:
    _paragraphs("kg", paragraphs)


def numbered(items: Sequence[Text]) -> None:
    st.html(f'<ol class="kg">{"".join(f"<li>{to_html(each)}</li>" for each in items)}</ol>')


def aside(*paragraphs: Text) -> None:
    _paragraphs("kg aside", paragraphs)


def notice(text: Text) -> None:
    _paragraphs("kg notice", [text])


def command(lines: str) -> None:
    """To be copied. Streamlit's own code block loads a highlighter, which takes the browser 0.4 s."""
    st.html(f'<div class="kg command"><button>Copy</button><pre>{html.escape(lines)}</pre></div>')


def sentence(error: Exception) -> str:
    return f"Cause: {error}."


def _paragraphs(classes: str, paragraphs: Sequence[Text]) -> None:
    if body := "".join(f"<p>{to_html(each)}</p>" for each in paragraphs if each):
        st.html(f'<div class="{classes}">{body}</div>')


def _part(part: str) -> str:
    words = escaped(part)
    if isinstance(part, Reference | Figure) and part.target and (address := _address_of(part.target)):
        return f'<a href="{html.escape(address)}" rel="noreferrer">{words}</a>'
    return f"<strong>{words}</strong>" if isinstance(part, Emphasis) else words


def _address_of(target: object) -> str | None:
    if isinstance(target, Url):
        return target
    resolver = _resolver.get()
    return resolver(target) if resolver else None
