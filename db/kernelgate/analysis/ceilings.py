"""The device's best measured rates, and how near a case comes to them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from kernelgate.analysis.samples import Sample, sample_of
from kernelgate.store.records import Measurement

CEILINGS_SUITE = "ceilings"
TENSOR_DTYPE = "bfloat16"


class Share(NamedTuple):
    """The least time that the ceilings allow, over the time taken."""

    fraction: float
    ceiling: Literal["copy", "compute"]
    """The one that binds."""


@dataclass(frozen=True)
class Ceilings:
    """The least time that the device took for a byte, and for a FLOP of each dtype."""

    byte: Sample | None
    flop: Mapping[str, Sample]

    @property
    def bandwidth(self) -> float | None:
        """In bytes a second."""
        return 1 / self.byte.cost if self.byte else None

    @property
    def compute(self) -> dict[str, float]:
        """In FLOPs a second, by dtype."""
        return {dtype: 1 / each.cost for dtype, each in self.flop.items()}

    def compute_for(self, dtype: str | None) -> float | None:
        """16-bit floats run on tensor cores where there are any, and else as float32."""
        compute = self.compute
        if dtype in ("bfloat16", "float16") and TENSOR_DTYPE in compute:
            return compute[TENSOR_DTYPE]
        return compute.get("float64" if dtype in ("float64", "complex128") else "float32")

    def copy_time(self, size: float) -> Sample | None:
        return self.byte and _scaled(self.byte, size)

    def share(self, device_time: Measurement) -> Share | None:
        facts, seconds, compute = (
            device_time.facts,
            device_time.value,
            self.compute_for(device_time.facts.dtype),
        )
        if not (seconds and self.bandwidth and compute and (facts.bytes or facts.flops)):
            return None
        return max(
            Share((facts.bytes or 0) / self.bandwidth / seconds, "copy"),
            Share((facts.flops or 0) / compute / seconds, "compute"),
        )


def find_ceilings(device_times: Iterable[Measurement]) -> Ceilings:
    """From the device times of the ceilings' suite."""
    copies: list[Sample] = []
    products: dict[str, list[Sample]] = {}
    for each in device_times:
        sample, dtype = sample_of(each), each.facts.dtype or "float32"
        if sample and each.facts.bytes and dtype == "float32":
            copies.append(_scaled(sample, 1 / each.facts.bytes))
        if sample and each.facts.flops:
            products.setdefault(dtype, []).append(_scaled(sample, 1 / each.facts.flops))
    best = {dtype: min(own, key=lambda each: each.cost) for dtype, own in products.items()}
    return Ceilings(min(copies, key=lambda each: each.cost, default=None), best)


def fits_cache(measurement: Measurement, cache_bytes: int) -> bool:
    """Such a case may pass the ceiling of memory."""
    return 0 < (measurement.facts.footprint or 0) <= cache_bytes


def _scaled(sample: Sample, factor: float) -> Sample:
    return Sample(sample.cost * factor, [each * factor for each in sample.repeats])
