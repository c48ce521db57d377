"""The table of events, which Overview and Regressions both have."""

from kernelgate.analysis.events import Event, Span
from kernelgate.dashboard import text
from kernelgate.dashboard.controls import View
from kernelgate.dashboard.tables import table
from kernelgate.dashboard.text import Part, Words
from kernelgate.dashboard.views.common import commit_link
from kernelgate.reports.changes import Listing, case_counts, cause_words, event_json, state_words


def event_table(view: View, title: str, listing: Listing, rows: int, state: str = "open") -> None:
    changes = listing.changes

    def row(event: Event) -> list[Words]:
        command = listing.bisect_command(event) if event.cause == "commit" else None
        return [
            view.link(changes.id_of(event), "regressions", state=state, event=changes.id_of(event)),
            state_words(listing, event),
            f"{event.ratio:.3f}x",
            case_counts(event),
            commit_range(listing, event.span),
            cause_words(listing, event),
            text.Folded("command", command) if command else "",
        ]

    headers = ("event", "state", "geomean", "cases", "commits", "cause", "bisect")
    table(
        view, "events", title, listing.events, headers, row, lambda event: [event_json(listing, event)], rows
    )


def commit_range(listing: Listing, span: Span) -> list[Part]:
    after, at = (commit_link(listing.changes.commits[each]) for each in span)
    return [at] if span.after == span.at else [after, "..", at]
