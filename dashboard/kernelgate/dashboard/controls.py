"""Widgets whose values live in the URL, so that a link opens the same view."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import streamlit as st

from kernelgate.dashboard import text
from kernelgate.reports.document import Reference
from kernelgate.wording import listed, one_line

Options = Sequence[str] | Mapping[str, str]
"""Values, or labels by their values."""

_CHANGED, _REMEMBERED = "changed by the reader", "remembered"


def change(key: str, value: str) -> None:
    """For a callback: the page is then drawn as if the URL said so."""
    st.session_state.setdefault(_CHANGED, {})[key] = value


class View:
    """One drawing of a page: what its URL asks for, and what it shows."""

    def __init__(self) -> None:
        self._changed = st.session_state.get(_CHANGED, {})
        self._asked = st.query_params.to_dict() | self._changed
        # After a change, the controls that depend on it lose their values as a matter of course.
        self._is_link = not self._changed
        self._gone: list[str] = []
        self._shown: dict[str, str] = {}
        self._top = st.empty()

    def value(
        self, key: str, options: Options, default: str | None = None, *, remembered: bool = False
    ) -> str:
        """With no widget. A remembered one goes along from page to page, once the reader has chosen it."""
        memory = st.session_state.setdefault(_REMEMBERED, {})
        asked = self._asked.get(key)
        if asked is not None and asked not in options and self._is_link:
            self._gone.append(f"{key} {asked!r}")
        usual = default if default in options else next(iter(options))
        wishes = (asked, memory.get(key) if remembered else None)
        chosen = str(next((wish for wish in wishes if wish in options), usual))
        if remembered and (chosen != usual or key in self._changed):
            memory[key] = chosen
        if chosen:
            self._shown[key] = chosen
        return chosen

    def choice(
        self,
        label: str,
        key: str,
        options: Options,
        default: str | None = None,
        *,
        remembered: bool = False,
        hidden: bool = False,
        inline: bool = False,
        width: int = 230,
    ) -> str:
        """In the sidebar, unless it is inline. The label is Markdown."""
        chosen = self.value(key, options, default, remembered=remembered)
        if not hidden:
            labels = _distinct_labels(options)
            (st if inline else st.sidebar).selectbox(
                label,
                list(labels),
                format_func=labels.__getitem__,
                width=width if inline else "stretch",
                **self._bound(key, chosen),
            )
        return chosen

    def tabs(self, key: str, options: Mapping[str, str]) -> str:
        """Only the chosen one is drawn."""
        chosen = self.value(key, options)
        st.segmented_control(
            "View",
            list(options),
            format_func=options.__getitem__,
            required=True,
            label_visibility="collapsed",
            **self._bound(key, chosen),
        )
        return chosen

    def search(self, label: str, key: str) -> str:
        if typed := self._asked.get(key, ""):
            self._shown[key] = typed
        st.sidebar.text_input(label, **self._bound(key, typed))
        return str(typed).strip().lower()

    def typed(self, label: str, key: str, default: str) -> str:
        """Emptying the box brings the default back. The label is Markdown."""
        typed = self._shown[key] = str(self._asked.get(key, "")).strip() or default
        st.sidebar.text_input(label, **self._bound(key, typed))
        return typed

    def asked(self, key: str) -> str:
        return str(self._asked.get(key, ""))

    def was_changed(self, key: str) -> bool:
        """Whether the reader has just chosen it."""
        return key in self._changed

    def linked(self, key: str) -> str:
        """What a link asks for; nothing after a change by the reader."""
        return self.asked(key) if self._is_link else ""

    def redirect(self, key: str, value: str) -> None:
        """Takes the link to ask for this value, which stands for the one that it names."""
        self._asked[key] = value

    def keep_asked(self) -> None:
        """For a page that cannot yet tell which of the link's values are there."""
        self._shown = self._asked | self._shown

    def link(self, label: str, page: str, **query: str) -> Reference:
        return text.link_to_page(label, page, {"project": self._shown["project"], **query})

    def link_here(self, label: str, page: str, **changes: str) -> Reference:
        """To the view so far, with those changes."""
        return text.link_to_page(label, page, self._shown | changes)

    def finish(self) -> None:
        if self._gone and self._shown:
            with self._top:
                text.notice(f"This link names {listed(self._gone)}, which is not here. The default is shown.")
        st.session_state.pop(_CHANGED, None)
        # Once a page, since each writing adds a step to the browser's history.
        if self._shown and self._shown != st.query_params.to_dict():
            st.query_params.from_dict(self._shown)

    def _bound(self, key: str, value: str) -> dict[str, Any]:
        st.session_state[key] = value
        return {"key": key, "on_change": lambda: change(key, st.session_state[key])}


def _distinct_labels(options: Options) -> dict[str, str]:
    """The browser answers with the label, so no two may be the same."""
    seen: Counter[str] = Counter()
    labels = {}
    for value in options:
        label = one_line(options[value] if isinstance(options, Mapping) else value)
        seen[label] += 1
        labels[value] = f"{label} ({seen[label]})" if seen[label] > 1 else label
    return labels
