"""Holds each of our variants against the peers and the ceilings, case by case and in geomean."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from kernelgate.analysis.ceilings import Ceilings, Share, fits_cache
from kernelgate.analysis.estimates import Ratio
from kernelgate.analysis.naming import by_case
from kernelgate.analysis.samples import Pair, ratio_of, samples_of
from kernelgate.store.records import Measurement
from kernelgate.store.selection import BenchmarkResults

ERROR_RATE = 0.05
"""Of each interval against a peer, a target or a published claim."""
REPLAYS = ("torch_graph",)
"""Peers that repeat recorded launches. They take no arguments, so they are shown but are never the best."""


@dataclass(frozen=True)
class PeerCase:
    """One of our variants on one case, beside the peers."""

    suite: str
    case: str
    variant: str
    host: Measurement
    device_times: Mapping[str, Measurement]
    """Ours and the peers', by name, where there is one."""
    host_pairs: Mapping[str, Pair]
    """By peer: its time and ours."""
    device_pairs: Mapping[str, Pair]
    share: Share | None
    is_in_cache: bool

    @property
    def best_peer(self) -> str | None:
        callable_peers = (name for name in self.host_pairs if name not in REPLAYS)
        return min(callable_peers, key=lambda name: self.host_pairs[name][0].cost, default=None)

    def host_ratio(self, peer: str | None) -> Ratio | None:
        """The peer's time over ours."""
        return ratio_of([self.host_pairs[peer]], ERROR_RATE) if peer and peer in self.host_pairs else None

    def device_ratio(self, peer: str | None) -> Ratio | None:
        return ratio_of([self.device_pairs[peer]], ERROR_RATE) if peer and peer in self.device_pairs else None


def peer_cases(suite: str, results: BenchmarkResults, ceilings: Ceilings) -> Iterator[PeerCase]:
    device_table = by_case(results.device_times)
    for case, row in by_case(results.measurements).items():
        device_row = device_table.get(case, {})
        for variant, host in row.items():
            if host.facts.is_peer:
                continue
            device_times = {
                name: each
                for name, each in device_row.items()
                if each.value and (name == variant or each.facts.is_peer)
            }
            yield PeerCase(
                suite=suite,
                case=case,
                variant=variant,
                host=host,
                device_times=device_times,
                host_pairs=_pairs(row, variant),
                device_pairs=_pairs(device_row, variant),
                share=ceilings.share(device_times[variant]) if variant in device_times else None,
                is_in_cache=fits_cache(host, results.run.cache_bytes),
            )


def against_best_peers(cases: Sequence[PeerCase]) -> Ratio | None:
    """The best peer's time over ours, in geomean over the cases that have one."""
    pairs = [case.host_pairs[peer] for case in cases if (peer := case.best_peer)]
    return ratio_of(pairs, ERROR_RATE) if pairs else None


def median_share(cases: Sequence[PeerCase]) -> float | None:
    """A mean would be ruled by the tiny cases, whose time is all launch."""
    shares = [case.share.fraction for case in cases if case.share]
    return statistics.median(shares) if shares else None


def _pairs(row: Mapping[str, Measurement], ours: str) -> dict[str, Pair]:
    samples = samples_of(row)
    return {
        name: (sample, samples[ours])
        for name, sample in samples.items()
        if ours in samples and row[name].facts.is_peer
    }
