"""Widgets that keep the view in the URL, and text that stays text."""

import html
from collections.abc import Callable, Sequence

import streamlit as st


def choice(
    label: str,
    key: str,
    options: Sequence[str],
    default: str | None = None,
    shown: Callable[[str], str] = str,
) -> str:
    """A select box mirrored in the URL. A link whose value is gone falls back to the default."""
    linked = st.query_params.get(key)
    st.session_state[key] = linked if linked in options else default or options[0]

    def remember() -> None:
        st.query_params[key] = st.session_state[key]

    chosen = st.selectbox(label, options, key=key, format_func=shown, on_change=remember)
    return str(chosen)


def answer(text: str) -> None:
    """A page's opening sentence. It is not Markdown, in which even escaped names become links."""
    st.html(f"<p><strong>{html.escape(text)}</strong></p>")
