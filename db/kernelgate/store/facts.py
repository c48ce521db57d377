"""What a suite says of a case, beyond its name and parameters."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

_PLAIN_KEYS = ("own_name", "baseline", "beside", "plugin", "edition", "dtype", "bytes", "flops", "footprint")


class ModelCoverage(NamedTuple):
    """How much of a model its cases held when their file was written."""

    calls: int
    flops: int
    """Of all the model's nodes that could be counted."""
    covered_flops: int
    left_out_flops: tuple[tuple[str, int], ...]
    """The largest parts that no case holds, largest first."""
    uncounted_nodes: tuple[tuple[str, int], ...]
    """How many nodes of each operator have unknown FLOPs."""

    @classmethod
    def from_json(cls, stated: Mapping[str, Any]) -> Self:
        left_out, uncounted = (
            tuple(map(tuple, stated[key])) for key in ("left_out_flops", "uncounted_nodes")
        )
        return cls(stated["calls"], stated["flops"], stated["covered_flops"], left_out, uncounted)


class ModelUse(NamedTuple):
    """How often a model makes a case's call."""

    model: str
    times: int
    table: str
    """The table of the cases file. Suites that share one measure the same calls."""
    model_calls: int
    """All the calls that the cases files list for the model."""
    coverage: ModelCoverage | None = None
    """None unless the cases file states it."""

    @classmethod
    def from_json(cls, stated: Mapping[str, Any]) -> Self:
        coverage = ModelCoverage.from_json(stated["coverage"]) if stated.get("coverage") else None
        return cls(stated["model"], stated["count"], stated["table"], stated["calls"], coverage)

    def to_json(self) -> dict[str, Any]:
        stated = {"model": self.model, "count": self.times, "table": self.table, "calls": self.model_calls}
        return {**stated, "coverage": self.coverage._asdict()} if self.coverage else stated


@dataclass(frozen=True, kw_only=True)
class CaseFacts:
    """The facts of one case. A field is None where the suite does not state it."""

    own_name: str | None = None
    """What a harness other than asv calls the case, such as `test_sort.py::test_sort[quick-100]`."""
    baseline: str | None = None
    """The variant that speed-ups refer to."""
    beside: str | None = None
    """For a reading, such as a device time: the benchmark that it was recorded beside."""
    is_peer: bool = False
    plugin: str | None = None
    """Where a user's variant comes from."""
    use: ModelUse | None = None
    edition: str | None = None
    """A digest of a user's case or variant, which may be edited under its name."""
    reprs: tuple[str, ...] | None = None
    """asv's text for each parameter, where the stored values do not tell it."""
    is_unlisted: bool = False
    """Whether it was imported without an entry in asv's benchmarks.json."""
    dtype: str | None = None
    bytes: float | None = None
    """The least traffic to memory."""
    flops: float | None = None
    footprint: float | None = None
    """The bytes that must stay in a cache for a repeated call to find them there."""
    others: Mapping[str, Any] = field(default_factory=dict)
    """The rest of the case's description, such as its shape."""

    @classmethod
    def from_json(cls, stated: Mapping[str, Any]) -> Self:
        others = {key: value for key, value in stated.items() if value is not None}
        plain = {key: others.pop(key, None) for key in _PLAIN_KEYS}
        use, reprs = others.pop("use", None), others.pop("reprs", None)
        return cls(
            is_peer=bool(others.pop("peer", False)),
            is_unlisted=bool(others.pop("unlisted", False)),
            use=ModelUse.from_json(use) if use else None,
            reprs=tuple(reprs) if reprs else None,
            others=others,
            **plain,
        )

    def to_json(self) -> dict[str, Any]:
        """The stored form. A series is found by a digest of it, so these keys never change."""
        stated = {
            **self.others,
            **{key: getattr(self, key) for key in _PLAIN_KEYS},
            "peer": self.is_peer or None,
            "unlisted": self.is_unlisted or None,
            "use": self.use and self.use.to_json(),
            "reprs": self.reprs,
        }
        return {key: value for key, value in stated.items() if value is not None}


def case_name(benchmark: str, params: Mapping[str, Any], facts: CaseFacts) -> str:
    """Such as `module.Class.time_it(10, 'auto')`."""
    if facts.own_name:
        return facts.own_name
    texts = facts.reprs or [repr(value) for value in params.values()]
    return f"{benchmark}({', '.join(texts)})" if texts else benchmark
