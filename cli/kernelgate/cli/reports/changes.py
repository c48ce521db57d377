"""The report of `changes`."""

from collections import Counter
from collections.abc import Iterator

from kernelgate.analysis.phrases import count
from kernelgate.analysis.steps import LASTING
from kernelgate.reports.changes import Listing, event_blocks, trend_blocks
from kernelgate.reports.document import Block, Heading, Name, Paragraph


def changes_blocks(listing: Listing) -> Iterator[Block]:
    changes = listing.changes
    states = Counter(map(changes.state_of, changes.events))
    yield Heading(f"Changes: {count(states['open'], 'open event')}")
    counts = ", ".join(f"{number} {state}" for state, number in states.most_common())
    yield Paragraph(
        [
            Name(changes.project),
            f" has {count(len(changes.events), 'event')}" + f" ({counts})" * bool(counts),
            f" in {changes.series} series over {count(len(changes.commits), 'commit')}. Above 1x is worse.",
            f" Without pairs, a step needs {LASTING} runs at each level, and often as many nights."
            * (not changes.events),
        ]
    )
    if changes.events and not any(commit.generation for commit in changes.commits):
        yield Paragraph(
            [
                "Commits are in the order of their dates: ",
                Name("kernelgate import --repo"),
                " gives them git's.",
            ]
        )
    yield from event_blocks(listing)
    yield from trend_blocks(listing)
