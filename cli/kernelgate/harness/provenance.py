"""Says what code was measured, on which machine, with which libraries."""

import json
import os
import platform
import re
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from kernelgate.harness.builds.repository import git_or_nothing
from kernelgate.planning import tuning
from kernelgate.store.records import TUNING, Described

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
    tuning_name: str = ""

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
    details |= tuning_details(os.environ.get(tuning.VARIABLE))
    return Described("py" + ".".join(platform.python_version_tuple()[:2]), details)


def tuning_details(path: str | None) -> dict[str, str]:
    """What an environment's details say of the tuning file that is in force."""
    try:
        return {TUNING: tuning.read_tuning(Path(path)).label} if path else {}
    except tuning.TuningError:
        return {TUNING: "damaged"}  # Every case of `auto` then fails, with the reason.


def _checkout() -> Path | None:
    return None if (_NAMESPACE / "benchmarks").is_dir() else _NAMESPACE.parents[1]
