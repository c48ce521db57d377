"""The table of pages, and what every page needs before and after it is drawn."""

import functools
from collections.abc import Callable
from importlib.resources import files

import streamlit as st

from kernelgate.dashboard import data, links, text
from kernelgate.dashboard.controls import View
from kernelgate.dashboard.data import OpenProject
from kernelgate.dashboard.views import (
    common,
    compare,
    heuristics,
    history,
    overview,
    regressions,
    roofline,
    tuning,
    variants,
)
from kernelgate.store.errors import NoDatabaseError, StoreError

Show = Callable[[View, OpenProject], None]

PAGES: dict[str, Show] = {
    "Overview": overview.show,
    "Variants": variants.show,
    "Tuning": tuning.show,
    "History": history.show,
    "Compare": compare.show,
    "Regressions": regressions.show,
    "Roofline": roofline.show,
}
# These open no database, so they work whatever state it is in.
PAGES_WITHOUT_RESULTS: dict[str, Callable[[View], None]] = {"Heuristics": heuristics.show}

_STYLE = files("kernelgate.dashboard").joinpath("style.css").read_text(encoding="utf-8")
_SCRIPT = files("kernelgate.dashboard").joinpath("page.js").read_text(encoding="utf-8")
# Streamlit fetches its named icons and emoji from the internet.
_ICON = files("kernelgate.dashboard").joinpath("icon.svg").read_text(encoding="utf-8")


def run() -> None:
    first, *others = *PAGES, *PAGES_WITHOUT_RESULTS
    pages = [
        st.Page(functools.partial(draw, first), title=first, url_path="home", default=True),
        *(st.Page(functools.partial(draw, title), title=title, url_path=title.lower()) for title in others),
        # The default page answers only at the root.
        st.Page(functools.partial(draw, first), title=first, url_path=first.lower(), visibility="hidden"),
    ]
    st.navigation(pages, position="top").run()


def draw(title: str) -> None:
    st.set_page_config(
        page_title=f"{title} - kernelgate", page_icon=_ICON, layout="wide", initial_sidebar_state=330
    )
    st.html(f"<style>{_STYLE}</style>")
    st.html(f"<script>{_SCRIPT}</script>", unsafe_allow_javascript=True)
    view = View()
    if title in PAGES_WITHOUT_RESULTS:
        PAGES_WITHOUT_RESULTS[title](view)
    else:
        _show_results(PAGES[title], view)
    view.finish()


def _show_results(show: Show, view: View) -> None:
    try:
        names = data.projects()
        name = view.choice("Project", "project", names, remembered=True, hidden=len(names) == 1)
        with data.opened(name) as project, text.linking(functools.partial(links.address_of, project.results)):
            show(view, project)
    except NoDatabaseError as error:
        text.answer("There are no results yet.")
        text.say(text.sentence(error))
        text.say(
            "To measure the library, or to bring in an asv project's results, run one of these and reload:"
        )
        common.offer_commands()
        text.say([text.link_to_page("Heuristics", "heuristics", {}), " needs no results."])
    except StoreError as error:
        text.answer("This cannot be shown.")
        text.say(text.sentence(error))
