"""Says what code was measured, on which machine, with which libraries."""

import json
import os
import platform
import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from kernelgate.harness.builds.repository import git_or_nothing
from kernelgate.planning import tuning
from kernelgate.store.records import OWN_TUNING, TUNING, Described

_NAMESPACE = Path(__file__).resolve().parents[1]
_RECORDED_PACKAGES = (
    "kernelgate",
    "pyopencl",
    "numpy",
    "scipy",
    "ml_dtypes",
    "asv-runner",
    "torch",
    "scikit-learn",
)


class ChosenDevice(NamedTuple):
    """The OpenCL device to measure on, with its number in `kernelgate devices`."""

    number: int
    described: Described
    has_wgmma: bool
    tuning_name: str

    @property
    def form(self) -> str:
        """Which cases, peers and targets apply: "cpu" or "gpu"."""
        return "cpu" if self.described.details["kind"] == "cpu" else "gpu"


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def benchmarks_folder() -> Path:
    """A wheel carries the suites inside the package; a checkout has them at its root."""
    return checkout / "benchmarks" if (checkout := _checkout()) else _NAMESPACE / "benchmarks"


def measured_commit() -> tuple[str, bool | None]:
    """The library's commit, and whether its tree has edits. The current folder plays no part."""
    checkout = _checkout()
    if (
        checkout
        and (checkout / ".git").exists()
        and (commit := git_or_nothing(checkout, "rev-parse", "HEAD"))
    ):
        return commit, bool(git_or_nothing(checkout, "status", "--porcelain"))
    installed = next(iter(metadata.distributions(name="kernelgate")), None)
    if checkout or installed is None:
        return "unknown", None
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    if "vcs_info" in origin:
        return origin["vcs_info"]["commit_id"], False
    return f"v{installed.version}", None


def this_machine(name: str | None) -> Described:
    cpu_info = Path("/proc/cpuinfo")
    model = (
        re.search(r"model name\s*: (.*)", cpu_info.read_text(encoding="utf-8")) if cpu_info.exists() else None
    )
    details = {
        "cpu": model[1] if model else platform.processor(),
        "cores": os.cpu_count(),
        "arch": platform.machine(),
    }
    return Described(name or platform.node(), details)


def this_environment() -> Described:
    versions = {
        name: package.version
        for name in _RECORDED_PACKAGES
        for package in list(metadata.distributions(name=name))[:1]
    }
    details = {"python": platform.python_version(), "os": platform.platform(), **versions}
    return Described("py" + ".".join(platform.python_version_tuple()[:2]), details)


def with_tuning(
    environment: Described, variables: Mapping[str, str | None], device: ChosenDevice | None
) -> tuple[Described, str | None]:
    """Adds the tuning file that a side's variables, or else this process's, put in force.

    One for another device is not added, and the text then says so.
    """
    if not (found := _tuning_of(variables)):
        return environment, None
    if device and found.device != device.tuning_name:
        return environment, found.other_device(device.tuning_name)
    key = OWN_TUNING if tuning.VARIABLE in variables else TUNING
    return replace(environment, details={**environment.details, key: found.label}), None


def retuned(first: Mapping[str, str | None], second: Mapping[str, str | None]) -> list[str]:
    """The operations whose rules differ between the tuning files that two sides' variables name."""
    before, after = (
        {name: [rule[:3] for rule in found.rules if rule.operation == name] for name in found.operations}
        if (found := _tuning_of(variables))
        else {}
        for variables in (first, second)
    )
    return [name for name in before | after if before.get(name) != after.get(name)]


def _tuning_of(variables: Mapping[str, str | None]) -> tuning.Tuning | None:
    try:
        return tuning.named_by({**os.environ, **variables})
    except tuning.TuningError:
        return None  # Every case of `auto` fails, with the reason.


def _checkout() -> Path | None:
    return None if (_NAMESPACE / "benchmarks").is_dir() else _NAMESPACE.parents[1]
