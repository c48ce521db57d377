"""The report of `nightly`: what is new, and then what was measured."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from kernelgate.analysis import stopping
from kernelgate.analysis.verdict import SEVERITY
from kernelgate.harness.workflows.nightly import PAIR_THRESHOLD, Night, Pair, Visit
from kernelgate.harness.workflows.retrying import blames_machine
from kernelgate.reports.changes import EventReport, changes_json
from kernelgate.reports.comparisons.sentences import case_notes
from kernelgate.reports.document import (
    Block,
    Heading,
    Name,
    Paragraph,
    Table,
    Text,
    columns,
    few_names,
    parts_of,
)
from kernelgate.reports.json_forms import ratio_json
from kernelgate.reports.numbers import fine_ratio, percent
from kernelgate.store.commits import short_hash
from kernelgate.wording import count

_COMMIT_ROWS = 20


def night_json(nights: Sequence[Night], report: EventReport | None, notes: Sequence[Text]) -> dict[str, Any]:
    """`nights` has one for each environment."""
    states = [report.changes.state_of(event) for event in report.events] if report else []
    visits = [each for night in nights for each in night.visits]
    pairs = sorted((night.pair for night in nights if night.pair), key=_harm, reverse=True)
    status = "measured" if visits else "nothing new"
    return {
        "status": "interrupted" if nights[-1].interrupted else status,
        "worse": bool(_faults(nights)) or "open" in states,
        **changes_json([report] if report else []),
        "commits": [
            {
                "commit": each.commit.hash,
                "subject": each.commit.subject,
                "environment": each.run.environment.name,
                "status": each.status,
                "run": each.run.uid,
                "failed": each.failed,
                "build_log": each.log,
            }
            for each in visits
        ],
        "left": sum(night.left for night in nights),
        "pair": _pair_json(pairs[0]) if pairs else None,
        "pairs": list(map(_pair_json, pairs)),
        "notes": ["".join(note) for note in (*_by_environment(nights, _warnings), *notes)],
    }


def night_blocks(nights: Sequence[Night], report: EventReport | None, notes: Sequence[Text]) -> list[Block]:
    events, interrupted = report.events if report else (), nights[-1].interrupted
    news = [count(len(events), "new event")] if events else []
    news += _faults(nights)
    if suspects := [each for each in (report.changes.doubts if report else ()) if each.is_suspect]:
        news.append(count(len(suspects), "unconfirmed slowdown"))
    if interrupted:
        news.append("interrupted")
    rows: list[list[Text]] = [
        [
            Name(short_hash(each.commit.hash)),
            _in(night, nights, _outcome(each)),
            Name(each.commit.subject or ""),
        ]
        for night in nights
        for each in night.visits
    ]
    found = ", ".join(news) or ("no new change" if rows else "nothing new")
    left = sum(night.left for night in nights)
    rest = f"The next night goes on with the {count(left, 'commit')} left."
    lines = (*_by_environment(nights, _pair_lines), *_by_environment(nights, _warnings), *notes)
    return [
        Heading(f"Nightly: {found}"),
        *(report.event_blocks() if report else ()),
        *map(Paragraph, lines),
        *(report.trend_blocks() if report else ()),
        Table("commits", "Commits", columns("commit", "outcome", "subject"), rows, list, _COMMIT_ROWS),
        *([Paragraph(f"It was interrupted. {rest}" if interrupted else rest)] if left else []),
    ]


def _in(night: Night, nights: Sequence[Night], text: Text) -> Text:
    """Names the environment, where there are several."""
    if len(nights) == 1:
        return text
    return [Name(night.environment), ": ", *parts_of(text)]


def _by_environment(nights: Sequence[Night], lines: Callable[[Night], Iterator[Text]]) -> list[Text]:
    return [_in(night, nights, line) for night in nights for line in lines(night)]


def _harm(pair: Pair) -> tuple[int, float]:
    geomeans = pair.judgement.overall("geomean", "time")
    return SEVERITY.index(pair.judgement.verdict), max((each.estimate.mean for each in geomeans), default=0)


def _outcome(visit: Visit) -> Text:
    if visit.log:
        words = "the machine could not build it" if blames_machine(visit.log) else "does not build"
        return [f"{words}: ", Name(visit.log.splitlines()[-1])]
    return f"{visit.status}, {count(len(visit.failed), 'case')} failed" if visit.failed else visit.status


def _faults(nights: Sequence[Night]) -> list[str]:
    faults = ["the tip does not build"] if any(night.is_tip_unbuilt for night in nights) else []
    if broken := {name for night in nights if night.pair for name in _named(night.pair, "broken")}:
        faults.append(f"{count(len(broken), 'case')} broke")
    return faults


def _warnings(night: Night) -> Iterator[Text]:
    if night.no_pair:
        yield ["Warning: the tip was not measured in pairs: ", Name(night.no_pair), "."]
    if any(blames_machine(visit.log or "") for visit in night.visits):
        yield "Warning: a build lacked disk space, memory or the network. The next night tries it again."
    elif night.is_tip_unbuilt:
        yield [
            "Warning: a commit that does not build is tried again the next night, and then ever more seldom. "
            "To try it at once, run with ",
            Name("--retry-failed"),
            ".",
        ]
    if night.dropped:
        yield f"The branch was rewritten: events now leave out {count(len(night.dropped), 'commit')}."


def _named(pair: Pair, *statuses: str) -> list[str]:
    return [case.name for case in pair.judgement.cases if case.status in statuses]


def _pair_lines(night: Night) -> Iterator[Text]:
    if not (pair := night.pair):
        return
    judgement = pair.judgement
    for geomean in judgement.overall("geomean", "time"):
        yield [
            "In pairs, ",
            Name(short_hash(pair.head.commit)),
            f" takes {fine_ratio(geomean.ratio)} the time of ",
            Name(short_hash(pair.base.commit)),
            f", in geomean over {count(len(geomean.weights), 'case')}.",
        ]
    if uncompared := _named(pair, "fixed", "new"):
        yield [
            "Warning: ",
            *few_names(uncompared),
            " did not run on the previous tip, so the pair says nothing there.",
        ]
    if broken := _named(pair, "broken"):
        yield ["Warning: ", *few_names(broken), " worked on the previous tip, and no longer on this one."]
    yield from case_notes(judgement, pair.comparison.rules)
    if unclear := _unclear(pair):
        yield [
            f"The budget ended before a change of {percent(PAIR_THRESHOLD)} was shown or ruled out for ",
            *few_names(unclear),
            ".",
        ]


def _unclear(pair: Pair) -> list[str]:
    judgement = pair.judgement
    return sorted(
        stopping.unclear_cases(judgement) | {case.name for case in judgement.with_status("unmeasured")}
    )


def _pair_json(pair: Pair) -> dict[str, Any]:
    judgement = pair.judgement
    return {
        "environment": pair.head.environment.name,
        "base": pair.base.commit,
        "head": pair.head.commit,
        "geomean": next((ratio_json(check.ratio) for check in judgement.overall("geomean", "time")), None),
        "broken": _named(pair, "broken"),
        "uncompared": _named(pair, "fixed", "new"),
        "unclear": _unclear(pair),
    }
