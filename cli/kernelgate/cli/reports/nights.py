"""The report of `nightly`: what is new, and then what was measured."""

from collections.abc import Iterator, Sequence
from typing import Any

from kernelgate.analysis import stopping
from kernelgate.analysis.phrases import count, fine_ratio, percent
from kernelgate.harness.nightly import PAIR_THRESHOLD, Night, Pair, Visit
from kernelgate.history.changes import short
from kernelgate.reports.changes import Listing, changes_json, event_blocks, trend_blocks
from kernelgate.reports.document import Block, Heading, Name, Paragraph, Table, Text
from kernelgate.reports.json_forms import ratio_json
from kernelgate.reports.verdicts import names

_COMMIT_ROWS = 20


def night_json(night: Night, listing: Listing | None, notes: Sequence[Text]) -> dict[str, Any]:
    states = [listing.changes.state_of(event) for event in listing.events] if listing else []
    return {
        "status": "interrupted" if night.interrupted else "measured" if night.visits else "nothing new",
        "worse": bool(_faults(night)) or "open" in states,
        **changes_json([listing] if listing else []),
        "commits": [
            {
                "commit": each.commit.hash, "subject": each.commit.subject, "status": each.status,
                "run": each.run.uid, "failed": each.failed, "build_log": each.log,
            }
            for each in night.visits
        ],
        "left": night.left,
        "pair": night.pair and _pair_json(night.pair),
        "notes": ["".join(note) for note in (*_warnings(night), *notes)],
    }  # fmt: skip


def night_blocks(night: Night, listing: Listing | None, notes: Sequence[Text]) -> list[Block]:
    events = listing.events if listing else ()
    news = (
        [count(len(events), "new event")] * bool(events)
        + _faults(night)
        + ["interrupted"] * night.interrupted
    )
    found = ", ".join(news) or ("no new change" if night.visits else "nothing new")
    rows: list[list[Text]] = [
        [Name(short(each.commit.hash)), _outcome(each), Name(each.commit.subject or "")]
        for each in night.visits
    ]
    rest = f"The next night goes on with the {count(night.left, 'commit')} left."
    return [
        Heading(f"Nightly: {found}"),
        *(event_blocks(listing) if listing else ()),
        *map(Paragraph, (*(_pair_lines(night.pair) if night.pair else ()), *_warnings(night), *notes)),
        *(trend_blocks(listing) if listing else ()),
        *([Table("Commits", ("commit", "outcome", "subject"), rows, _COMMIT_ROWS)] if rows else []),
        *([Paragraph("It was interrupted. " * night.interrupted + rest)] if night.left else []),
    ]


def _outcome(visit: Visit) -> Text:
    if visit.log:
        return ["does not build: ", Name(visit.log.splitlines()[-1])]
    return visit.status + f", {count(len(visit.failed), 'case')} failed" * bool(visit.failed)


def _faults(night: Night) -> list[str]:
    broken = _named(night.pair, "broken") if night.pair else []
    return ["the tip does not build"] * night.is_tip_unbuilt + [f"{count(len(broken), 'case')} broke"] * bool(
        broken
    )


def _warnings(night: Night) -> Iterator[Text]:
    if night.no_pair:
        yield ["Warning: the tip was not measured in pairs: ", Name(night.no_pair), "."]
    if night.is_tip_unbuilt:
        yield [
            "Warning: a commit that did not build is passed over from now on. If the fault lay in the "
            "suite or the machine, mend it and run with ", Name("--retry-failed"), ".",
        ]  # fmt: skip
    if night.dropped:
        yield f"The branch was rewritten: events now leave out {count(len(night.dropped), 'commit')}."


def _named(pair: Pair, *statuses: str) -> list[str]:
    return [case.name for case in pair.judgement.cases if case.status in statuses]


def _pair_lines(pair: Pair) -> Iterator[Text]:
    judgement = pair.judgement
    for geomean in judgement.overall("geomean", "time"):
        yield [
            "In pairs, ", Name(short(pair.head.commit)), f" takes {fine_ratio(geomean.ratio)} the time of ",
            Name(short(pair.base.commit)), f", in geomean over {count(len(geomean.weights), 'case')}.",
        ]  # fmt: skip
    if uncompared := _named(pair, "fixed", "new"):
        yield [
            "Warning: ",
            *names(uncompared),
            " did not run on the previous tip, so the pair says nothing there.",
        ]
    if broken := _named(pair, "broken"):
        yield ["Warning: ", *names(broken), " worked on the previous tip, and no longer on this one."]
    if unclear := _unclear(pair):
        yield [
            f"The budget ended before a change of {percent(PAIR_THRESHOLD)} was shown or ruled out for ",
            *names(unclear), ".",
        ]  # fmt: skip


def _unclear(pair: Pair) -> list[str]:
    judgement = pair.judgement
    return sorted(
        stopping.unclear_cases(judgement) | {case.name for case in judgement.with_status("unmeasured")}
    )


def _pair_json(pair: Pair) -> dict[str, Any]:
    judgement = pair.judgement
    return {
        "base": pair.base.commit,
        "head": pair.head.commit,
        "geomean": next((ratio_json(check.ratio) for check in judgement.overall("geomean", "time")), None),
        "broken": _named(pair, "broken"),
        "uncompared": _named(pair, "fixed", "new"),
        "unclear": _unclear(pair),
    }
