"""Chooses what `peers` measures: some of our variants, every peer of their cases, and the ceilings."""

import tomllib
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from kernelgate.analysis.limits import Limit
from kernelgate.analysis.peers import CEILINGS_SUITE, Target
from kernelgate.analysis.rules import Patterns
from kernelgate.harness import catalog


def load_targets(root: Path, device_kind: str) -> list[Target]:
    return [Target(**entry) for entry in _listed(root, "target") if entry["device_kind"] == device_kind]


def load_limits(root: Path) -> list[Limit]:
    return [Limit(**entry) for entry in _listed(root, "limit")]


def _listed(root: Path, kind: str) -> list[dict[str, Any]]:
    return list(tomllib.loads((root / "targets.toml").read_text(encoding="utf-8")).get(kind, ()))


def with_peers(
    entries: Sequence[catalog.Entry],
    targets: Sequence[Target],
    bench: Patterns,
    variants: Collection[str],
    quick_on: str | None,
) -> list[catalog.Entry]:
    """With no `variants`, ours are `auto`, a user's and those that a target names, where there is a peer."""
    ours = catalog.choose(
        [entry for entry in entries if not entry.facts.get("peer")], bench, variants, quick_on
    )
    if not variants:
        named = {(target.suite, target.variant) for target in targets}
        ours = [
            entry
            for entry in ours
            if entry.variant == "auto" or "plugin" in entry.facts or (entry.suite, entry.variant) in named
        ] or ours
    peered = {entry.case for entry in entries if entry.facts.get("peer")}
    ours = [entry for entry in ours if entry.case in peered] or ours
    cases = {entry.case for entry in ours}
    peers = [entry for entry in entries if entry.facts.get("peer") and entry.case in cases]
    return [entry for entry in entries if entry.suite == CEILINGS_SUITE] + ours + peers
