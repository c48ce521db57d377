"""The variants to measure, by name.

They never come from the library under test: asv addresses parameters by position at every commit,
so a library that lacks one variant would give its neighbours the wrong times.
"""

import functools
import importlib
import json
import os
from pathlib import Path

_COMMITTED = Path(__file__).parents[1] / "variants.json"
_LISTING = json.loads(os.environ.get("KERNELGATE_LISTING") or _COMMITTED.read_text(encoding="utf-8"))

PEER_DEVICE_KIND: str | None = _LISTING.get("peers")
"""Set when the peers of that kind of device are to be measured too."""


def variants(operation: str) -> list[str]:
    return list(_LISTING["operations"][operation]["variants"])


def lookup_variants() -> list[str]:
    """Those of brgemm, less the ones that choose a kernel's form."""
    return [name for name in variants("brgemm") if name not in ("ampere", "hopper")]


def baseline(operation: str) -> str:
    return str(_LISTING["operations"][operation]["baseline"])


def plugged_in(operation: str) -> dict[str, dict[str, str]]:
    """Where each of its variants that a user added is from, and the digest of that source."""
    return {
        name: {"origin": origin, "digest": digest}
        for origin, digest, added in _LISTING.get("plugins", ())
        for name in added.get(operation, ())
    }


@functools.cache
def load_plugins() -> None:
    plugins = importlib.import_module("kernelgate.planning.plugins")  # An older library has none.
    loaded = plugins.load_plugins(map(Path, _LISTING["plugin_files"]), ())
    for now, (origin, digest, _) in zip(loaded, _LISTING["plugins"], strict=True):
        if now.digest != digest:
            raise RuntimeError(f"{origin} was edited during the run: run again")
