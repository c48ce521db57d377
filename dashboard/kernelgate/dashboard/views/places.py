"""One ranking on each device, machine and environment that has measured it."""

from collections.abc import Mapping, Sequence

from kernelgate.analysis import phrases
from kernelgate.analysis.ranking import Ranking, Result, Standing, by_case, rank
from kernelgate.dashboard import text
from kernelgate.dashboard.charts import figures
from kernelgate.dashboard.charts.forest import OUTCOME_SYMBOLS, Dot, forest
from kernelgate.dashboard.controls import View
from kernelgate.dashboard.tables import Record, ratio_fields, table
from kernelgate.dashboard.views import common
from kernelgate.dashboard.views.contests import WHISKERS, Contest
from kernelgate.history.ledger import Setting, setting_of
from kernelgate.history.lineups import alike, line_up

Placed = tuple[str, Standing]


def across_devices(view: View, contest: Contest) -> str:
    axis, baseline = contest.ranking.axis, contest.ranking.baseline
    if axis not in contest.results.measurements[0].params:
        text.say("Choose a parameter under Rank by, to see its ranking in each place.")
        return contest.headline
    tables = {setting: by_case(results, axis) for setting, results in _entrants(contest).items()}
    labels = common.setting_labels(tables)
    shared = set.intersection(*map(set, tables.values()))
    rankings = {
        labels[setting]: rank(
            [each for case, row in rows.items() if not shared or case in shared for each in row.values()],
            axis,
            baseline,
        )
        for setting, rows in tables.items()
    }
    items = [(place, standing) for place, each in rankings.items() for standing in each.standings]
    colours = contest.colours(list(dict.fromkeys(standing.variant for _, standing in items)))
    dots = [
        Dot(
            row,
            each.variant,
            each.speedup,
            figures.hover(f"{each.variant} on {place}", phrases.ratio(each.speedup)),
            OUTCOME_SYMBOLS[ranking.outcome(each.variant)],
        )
        for row, (place, ranking) in enumerate(rankings.items())
        for each in ranking.standings
        if each.speedup
    ]
    figures.draw(forest(list(rankings), dots, colours, f"geomean speed-up over {baseline}"))
    cases = f"the {phrases.count(len(shared), 'case')} that all have" if shared else "its own cases"
    text.aside(f"Each place is ranked on {cases}, against its own baseline. {WHISKERS}")
    if bare := [place for place, each in rankings.items() if not any(one.speedup for one in each.standings)]:
        text.notice(
            f"{contest.name(baseline)} has no value on {phrases.listed(bare)}: choose another baseline."
        )
    _table(view, contest, rankings, items)
    if len(rankings) == 1:
        return f"{contest.headline} This has run in one place only."
    return _answer(contest, rankings, list(colours))


def _answer(contest: Contest, rankings: Mapping[str, Ranking], names: Sequence[str]) -> str:
    if everywhere := [name for name in names if all(name in each.leaders for each in rankings.values())]:
        places = "both" if len(rankings) == 2 else f"all {len(rankings)}"
        verb = "is" if len(everywhere) == 1 else "are"
        return f"{contest.listed(everywhere)} {verb} in the lead in {places} places."
    firsts = (
        f"{contest.name(each.leaders[0])} on {place}" for place, each in rankings.items() if each.leaders
    )
    return f"None leads everywhere: {'; '.join(firsts) or 'nothing has a value'}."


def _table(view: View, contest: Contest, rankings: Mapping[str, Ranking], items: Sequence[Placed]) -> None:
    def row(item: Placed) -> list[str]:
        place, standing = item
        return [place, *phrases.standing_row(standing, rankings[place])[:-1]]

    def record(item: Placed) -> list[Record]:
        place, each = item
        named = {"where": place, "name": each.variant, "cases": each.cases}
        return [{**named, **ratio_fields("speedup", each.speedup), "regret": each.regret}]

    headers = ("where", *phrases.standing_headers(contest.ranking)[:-1])
    table(view, "places", "By place", items, headers, row, record)


def _entrants(contest: Contest) -> dict[Setting, Sequence[Result]]:
    """Each place stands once, by the same tier where it has that."""
    ledger, own, axis = contest.project.ledger, setting_of(contest.results.run), contest.ranking.axis
    found: dict[Setting, Sequence[Result]] = {
        own: [result for case in contest.ranking.cases for result in case.results.values()]
    }
    for setting in sorted(ledger.settings, key=lambda each: (each.tier != own.tier, each.kind != own.kind)):
        if setting.place in {each.place for each in found}:
            continue
        results = alike(ledger, contest.results, setting)
        if results and axis in results.measurements[0].params:
            entrants = [
                each
                for each in line_up(ledger, results, axis, contest.project.source.scope.rules).entrants
                if all(str(each.params.get(name)) == value for name, value in contest.only.items())
            ]
            if entrants:
                found[setting] = entrants
    return found
