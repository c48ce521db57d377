"""Reads the targets and limits that `peers` holds the library to."""

import tomllib
from pathlib import Path
from typing import Any

from kernelgate.analysis.targets import Limit, Target


def load_targets(root: Path, device_kind: str) -> list[Target]:
    return [Target(**entry) for entry in _listed(root, "target") if entry["device_kind"] == device_kind]


def load_limits(root: Path) -> list[Limit]:
    return [Limit(**entry) for entry in _listed(root, "limit")]


def _listed(root: Path, kind: str) -> list[dict[str, Any]]:
    return list(tomllib.loads((root / "targets.toml").read_text(encoding="utf-8")).get(kind, ()))
