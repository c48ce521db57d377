"""A model's time: that of each case, as often as the model calls it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from kernelgate.analysis.ranking import Result, axis_values, by_case, timed
from kernelgate.analysis.ratios import Ratio, Rounds, paired_ratio

DEFAULT = "auto"


@dataclass(frozen=True)
class VariantTime:
    name: str
    seconds: float | None = None
    """None unless it has a time on every case that the reference has."""
    speedup: Ratio | None = None
    """Over the suite's reference."""
    model_speedup: Ratio | None = None
    """Of the whole model, if this suite's calls used it. None unless `auto` has a time for every call."""


@dataclass(frozen=True)
class SuiteTime:
    benchmark: str
    suite: str
    reference: str
    """`auto`, or the first variant where that was not measured."""
    calls: int
    variants: Sequence[VariantTime]
    """The fastest first."""


@dataclass(frozen=True)
class ModelTime:
    name: str
    calls: int
    timed_calls: int
    """Those that `auto` has a time for."""
    seconds_by_table: Mapping[str, float]
    """With `auto`. A call that several suites measure counts once."""
    suites: Sequence[SuiteTime]
    run: str | None = None
    """Its id, where a report shows several."""

    @property
    def seconds(self) -> float | None:
        return sum(self.seconds_by_table.values()) or None


_Calls = Mapping[tuple[str, str], Result]
"""By the table of the cases file, and the case's name."""


def model_times(results: Mapping[str, Sequence[Result]]) -> list[ModelTime]:
    """Takes one run's times by benchmark. A case that is no model's plays no part."""
    models: dict[str, dict[str, list[Result]]] = {}
    for benchmark, own in results.items():
        for each in own:
            if "use" in each.facts:
                models.setdefault(each.facts["use"]["model"], {}).setdefault(benchmark, []).append(each)
    return [_model_time(name, suites) for name, suites in models.items()]


def _model_time(name: str, suites: Mapping[str, Sequence[Result]]) -> ModelTime:
    by_suite = {benchmark: _calls_by_variant(results) for benchmark, results in suites.items()}
    default: dict[tuple[str, str], Result] = {}
    for by_variant in by_suite.values():
        for key, result in by_variant.get(DEFAULT, {}).items():
            if key not in default or key[0] == result.suite:
                default[key] = result
    by_table: dict[str, float] = {}
    for (table, _), result in default.items():
        by_table[table] = by_table.get(table, 0) + _seconds([result])
    calls, timed_calls = (
        next(iter(suites.values()))[0].facts["use"]["calls"],
        sum(map(_count, default.values())),
    )
    whole = default if timed_calls == calls else None
    return ModelTime(
        name,
        calls,
        timed_calls,
        by_table,
        [_suite_time(each, suites[each][0].suite, by_suite[each], whole) for each in suites],
    )


def _suite_time(
    benchmark: str, suite: str, by_variant: Mapping[str, _Calls], whole: _Calls | None
) -> SuiteTime:
    names = list(by_variant)
    reference = next((name for name in (DEFAULT, *names) if by_variant.get(name)), names[0])
    base = by_variant[reference]
    is_whole = whole is not None and reference == DEFAULT
    rest = [result for key, result in (whole or {}).items() if key not in base]

    def time_of(name: str) -> VariantTime:
        found = by_variant[name]
        if not base or not base.keys() <= found.keys():
            return VariantTime(name)
        before, after = list(base.values()), [found[key] for key in base]
        model = paired_ratio(*_rounds([*rest, *before], [*rest, *after])) if is_whole else None
        return VariantTime(name, _seconds(after), paired_ratio(*_rounds(before, after)), model)

    variants = sorted(map(time_of, names), key=lambda each: -each.speedup.ratio if each.speedup else 0)
    return SuiteTime(benchmark, suite, reference, sum(map(_count, base.values())), variants)


def _calls_by_variant(results: Sequence[Result]) -> Mapping[str, _Calls]:
    """Those that have a time."""
    found: dict[str, dict[tuple[str, str], Result]] = {name: {} for name in axis_values(results, "variant")}
    for case, row in by_case(results, "variant").items():
        for name in timed(row):
            found[name][row[name].facts["use"]["table"], case] = row[name]
    return found


def _count(result: Result) -> int:
    return int(result.facts["use"]["count"])


def _seconds(results: Iterable[Result]) -> float:
    return sum(_count(each) * (each.value or 0) for each in results)


def _rounds(*sides: Sequence[Result]) -> list[Rounds]:
    """Each side's sum within each round. An interrupted run's cases may differ in rounds."""
    rounds = range(min(len(each.round_values) for side in sides for each in side))
    return [[sum(_count(each) * each.round_values[at] for each in side) for at in rounds] for side in sides]
