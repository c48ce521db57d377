"""A model's time: that of each case, as often as the model calls it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kernelgate.analysis.axes import VARIANT, case_label
from kernelgate.analysis.estimates import Ratio
from kernelgate.analysis.samples import Sample, ratio_of, sample_of
from kernelgate.store.facts import CaseFacts, ModelCoverage, ModelUse
from kernelgate.store.records import Measurement

DEFAULT = "auto"


@dataclass(frozen=True)
class VariantTime:
    """What one suite's calls of a model take with one variant."""

    name: str
    seconds: float | None = None
    """None unless it has a time on every case that the reference has."""
    speedup: Ratio | None = None
    """The reference's time over `seconds`."""
    model_speedup: Ratio | None = None
    """Of all the listed calls, if this suite's used it. None unless `auto` has a time for every one."""


@dataclass(frozen=True)
class SuiteTime:
    """The calls of a model that one benchmark measures."""

    benchmark: str
    suite: str
    reference: str
    """`auto`, or the first variant where that was not measured."""
    calls: int
    flops: int
    variants: Sequence[VariantTime]
    """The fastest first."""


@dataclass(frozen=True)
class ModelTime:
    """What a model's listed calls take."""

    name: str
    calls: int
    timed_calls: int
    """Those that `auto` has a time for."""
    seconds_by_table: Mapping[str, float]
    """With `auto`. A call that several suites measure counts once."""
    suites: Sequence[SuiteTime]
    timed_flops: int
    stated_coverage: ModelCoverage | None
    """What the cases file says, which an edit of its cases may have made untrue."""
    run: str | None = None
    """The id of its run, where a report shows several."""

    @property
    def seconds(self) -> float | None:
        return sum(self.seconds_by_table.values()) or None

    @property
    def coverage(self) -> ModelCoverage | None:
        """The stated one, if the cases are those that it describes, or some of them."""
        if (stated := self.stated_coverage) is None or self.calls > stated.calls:
            return None
        if self.timed_calls == stated.calls:
            return stated if self.timed_flops == stated.covered_flops else None
        most = max([self.timed_flops, *(suite.flops for suite in self.suites)])
        return stated if most <= stated.covered_flops else None


class _Call(NamedTuple):
    use: ModelUse
    measurement: Measurement


class _Timed(NamedTuple):
    times: int
    sample: Sample
    flops: int
    """Of one call."""


_Calls = Mapping[tuple[str, str], _Timed]
"""By the table of the cases file, and the case's name."""


def model_times(measurements: Iterable[Measurement], error_rate: float) -> list[ModelTime]:
    """Takes one run's measurements. Readings, and cases that are no model's, play no part."""
    models: dict[str, dict[str, list[_Call]]] = {}
    for each in measurements:
        if (use := each.facts.use) and not each.facts.beside:
            models.setdefault(use.model, {}).setdefault(each.benchmark, []).append(_Call(use, each))
    return [_model_time(list(suites.values()), error_rate) for suites in models.values()]


def model_shares(cases: Iterable[CaseFacts]) -> list[ModelTime]:
    """The part of each model that these cases are, with no times."""
    models: dict[str, list[tuple[ModelUse, int]]] = {}
    for facts in cases:
        if facts.use:
            models.setdefault(facts.use.model, []).append((facts.use, int(facts.flops or 0)))

    def share(own: Sequence[tuple[ModelUse, int]]) -> ModelTime:
        calls, flops = sum(use.times for use, _ in own), sum(use.times * each for use, each in own)
        first = own[0][0]
        return ModelTime(first.model, first.model_calls, calls, {}, [], flops, first.coverage)

    return list(map(share, models.values()))


def _model_time(suites: Sequence[Sequence[_Call]], error_rate: float) -> ModelTime:
    by_suite = [(calls[0].measurement, _by_variant(calls)) for calls in suites]
    default: dict[tuple[str, str], _Timed] = {}
    for first, by_variant in by_suite:
        for (table, case), timed in by_variant.get(DEFAULT, {}).items():
            if (table, case) not in default or table == first.suite:
                default[table, case] = timed
    by_table: dict[str, float] = {}
    for (table, _), timed in default.items():
        by_table[table] = by_table.get(table, 0) + timed.times * timed.sample.cost
    use, timed_calls = suites[0][0].use, sum(each.times for each in default.values())
    whole = default if timed_calls == use.model_calls else None
    times = [_suite_time(first, by_variant, whole, error_rate) for first, by_variant in by_suite]
    return ModelTime(use.model, use.model_calls, timed_calls, by_table, times, _flops(default), use.coverage)


def _suite_time(
    first: Measurement, by_variant: Mapping[str, _Calls], whole: _Calls | None, error_rate: float
) -> SuiteTime:
    names = list(by_variant)
    reference = next((name for name in (DEFAULT, *names) if by_variant.get(name)), names[0])
    base = by_variant[reference]
    rest = [timed for key, timed in (whole or {}).items() if key not in base]

    def speedup(before: Sequence[_Timed], after: Sequence[_Timed]) -> Ratio:
        return ratio_of([(_total(before), _total(after))], error_rate)

    def time_of(name: str) -> VariantTime:
        found = by_variant[name]
        if not base or not base.keys() <= found.keys():
            return VariantTime(name)
        before, after = list(base.values()), [found[key] for key in base]
        of_model = speedup([*rest, *before], [*rest, *after]) if whole and reference == DEFAULT else None
        return VariantTime(name, _total(after).cost, speedup(before, after), of_model)

    variants = sorted(map(time_of, names), key=lambda each: (each.seconds is None, each.seconds))
    calls = sum(each.times for each in base.values())
    return SuiteTime(first.benchmark, first.suite, reference, calls, _flops(base), variants)


def _by_variant(calls: Sequence[_Call]) -> Mapping[str, _Calls]:
    """Every variant, with those of its calls that have a time."""
    found: dict[str, dict[tuple[str, str], _Timed]] = {}
    for use, each in calls:
        own = found.setdefault(str(each.params["variant"]), {})
        if sample := sample_of(each):
            own[use.table, case_label(each, VARIANT)] = _Timed(use.times, sample, int(each.facts.flops or 0))
    return found


def _flops(calls: _Calls) -> int:
    return sum(each.times * each.flops for each in calls.values())


def _total(calls: Sequence[_Timed]) -> Sample:
    """Summed within each round. An interrupted run's cases may differ in rounds."""
    rounds = range(min(len(each.sample.repeats) for each in calls))
    return Sample(
        sum(each.times * each.sample.cost for each in calls),
        [sum(each.times * each.sample.repeats[at] for each in calls) for at in rounds],
    )
