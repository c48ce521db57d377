"""A ranking in words: its answer, and what a reader must know to trust it."""

from collections import Counter
from collections.abc import Iterator, Sequence

from kernelgate.analysis.estimates import MARGIN
from kernelgate.analysis.ranking import ERROR_RATE, TIE, Placing
from kernelgate.analysis.scatter import MIN_CHANGES
from kernelgate.reports import numbers
from kernelgate.reports.document import Name, Text, and_joined, few_names, joined
from kernelgate.reports.measurements import steadiness_notes
from kernelgate.reports.rankings.report import RankingReport
from kernelgate.store.records import Measurement
from kernelgate.store.selection import describe_origin
from kernelgate.wording import count, listed

HOW_TO_READ = (
    f"Above 1x is better, and brackets hold {1 - ERROR_RATE:.0%} intervals. A win needs an interval that is "
    f"{MARGIN - 1:.0%} clear of 1x, and a tie one within {TIE - 1:.0%}. Anything else is unresolved."
)
_MOST_NAMED = 3


def headline(report: RankingReport) -> list[str]:
    ranking, value = report.ranking, _value_word(report)
    if (best := ranking.board.fastest) is None:
        return [f"Nothing has a {value}, so there is nothing to rank."]
    rivals = [name for name in ranking.order if name != best and ranking.shared_cases(name)]
    if not rivals:
        return ["Only ", report.name(best), f" has a {value}, so there is nothing to rank."]
    if not any(ranking.shared_cases(best, name) for name in rivals):
        return [f"No other has a {value} on a case where ", report.name(best), " has one, so nothing leads."]
    caveats = [*faster_but_incomplete(report), *_confounders(report)]
    return joined([_first_place(report, best), *caveats], " ")


def faster_but_incomplete(report: RankingReport) -> list[Text]:
    """A sentence for each variant that lacks some cases, and does not lose on the others."""
    ranking, best = report.ranking, str(report.ranking.board.fastest)
    return [
        [
            report.name(rival),
            f" cannot lead, as it {_absences(report, rival, best)}. ",
            f"On the {count(len(ranking.shared_cases(best, rival)), 'case')} that both ran, it has ",
            *_against(report, numbers.ratio(ranking.speedup(rival, over=best)), best),
            ".",
        ]
        for rival in ranking.incomplete_rivals[:_MOST_NAMED]
    ]


def head_to_head_headline(report: RankingReport, first: str) -> list[str]:
    """For a report of two variants, whose baseline is the second."""
    ranking = report.ranking
    (standing,) = (each for each in ranking.standings if each.variant == first)
    verbs = {Placing.WIN: " beats ", Placing.LOSS: " loses to ", Placing.TIE: " ties with "}
    opening = [report.name(first), verbs.get(standing.placing, " against "), report.name(ranking.baseline)]
    if standing.placing not in verbs:
        is_known = standing.speedup and standing.speedup.has_interval
        opening.append(" is unresolved" if is_known else " is unresolved, as the noise is unknown")
    tally = Counter(standing.case_placings)
    words = {Placing.WIN: "won", Placing.TIE: "tied", Placing.LOSS: "lost", Placing.UNRESOLVED: "unresolved"}
    cases = listed([f"{tally[placing]} {word}" for placing, word in words.items() if tally[placing]])
    answer = [*opening, ": ", numbers.ratio(standing.speedup), f" in geomean. Cases: {cases}."]
    return joined([answer, *_confounders(report)], " ")


def origins(report: RankingReport) -> list[Text]:
    return [["From ", Name(describe_origin(each.run)), "."] for each in report.candidates.sources]


def notes(report: RankingReport) -> Iterator[Text]:
    candidates = report.candidates
    if not report.is_time:
        yield f"{'Higher' if candidates.direction < 0 else 'Lower'} values count as better."
    if not candidates.is_paired:
        yield (
            "These values were not interleaved, so their intervals come from the noise between runs. "
            f"That takes {MIN_CHANGES + 1} runs of each."
        )
    if unshared := candidates.unshared_cases:
        yield [f"Left out, since some {report.ranking.axis} did not run them: ", *few_names(unshared), "."]
    for run in candidates.other_versions:
        yield ["Left out, for measuring another version of the benchmark: ", Name(describe_origin(run)), "."]
    added: dict[str, dict[str, None]] = {}
    for each in (entry.measurement for entry in candidates.entries):
        if each.facts.plugin:
            added.setdefault(each.facts.plugin, {})[each.params["variant"]] = None
    for origin, names in added.items():
        yield ["From ", Name(origin), ": ", *joined(map(Name, names)), "."]
    yield from _twin_notes([entry.measurement for entry in candidates.entries], len(report.ranking.cases))
    yield from steadiness_notes([entry.measurement for entry in candidates.entries])


def _twin_notes(measurements: Sequence[Measurement], cases: int) -> Iterator[Text]:
    twins = Counter((each.params["variant"], each.same_as) for each in measurements if each.same_as)

    def said(variant: str, first: str | None, total: int) -> Text:
        return [Name(variant), " as ", Name(first), "" if total == cases else f" on {count(total, 'case')}"]

    if twins:
        pairs = joined((said(*pair, total) for pair, total in twins.items()), "; ")
        yield ["The same plan, and so timed once: ", *pairs, "."]


def _first_place(report: RankingReport, best: str) -> list[str]:
    ranking, board = report.ranking, report.ranking.board
    cases = len(ranking.shared_cases(best))
    scope = f"in geomean over {cases:,} cases" if cases > 1 else "on the one case"
    if cases < len(ranking.cases):
        scope = f"{'in geomean over' if cases > 1 else 'on'} {cases:,} of the {len(ranking.cases):,} cases"
    fastest, name = "fastest" if report.is_time else "best", report.name(best)
    if unresolved := board.placed(Placing.UNRESOLVED):
        rival, lead = unresolved[0], board.behind[unresolved[0]]
        if lead.has_interval:
            said = [*_against(report, numbers.ratio(lead), rival), f" {scope},"]
            said += [" but the noise is too great to tell it from ", *_any_of(report, unresolved), "."]
        else:
            said = [
                *_against(report, numbers.factor(lead.ratio), rival),
                f" {scope}, but the noise is unknown.",
            ]
        said = ["Unresolved: ", name, " measured ", *said]
        if ranking.baseline in (best, rival):
            return said
        return [*said, " ", *_over_baseline(report, best, "It has ")]
    if tied := board.placed(Placing.TIE):
        names = and_joined([report.name(each) for each in (best, *tied)])
        if len(tied) + 1 == len(ranking.standings) > _MOST_NAMED:
            names = [f"All {len(tied) + 1}"]
        said = [*names, f" tie for {fastest}, within {TIE - 1:.0%}, {scope}."]
        if ranking.baseline in (best, *tied):
            return said
        return [*said, " ", *_over_baseline(report, best, [name, " has "])]
    if not faster_but_incomplete(report):
        said = [name, f" is {fastest} {scope}"]
    elif board.behind:
        said = [name, f" is {fastest} of those that ran as many cases, {scope}"]
    else:
        said = ["Only ", name, f" has a {_value_word(report)} on {count(cases, 'case')}"]
    if best != ranking.baseline:
        return [*said, *_over_baseline(report, best, ": ", otherwise=". ")]
    if second := next(iter(board.behind), None):
        said += [": ", *_against(report, numbers.ratio(board.behind[second]), second, "the next, ")]
        if (shared := len(ranking.shared_cases(best, second))) < cases:
            said.append(f", on the {count(shared, 'case')} that both ran")
    return [*said, "."]


def _any_of(report: RankingReport, variants: Sequence[str]) -> list[str]:
    if len(variants) > _MOST_NAMED:
        return [f"any of {len(variants)} others"]
    return joined(map(report.name, variants), " or ")


def _over_baseline(report: RankingReport, best: str, opening: Text, otherwise: str = "") -> list[str]:
    standing, baseline = report.ranking.standings[0], report.ranking.baseline
    if standing.speedup is None:
        return [f"{otherwise}The baseline, ", report.name(baseline), f", has no {_value_word(report)}."]
    said = [
        *joined([opening]),
        *_against(report, numbers.ratio(standing.speedup), baseline, "the baseline, "),
    ]
    if standing.cases < len(report.ranking.shared_cases(best)):
        said.append(f", on the {count(standing.cases, 'case')} that both ran")
    return [*said, "."]


def _against(report: RankingReport, figure: str, other: str, role: str = "") -> list[str]:
    return [figure, f" {'the speed of' if report.is_time else 'as good as'} {role}", report.name(other)]


def _absences(report: RankingReport, variant: str, best: str) -> str:
    verbs = {Placing.FAILED: "failed", Placing.SKIPPED: "skipped", Placing.UNRANKED: "has no usable value on"}
    tally = Counter(
        verbs[case.placing_of(variant)] if variant in case.results else "was not run on"
        for case in report.ranking.shared_cases(best)
        if variant not in case.samples
    )
    return listed([f"{verb} {count(cases, 'case')}" for verb, cases in tally.items()])


def _confounders(report: RankingReport) -> list[Text]:
    if not (differing := report.candidates.confounders):
        return []
    parts = and_joined([[f"{part} (", Name(how), ")"] for part, how in differing.items()])
    return [["These runs also differ in ", *parts, f", so the {report.ranking.axis} may not be the cause."]]


def _value_word(report: RankingReport) -> str:
    return "time" if report.is_time else "value"
