"""What needs attention?"""

import math
from collections import Counter

import streamlit as st

from kernelgate.analysis.events import Event, Shift
from kernelgate.analysis.phrases import count
from kernelgate.analysis.steps import LASTING
from kernelgate.dashboard import controls, text
from kernelgate.dashboard.charts import figures, history
from kernelgate.dashboard.controls import View
from kernelgate.dashboard.data import Project
from kernelgate.dashboard.serving import serves_this_machine_alone
from kernelgate.dashboard.tables import table
from kernelgate.dashboard.text import Words
from kernelgate.dashboard.views import common
from kernelgate.dashboard.views.events import commit_range, event_table
from kernelgate.history.changes import Changes
from kernelgate.reports.changes import Listing, case_counts, cause_words, shift_cells, shift_json, state_words
from kernelgate.store.database import Database
from kernelgate.store.notices import save_notices

_EVERY = "all"
_ROWS = 15
_LONGEST_NOTE = 2000


def show(view: View, project: Project) -> None:
    survey = common.surveyed(project)
    if survey is None:
        text.answer("The events are not known yet.")
        view.keep_asked()
        return
    changes = survey.changes
    if not (changes.events or project.ledger.has_history):
        text.answer("With so little history, it is too early for regressions.")
        text.say(
            f"They show in a night's pairs, or after {2 * LASTING} runs in one place. This measures a night:"
        )
        text.command(project.source.command("nightly"))
        return
    states = list(map(changes.state_of, changes.events))
    counts = Counter[str](states)
    text.answer(
        _answer(
            changes, [event for event, state in zip(changes.events, states, strict=True) if state == "open"]
        )
    )
    text.aside(
        f"{project.name} has {count(len(states), 'event')} in {changes.series:,} series over "
        f"{count(len(changes.commits), 'commit')}."
        + f" Without pairs, a step needs {LASTING} runs at each level, and often as many nights."
        * (not states)
    )
    if not states:
        return
    options = {_EVERY: f"all ({len(states)})"} | {
        each: f"{each} ({counts[each]})" for each in history.EVENT_MARKS
    }
    wanted, typed = view.choice("State", "state", options), view.search("Cases containing", "find")
    shown = [
        event
        for event, state in zip(changes.events, states, strict=True)
        if wanted in (_EVERY, state)
        and (not typed or any(typed in shift.case.lower() for shift in event.shifts))
    ]
    chosen = _choose(view, changes, shown)
    if chosen is None:
        text.say("No event matches the choices in the sidebar.")
        return
    figures.draw(history.events(changes, shown, chosen), picks=["event"])
    text.aside(
        "Each mark is an event's geomean, and its whisker spans its cases. Above 1x is worse. "
        "Click one to open it."
    )
    _event(view, project, Listing(changes, [chosen]), chosen)
    event_table(view, "Events, newest first", Listing(changes, shown), _ROWS, wanted)


def _answer(changes: Changes, opened: list[Event]) -> str:
    if not opened:
        return "Nothing needs attention: no regression is open."
    worst = max(opened, key=lambda event: event.shifts[0].harm)
    verb = "needs" if len(opened) == 1 else "need"
    return (
        f"{count(len(opened), 'open regression')} {verb} attention. The worst, {changes.id_of(worst)}, made "
        f"{count(len(worst.worse), 'case')} up to {math.exp(worst.shifts[0].harm):.2f}x worse."
    )


def _choose(view: View, changes: Changes, shown: list[Event]) -> Event | None:
    """A link may name an event that has since left the chosen state."""
    by_id = {changes.id_of(event): event for event in changes.events}
    options = {changes.id_of(event): event for event in shown}
    if (asked := view.linked("event")) in by_id:
        options.setdefault(asked, by_id[asked])
    if not options:
        return None
    worst = max(
        options, key=lambda key: (changes.state_of(options[key]) == "open", options[key].shifts[0].harm)
    )
    labels = {key: f"{key}: {case_counts(event)}" for key, event in options.items()}
    return options[view.choice("Event", "event", labels, worst)]


def _event(view: View, project: Project, listing: Listing, event: Event) -> None:
    changes = listing.changes
    text.heading([f"Event {changes.id_of(event)}: ", *text.parts_of(state_words(listing, event))])
    notice = changes.acknowledgement(event)
    moved = f"{count(len(event.shifts), 'case')} ({case_counts(event)}) by {event.ratio:.3f}x in geomean"
    commits, cause = commit_range(listing, event.span), cause_words(listing, event)
    text.say(
        [f"It moved {moved}, in ", *commits, ". Its cause: ", *cause],
        f"Acknowledged on {notice.given_at:%Y-%m-%d}: {notice.note}" if notice else "",
    )
    if command := listing.bisect_command(event):
        text.command(command)
    if event.worse and event.recovered_at is None:
        _acknowledging(project, changes, event)

    def row(shift: Shift) -> list[Words]:
        setting = project.ledger.setting_showing(shift)
        link = common.history_link(view, shift.case, setting, shift, span="all")
        return [
            [link, " (higher is better)" * (shift.direction < 0)],
            common.describe_place(shift.place), *shift_cells(shift),
        ]  # fmt: skip

    table(
        view,
        "cases",
        "Its cases, worst first",
        event.shifts,
        ("case", "where", "new level", "ratio", "seen in"),
        row,
        lambda shift: [shift_json(listing, event, shift)],
        rows=8,
    )


def _acknowledging(project: Project, changes: Changes, event: Event) -> None:
    name = changes.id_of(event)
    if not serves_this_machine_alone():
        text.aside("Acknowledging is off, since this serves other hosts. This does it:")
        text.command(
            project.source.command(
                "changes", "--acknowledge", name, "--note", "TEXT", "--project", project.name
            )
        )
        return
    with st.form(f"acknowledge {name}", clear_on_submit=True, border=False), st.container(horizontal=True):
        note = st.text_input(
            "Note", placeholder="Why is this accepted?", label_visibility="collapsed", max_chars=_LONGEST_NOTE
        )
        is_sent = st.form_submit_button("Acknowledge")
    if is_sent and not note.strip():
        text.notice("An acknowledgement needs a note.")
    elif is_sent:
        with Database(project.source.db, writable=True) as database:
            save_notices(database, project.name, changes.notices_for(event, note=note))
        controls.change("event", name)
        controls.change("state", _EVERY)
        st.rerun()
