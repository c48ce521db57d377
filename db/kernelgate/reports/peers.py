"""Sets a run of `peers` out: our variants on each case, beside the peers and under the ceilings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from kernelgate.analysis import phrases
from kernelgate.analysis.peers import CEILINGS_SUITE, TENSOR_DTYPE, Ceilings, Table, find_ceilings
from kernelgate.analysis.ranking import Result, by_case, timed
from kernelgate.analysis.ratios import Ratio, paired_ratio
from kernelgate.store.records import Measurement, Run
from kernelgate.store.selection import BenchmarkResults, group_by_benchmark


@dataclass(frozen=True)
class Held:
    suites: Mapping[str, BenchmarkResults]
    ceilings: Ceilings


@dataclass(frozen=True)
class Line:
    """One of our variants on one case. Each ratio is a peer's time over ours."""

    case: str
    variant: str
    host: Result
    device: Result | None
    host_ratios: dict[str, Ratio]
    device_ratios: dict[str, Ratio]


def hold_against_peers(run: Run, measurements: Sequence[Measurement]) -> Held:
    suites = {results.benchmark.split(".")[0]: results for results in group_by_benchmark(run, measurements)}
    ceilings = suites.pop(CEILINGS_SUITE, None)
    return Held(suites, find_ceilings(ceilings.device_times if ceilings else ()))


def describe_ceilings(ceilings: Ceilings) -> str:
    copy = phrases.number(ceilings.bandwidth / 1e9) if ceilings.bandwidth else "unmeasured"
    rates = [
        f"{phrases.number(rate / 1e9)} GFLOP/s in {name}" for name, rate in named_rates(ceilings).items()
    ]
    return ", ".join([f"{copy} GB/s copying", *(rates or ["unmeasured GFLOP/s"])])


def named_rates(ceilings: Ceilings) -> dict[str, float]:
    return {
        "tensor cores" if dtype == TENSOR_DTYPE else dtype: rate for dtype, rate in ceilings.compute.items()
    }


def table_of(results: BenchmarkResults, clock: str) -> Table:
    return by_case(results.measurements if clock == "host" else results.device_times, "variant")


def lines_of(results: BenchmarkResults) -> Iterator[Line]:
    device_table = table_of(results, "device")
    for case, row in table_of(results, "host").items():
        device_row = device_table.get(case, {})
        for variant, result in row.items():
            if not result.facts.get("peer"):
                ratios = _ratios(row, variant), _ratios(device_row, variant)
                yield Line(case, variant, result, device_row.get(variant), *ratios)


def _ratios(row: Mapping[str, Result], ours: str) -> dict[str, Ratio]:
    times = timed(row)
    return {
        name: paired_ratio(times[name], times[ours])
        for name in times
        if ours in times and row[name].facts.get("peer")
    }
