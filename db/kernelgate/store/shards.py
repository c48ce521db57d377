"""Splits a suite among the jobs of a CI matrix."""

import hashlib
import re
from collections.abc import Sequence
from typing import NamedTuple

_MOST_SHARDS = 1000


class Shard(NamedTuple):
    """One of several parts of a suite, counted from 1."""

    number: int
    total: int

    @classmethod
    def parse(cls, text: str) -> "Shard":
        found = re.fullmatch(r"\s*(\d{1,4})\s*/\s*(\d{1,4})\s*", text)
        if not found or not 1 <= int(found[1]) <= int(found[2]) <= _MOST_SHARDS:
            raise ValueError(
                f"{text!r} is not K/N with K from 1 to N, and N up to {_MOST_SHARDS}, such as 2/4"
            )
        return cls(int(found[1]), int(found[2]))

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"

    def holds(self, case: Sequence[str]) -> bool:
        """By the case's name alone, so jobs agree whatever else they list, and a case keeps its shard."""
        digest = hashlib.sha256(ascii(tuple(case)).encode()).digest()
        return int.from_bytes(digest[:8]) % self.total == self.number - 1
