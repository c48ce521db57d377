"""Holds the trials to what is required of the gate, and lays them out as a Markdown table."""

import statistics
from collections.abc import Iterator, Mapping, Sequence

from calibration.project import UNCHANGED, Change
from calibration.trials import Trial

Trials = Mapping[Change, Mapping[str, Sequence[Trial]]]
GATE, ASV = "gate", "asv continuous"


def table(trials: Trials) -> str:
    rows = [
        ["Change", "Tool", "Runs", "Regression", "Named", "Pass", "Geomean: mean (range)", "Median time"],
        ["---"] * 8,
    ]
    for change, by_tool in trials.items():
        for is_loaded in (False, True):
            for tool, all_runs in by_tool.items():
                if runs := [each for each in all_runs if each.is_loaded == is_loaded]:
                    rows.append(
                        [
                            change.title + (", beside a bursty load" if is_loaded else ""),
                            tool,
                            *_cells(change, runs),
                        ]
                    )
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def requirements(trials: Trials) -> Iterator[tuple[str, bool]]:
    """Each requirement with the figure found, and whether it is met. Counts scale with the runs made."""
    for change, by_tool in trials.items():
        runs = by_tool[GATE]
        alarms, passes = _count(runs, "regression"), _count(runs, "pass")
        of_all = f"of {len(runs)}"
        if not change.is_required:
            continue
        if change.true_geomean == 1 and not change.culprit:
            if change == UNCHANGED:
                text = f"{change.title}: {alarms} {of_all} are regressions; at most 1 in 40"
                yield text, alarms * 40 <= len(runs)
            yield f"{change.title}: {passes} {of_all} pass; at least 85%", passes >= 0.85 * len(runs)
            if by_tool.get(ASV):
                ours, theirs = (_median_seconds(by_tool[tool]) for tool in (GATE, ASV))
                yield (
                    f"{change.title}: the median time is {ours:.1f} s; at most asv's {theirs:.1f} s",
                    ours <= theirs,
                )
        elif change.culprit:
            named = sum(each.verdict == "regression" and each.names_culprit for each in runs)
            yield f"{change.title}: {named} {of_all} name it; at least 19 in 20", named >= 0.95 * len(runs)
        else:
            yield (
                f"{change.title}: {alarms} {of_all} are regressions; at least 19 in 20",
                alarms >= 0.95 * len(runs),
            )
            mean, truth = statistics.fmean(each.geomean for each in runs), change.true_geomean
            yield (
                f"{change.title}: the mean estimate is {mean:.4f}; within 0.01 of {truth:.4f}",
                abs(mean - truth) <= 0.01,
            )


def _cells(change: Change, runs: Sequence[Trial]) -> list[str]:
    geomeans = [each.geomean for each in runs]
    named = sum(each.names_culprit for each in runs) if change.culprit else "-"
    return [
        *map(str, (len(runs), _count(runs, "regression"), named, _count(runs, "pass"))),
        f"{statistics.fmean(geomeans):.3f} ({min(geomeans):.3f} to {max(geomeans):.3f})",
        f"{_median_seconds(runs):.0f} s",
    ]


def _count(runs: Sequence[Trial], verdict: str) -> int:
    return sum(each.verdict == verdict for each in runs)


def _median_seconds(runs: Sequence[Trial]) -> float:
    return statistics.median(each.seconds for each in runs)
