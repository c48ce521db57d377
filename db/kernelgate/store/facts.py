"""What a suite says of a case, beyond its name and parameters."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

_PLAIN_KEYS = ("baseline", "beside", "plugin", "edition", "dtype", "bytes", "flops", "footprint")


class ModelUse(NamedTuple):
    """How often a model makes a case's call."""

    model: str
    times: int
    table: str
    """The table of the cases file. Suites that share one measure the same calls."""
    model_calls: int
    """All the calls that the model makes."""


_USE_KEYS = ("model", "count", "table", "calls")


@dataclass(frozen=True, kw_only=True)
class CaseFacts:
    """The facts of one case. A field is None where the suite does not state it."""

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
            use=ModelUse(*(use[key] for key in _USE_KEYS)) if use else None,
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
            "use": self.use and dict(zip(_USE_KEYS, self.use, strict=True)),
            "reprs": self.reprs,
        }
        return {key: value for key, value in stated.items() if value is not None}


def case_name(benchmark: str, params: Mapping[str, Any], facts: CaseFacts) -> str:
    """Such as `module.Class.time_it(10, 'auto')`."""
    texts = facts.reprs or [repr(value) for value in params.values()]
    return f"{benchmark}({', '.join(texts)})" if texts else benchmark
