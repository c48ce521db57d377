"""The variants to measure, by name.

They never come from the library under test: asv addresses parameters by position at every commit,
so a library that lacks one variant would give its neighbours the wrong times.
"""

import functools
import importlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

_COMMITTED = Path(__file__).parents[1] / "variants.json"
_LISTING = json.loads(os.environ.get("KERNELGATE_LISTING") or _COMMITTED.read_text(encoding="utf-8"))

PEER_DEVICE_KIND: str | None = _LISTING.get("peers")
"""Set when the peers of that kind of device are to be measured too."""

SCRATCH = Path(_LISTING["scratch"]) if _LISTING.get("scratch") else None
"""A search's own folder. It takes the place of the user's cache, for shapes that no later run will have."""

VETTED = Path(_LISTING["vetted"]) if _LISTING.get("vetted") else None
"""Where one command's processes note the variants that have passed the stricter check."""

# Set when the plug-ins are those of a revision, which alone can say what they hold.
_TREE = os.environ.get("KERNELGATE_TREE") if _LISTING.get("in_tree") else None


def variants(operation: str) -> list[str]:
    added = list(plugged_in(operation))
    if _TREE:  # The library is the same on both sides, but each may tune its `auto`.
        return [*added, "auto"] if added or os.environ.get("KERNELGATE_CASES") else []
    if _LISTING.get("only_plugins") and not added:
        return []
    return [*_LISTING["operations"][operation]["variants"], *untuned(operation)]


def untuned(operation: str) -> list[str]:
    """The built-in choice, which stands beside `auto` where a tuning file changes that."""
    return ["untuned"] if operation in _LISTING.get("tuned", ()) else []


def lookup_variants() -> list[str]:
    """Those of brgemm, less the ones that choose a kernel's form."""
    return [name for name in variants("brgemm") if name not in ("ampere", "hopper")]


def baseline(operation: str) -> str:
    return str(_LISTING["operations"][operation]["baseline"])


def plugged_in(operation: str) -> dict[str, dict[str, str]]:
    """Where each of its variants that a user added is from, and the digest of that source."""
    return {
        name: {"origin": origin, "digest": digest}
        for origin, digest, added, _ in (_plugins_in_tree() if _TREE else _LISTING.get("plugins", ()))
        for name in added.get(operation, ())
    }


def _plugins_in_tree() -> list[tuple[str, str, Any, Any]]:
    """A revision needs no digest, since its commit says what it is."""
    if isinstance(loaded := _load_once(), Exception):
        return []  # The module `own` reports that, once for all suites.
    return [(each.origin, "", each.added, each.declared) for each in loaded]


def own_operations() -> dict[str, Any]:
    """Those that the plug-ins declare."""
    if not (_TREE or any(declared for *_, declared in _LISTING.get("plugins", ()))):
        return {}
    adds_variants = any(each.added for each in load_plugins())
    declared = dict(importlib.import_module("kernelgate.planning.plugins").declared_operations())
    if not (declared or adds_variants):
        raise LookupError("the plug-ins declare no operation, and add no variant")
    if _TREE and (found := importlib.import_module("kernelgate.planning.tuning").named_by(os.environ)):
        # A revision's tuning file must be sound for the operations that no case measures, too.
        for operation in (*_library_operations(), *declared.values()):
            operation.check_rules(found)
    return declared


def source_of(operation: str) -> dict[str, str]:
    """As `plugged_in` gives for a variant."""
    sources = [
        (origin, digest)
        for origin, digest, added, declared in _LISTING.get("plugins", ())
        if operation in declared or operation in added
    ]
    return {"origin": sources[0][0], "digest": ".".join(each[1] for each in sources)} if sources else {}


def has_loaded_plugins() -> bool:
    return bool(_load_once.cache_info().currsize and _load_once())


def _library_operations() -> list[Any]:
    kernels, graph, forest = (
        importlib.import_module(f"kernelgate.{name}") for name in ("kernels", "graph", "forest")
    )
    return [*kernels.OPERATIONS.values(), graph.PIPELINE, forest.FOREST]


def load_plugins() -> Sequence[Any]:
    if isinstance(loaded := _load_once(), Exception):
        raise loaded
    return loaded


@functools.cache
def _load_once() -> Sequence[Any] | Exception:
    """A second try would fail on the variants that the first had added, and hide the cause."""
    plugins = importlib.import_module("kernelgate.planning.plugins")  # An older library has none.
    files = [Path(_TREE or "", each) for each in _LISTING["plugin_files"]]
    try:
        loaded = plugins.load_plugins(files, _library_operations() if _TREE else ())
    except plugins.PluginError as error:
        return error  # type: ignore[no-any-return]
    for now, (origin, digest, *_) in () if _TREE else zip(loaded, _LISTING["plugins"], strict=True):
        if now.is_edited_since(digest):
            return RuntimeError(f"{origin} was edited during the run: run again")
    return list(loaded)
