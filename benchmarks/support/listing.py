"""The variants to measure, by name.

They never come from the library under test: asv addresses parameters by position at every commit,
so a library that lacks one variant would give its neighbours the wrong times.
"""

import json
import os
from pathlib import Path

_COMMITTED = Path(__file__).parents[1] / "variants.json"
_LISTING = json.loads(os.environ.get("KERNELGATE_LISTING") or _COMMITTED.read_text(encoding="utf-8"))

PEER_DEVICE_KIND: str | None = _LISTING.get("peers")
"""Set when the peers of that kind of device are to be measured too."""


def variants(operation: str) -> list[str]:
    return list(_LISTING["operations"][operation]["variants"])


def baseline(operation: str) -> str:
    return str(_LISTING["operations"][operation]["baseline"])
