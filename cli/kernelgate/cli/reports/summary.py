"""The short report of `run --quick`: a line for each suite."""

import textwrap
from collections.abc import Mapping, Sequence

from kernelgate.analysis.ranking import ERROR_RATE, Placing, Ranking
from kernelgate.cli.terminal import SUMMARY_COLUMNS, print_table, say
from kernelgate.reports import numbers
from kernelgate.reports.document import Text, plain
from kernelgate.reports.measurements import absences, steadiness_notes
from kernelgate.reports.rankings.report import RankingReport
from kernelgate.reports.rankings.sentences import faster_but_incomplete
from kernelgate.store.records import Measurement
from kernelgate.wording import count

_HEADERS = ("suite", "fastest", "speed-up", "baseline")
_MARKS = {Placing.TIE: " (tie)", Placing.UNRESOLVED: " (?)"}
_MOST_NOTES, _LONGEST_NOTE = 5, 380
_LEGEND = (
    f"Speed-ups over the baseline are geomeans, with {1 - ERROR_RATE:.0%} intervals. "
    "(?) is unresolved: the noise hides whether another variant is as fast. More --rounds may tell."
)


def print_summary(
    reports: Sequence[RankingReport],
    measurements: Sequence[Measurement],
    variant_summaries: Mapping[tuple[str, str], str],
) -> None:
    """`variant_summaries` are by suite and variant."""
    rows = [[_label(each, reports), _winner(each), _speedup(each.ranking)] for each in reports]
    room = SUMMARY_COLUMNS - sum(
        max(map(len, column)) + 2 for column in zip(_HEADERS[:3], *rows, strict=True)
    )
    for row, report in zip(rows, reports, strict=True):
        baseline = report.ranking.baseline
        what = variant_summaries.get((report.results.measurements[0].suite, baseline), "").partition(". ")[0]
        said = f"{baseline}: {_lower_first(what).rstrip('.')}" if what else report.name(baseline)
        row.append(textwrap.shorten(said, max(room, len(report.name(baseline)) + 4), placeholder="..."))
    say()
    print_table(_HEADERS, rows)
    notes: list[Text] = [
        *absences(each for each in measurements if each.status == "failed"),
        *([_label(each, reports), ": ", *said] for each in reports for said in faster_but_incomplete(each)),
        *steadiness_notes([entry.measurement for each in reports for entry in each.candidates.entries]),
    ]
    for note in notes[:_MOST_NOTES]:
        say(textwrap.shorten(plain(note), _LONGEST_NOTE, placeholder=" ..."), SUMMARY_COLUMNS)
    if notes[_MOST_NOTES:]:
        say(f"`variants` gives {count(len(notes) - _MOST_NOTES, 'more note')}.")
    say(_LEGEND, SUMMARY_COLUMNS)
    say()


def _lower_first(sentence: str) -> str:
    return sentence[:1].lower() + sentence[1:]


def _label(report: RankingReport, reports: Sequence[RankingReport]) -> str:
    """Its suite, with its class where the suite has several."""
    suite = report.results.measurements[0].suite
    is_alone = sum(each.results.measurements[0].suite == suite for each in reports) == 1
    return suite if is_alone else report.results.benchmark.removesuffix(".time_call")


def _winner(report: RankingReport) -> str:
    ranking, board = report.ranking, report.ranking.board
    if board.fastest is None:
        return "none ran"
    if len(ranking.standings) == 1:
        return f"only {report.name(board.fastest)}"
    return report.name(board.fastest) + _MARKS.get(board.placing, "")


def _speedup(ranking: Ranking) -> str:
    best = ranking.standings[0]
    return "-" if best.variant == ranking.baseline else numbers.ratio(best.speedup)
