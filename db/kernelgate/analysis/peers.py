"""Holds the library's times against its peers, the device's ceilings and its targets."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from kernelgate.analysis.ranking import Result, timed
from kernelgate.analysis.ratios import Ratio, Rounds, geomean, geomean_ratio, paired_ratio

Table = Mapping[str, Mapping[str, Result]]
"""One benchmark's results by case, then by variant or peer."""

CEILINGS_SUITE = "ceilings"
COPY_CEILING = "copy"
TENSOR_DTYPE = "bfloat16"


@dataclass(frozen=True)
class Ceilings:
    """The best rates seen on the device, round by round. Empty when not measured."""

    bytes_per_second: Rounds
    flops_per_second: Mapping[str, Rounds]
    """By the dtype that they were measured in."""

    @property
    def bandwidth(self) -> float | None:
        return geomean(self.bytes_per_second) if self.bytes_per_second else None

    @property
    def compute(self) -> dict[str, float]:
        return {dtype: geomean(rates) for dtype, rates in self.flops_per_second.items()}

    def compute_for(self, dtype: str) -> float | None:
        """16-bit floats run on tensor cores where there are any, and else as float32."""
        compute = self.compute
        if dtype in ("bfloat16", "float16") and TENSOR_DTYPE in compute:
            return compute[TENSOR_DTYPE]
        return compute.get("float64" if dtype in ("float64", "complex128") else "float32")

    def share(self, result: Result) -> tuple[float, str] | None:
        """The least time that the ceilings allow over the time taken, and which ceiling binds."""
        compute = self.compute_for(dtype_of(result))
        if not (result.value and self.bandwidth and compute):
            return None
        return max(
            (result.facts["bytes"] / self.bandwidth / result.value, "copy"),
            (result.facts["flops"] / compute / result.value, "compute"),
        )


@dataclass(frozen=True)
class Target:
    device_kind: str
    suite: str
    cases: Sequence[str]
    variant: str
    peers: Sequence[str]
    clock: str
    goal: float
    each_case: bool = False
    """Whether the worst case must reach the goal, and not the geomean."""


@dataclass(frozen=True)
class TargetResult:
    target: Target
    measured: Ratio | None
    """The peer's time over ours. None unless every case and peer of the target has a time."""

    @property
    def verdict(self) -> str:
        if self.measured is None:
            return "not measured"
        if self.measured.low >= self.target.goal:
            return "met"
        return "missed" if self.measured.high < self.target.goal else "too close to call"


def find_ceilings(results: Iterable[Result]) -> Ceilings:
    usable = [result for result in results if result.value]

    def best(work: str, dtype: str) -> Rounds:
        rates = [
            [result.facts[work] / time for time in result.round_values]
            for result in usable
            if result.facts[work] and dtype_of(result) == dtype
        ]
        return max(rates, key=geomean, default=[])

    by_dtype = {dtype: best("flops", dtype) for dtype in map(dtype_of, usable)}
    return Ceilings(best("bytes", "float32"), {dtype: rates for dtype, rates in by_dtype.items() if rates})


def dtype_of(result: Result) -> str:
    return str(result.facts.get("dtype", "float32"))


def judge(target: Target, table: Table, ceilings: Ceilings) -> TargetResult:
    pairs = []
    for case in target.cases:
        row = table.get(case, {})
        times = timed(row)
        if target.variant in times and ceilings.bytes_per_second:
            size = row[target.variant].facts["bytes"]
            times[COPY_CEILING] = [size / rate for rate in ceilings.bytes_per_second]
        if not {target.variant, *target.peers} <= times.keys():
            return TargetResult(target, None)
        pairs.append((min((times[peer] for peer in target.peers), key=geomean), times[target.variant]))
    if target.each_case:
        # One that surely misses the goal, or else the one that is least sure to meet it.
        ratios = (paired_ratio(*pair) for pair in pairs)
        return TargetResult(target, min(ratios, key=lambda each: (each.high >= target.goal, each.low)))
    return TargetResult(target, geomean_ratio(pairs))
