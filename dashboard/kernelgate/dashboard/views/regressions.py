"""What needs attention?"""

import math
from collections import Counter
from dataclasses import replace

import streamlit as st

from kernelgate.analysis.events import Event
from kernelgate.analysis.fitting import LASTING
from kernelgate.dashboard import controls, text
from kernelgate.dashboard.charts import figures, history
from kernelgate.dashboard.controls import View
from kernelgate.dashboard.data import OpenProject
from kernelgate.dashboard.serving import serves_this_machine_alone
from kernelgate.dashboard.source import Source
from kernelgate.dashboard.tables import show_table, show_tables
from kernelgate.dashboard.views import common
from kernelgate.history.changes import Changes
from kernelgate.history.health import Health, HealthState
from kernelgate.reports import numbers
from kernelgate.reports.changes import EventReport, case_counts
from kernelgate.reports.document import Text, parts_of
from kernelgate.reports.health import health_headline, health_tables
from kernelgate.store.acknowledgements import save_acknowledgements
from kernelgate.store.database import Database
from kernelgate.store.errors import StoreError
from kernelgate.wording import count

_EVERY = "all"
_ROWS, _PROBLEM_ROWS = 15, 5
_LONGEST_NOTE = 2000
_REFUSAL = "why the acknowledgement was not saved"


def show(view: View, project: OpenProject) -> None:
    progress = common.searched(project)
    health = project.health(progress)
    text.answer(_answer(health))
    if refusal := st.session_state.pop(_REFUSAL, None):
        text.notice(refusal)
    show_tables(view, (replace(table, limit=_PROBLEM_ROWS) for table in health_tables(health)))
    if progress.found is None:
        view.keep_asked()
        return
    changes = progress.found.changes
    if not (changes.events or health.has_history):
        text.say(f"A step shows in a night's pairs, or after {2 * LASTING} runs. This measures a night:")
        text.command(project.source.command("nightly"))
        return
    text.aside(EventReport(changes, ()).overview())
    if not changes.events:
        return
    shown = _filtered(view, changes)
    if (chosen := _choose(view, changes, shown)) is None:
        text.say("No event matches the choices in the sidebar.")
        return
    figures.draw(history.events(changes, shown, chosen), picks=["event"])
    text.aside("Each mark is an event's geomean, and its whisker spans its cases. Click one to open it.")
    _event(view, project, EventReport(changes, [chosen]), chosen)
    show_table(view, replace(EventReport(changes, shown).table(), limit=_ROWS))


def _answer(health: Health) -> Text:
    if health.state is HealthState.HEALTHY:
        return "Nothing needs attention: no regression is open."
    if not (health.changes and health.regressions):
        return health_headline(health)
    worst = max(health.regressions, key=lambda event: event.points[0].harm)
    harm = numbers.factor(math.exp(worst.points[0].harm))
    name, cases = health.changes.id_of(worst), count(len(worst.worse), "case")
    said = f" The worst regression, {name}, made {cases} up to {harm} worse."
    return [*health_headline(health), said]


def _filtered(view: View, changes: Changes) -> list[Event]:
    states = list(map(changes.state_of, changes.events))
    counts = Counter[str](states)
    options = {_EVERY: f"all ({len(states)})"} | {
        each: f"{each} ({counts[each]})" for each in history.EVENT_MARKS
    }
    wanted, typed = view.choice("State", "state", options), view.search("Cases containing", "find")
    return [
        event
        for event, state in zip(changes.events, states, strict=True)
        if wanted in (_EVERY, state)
        and (not typed or any(typed in each.case.name.lower() for each in event.points))
    ]


def _choose(view: View, changes: Changes, shown: list[Event]) -> Event | None:
    """A link may name an event that has since left the chosen state, or been narrowed and renamed."""
    options = {changes.id_of(event): event for event in shown}
    if (asked := view.asked("event")) and (named := changes.matching(asked)):
        name = changes.id_of(named[0])
        view.redirect("event", name)
        if view.linked("event"):
            options.setdefault(name, named[0])
        if name != asked:
            text.notice(f"More results have narrowed the event {asked}, which is now {name}.")
    if not options:
        return None
    worst = max(
        options, key=lambda key: (changes.state_of(options[key]) == "open", options[key].points[0].harm)
    )
    labels = {key: f"{key}: {case_counts(event)}" for key, event in options.items()}
    return options[view.choice("Event", "event", labels, worst)]


def _event(view: View, project: OpenProject, report: EventReport, event: Event) -> None:
    name = report.changes.id_of(event)
    text.heading(
        [f"Event {name}: ", *parts_of(report.state(event))], name if view.was_changed("event") else ""
    )
    text.say(*report.description(event))
    if command := report.bisect_command(event):
        text.command(command)
    if event.worse and event.recovered_at is None:
        _acknowledging(project, report.changes, event)
    show_table(view, report.case_table(event))


def _acknowledging(project: OpenProject, changes: Changes, event: Event) -> None:
    name = changes.id_of(event)
    if not serves_this_machine_alone():
        text.aside("Acknowledging is off, since this serves other hosts. This does it:")
        text.command(
            project.source.command(
                "changes", "--acknowledge", name, "--note", "TEXT", "--project", project.name
            )
        )
        return
    # The note stays in its box, so the second of two quick clicks sends the same one.
    with st.form(f"acknowledge {name}", border=False), st.container(horizontal=True):
        key = f"note on {name}"
        st.text_input(
            "Note",
            key=key,
            placeholder="Why is this accepted?",
            label_visibility="collapsed",
            max_chars=_LONGEST_NOTE,
        )
        st.form_submit_button(
            "Acknowledge", on_click=_acknowledge, args=(project.source, changes, event, key)
        )


def _acknowledge(source: Source, changes: Changes, event: Event, key: str) -> None:
    """It gets the event as the reader saw it, which newer results may have narrowed since."""
    if not (note := st.session_state[key]).strip():
        st.session_state[_REFUSAL] = "An acknowledgement needs a note."
        return
    try:
        with Database(source.db, writable=True) as database:
            save_acknowledgements(database, changes.project, changes.acknowledging(event, note=note))
    except StoreError as error:
        st.session_state[_REFUSAL] = f"The note was not saved. {text.sentence(error)}"
        return
    controls.change("event", changes.id_of(event))
    controls.change("state", _EVERY)
