"""Decides what `run` ranks against what: each benchmark's axes, its chosen cases and its baseline."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from kernelgate.analysis.axes import Axes, among_params, candidate_name, default_axes, named_candidate
from kernelgate.analysis.variant_patterns import UnknownVariantError, expand, require_matches, valid_names
from kernelgate.harness.errors import HarnessError, NoCasesError
from kernelgate.harness.selection import Selection
from kernelgate.harness.sources.base import Case
from kernelgate.history.axis_choice import axes_complaint, variant_name
from kernelgate.store.records import Testbed


@dataclass(frozen=True)
class Lineup:
    """The cases of one run, and how they are ranked."""

    cases: Sequence[Case]
    axes: Mapping[str, Axes]
    """By benchmark. Empty for one that has no parameter."""
    baselines: Mapping[str, str]
    """The candidate that `--baseline` names, in each benchmark that has it."""
    left_out: Sequence[str]
    """The benchmarks that lack an axis that was asked for."""


def line_up(suite: Sequence[Case], selection: Selection, asked: Axes, baseline: str | None) -> Lineup:
    """With no axes `asked`, each benchmark has its default. All of a case's candidates go to one shard."""
    chosen = _by_benchmark(replace(selection, variants=(), shard=None).choose(suite))
    axes = _axes_of(chosen, asked)
    cases = [case for name, own in chosen.items() if name in axes for case in own]
    if selection.variants:
        cases = _of_variants(cases, suite, selection.variants, axes)
    _require_distinct(cases)
    baselines = {} if baseline is None else _baselines(_by_benchmark(cases), axes, baseline)
    if shard := selection.shard:
        cases = [case for case in cases if shard.holds(case.problem_along(axes[case.benchmark]))]
    return Lineup(cases, axes, baselines, [name for name in chosen if name not in axes])


def _by_benchmark(cases: Sequence[Case]) -> dict[str, list[Case]]:
    found: dict[str, list[Case]] = {}
    for case in cases:
        found.setdefault(case.benchmark, []).append(case)
    return found


def _axes_of(chosen: Mapping[str, Sequence[Case]], asked: Axes) -> dict[str, Axes]:
    if not asked:
        # A single command has a parameter, but nothing to rank.
        return {
            name: () if len(own) == 1 and own[0].facts.own_name else default_axes(own)
            for name, own in chosen.items()
        }
    if axes := {name: found for name, own in chosen.items() if (found := among_params(own[0].params, asked))}:
        return axes
    offered = [list(own[0].params) for own in chosen.values()]
    for axis in asked:
        if axis in Testbed._fields and not any(axis in names for names in offered):
            raise NoCasesError(f"a run has one {axis}: run on each, then `kernelgate variants --axis {axis}`")
    raise NoCasesError(axes_complaint(asked, offered))


def _of_variants(
    cases: Sequence[Case], suite: Sequence[Case], texts: Sequence[str], axes: Mapping[str, Axes]
) -> list[Case]:
    names = {case: variant_name(case, axes.get(case.benchmark, ())) for case in suite}
    known, offered = (
        dict.fromkeys(name for case in some if (name := names[case]) is not None) for some in (suite, cases)
    )
    try:
        require_matches(texts, known, offered)
    except UnknownVariantError as error:
        raise NoCasesError(str(error)) from error
    wanted = set(expand(texts, known))
    return [case for case in cases if names[case] in wanted]


def _require_distinct(cases: Sequence[Case]) -> None:
    """A ranking knows a value by its text, so one of 1 and "1" would hide the other."""
    texts = Counter((case.benchmark, *map(str, case.params.values())) for case in cases)
    for (benchmark, *values), times in texts.items():
        if times > 1:
            raise HarnessError(
                f"{benchmark} has {times} cases whose parameters all read ({', '.join(values)}): "
                "give its values different texts, or leave some out with --bench"
            )


def _baselines(chosen: Mapping[str, Sequence[Case]], axes: Mapping[str, Axes], text: str) -> dict[str, str]:
    ranked = {name: own for name, own in chosen.items() if axes[name]}
    named = {name: named_candidate(text, own, axes[name]) for name, own in ranked.items()}
    if found := {name: candidate for name, candidate in named.items() if candidate is not None}:
        return found
    known = dict.fromkeys(candidate_name(case.params, axes[name]) for name in ranked for case in ranked[name])
    remedy = f"use one of {valid_names(known)}" if known else "these benchmarks have no parameter, so drop it"
    raise NoCasesError(f"--baseline {text!r} is not among the chosen candidates: {remedy}")
