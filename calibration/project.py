"""A small asv project in git, with a branch for each planted change."""

import json
import math
import subprocess
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from calibration import workloads

BASE = "base"
_STEPS = 200
_CASES = [(kind, size) for kind in workloads.KINDS for size in workloads.SIZES]
_OTHERS_SHARE = 2 ** (-1 / (len(_CASES) - 1))

_SUITE = """\
from planted import work
from planted_steps import STEPS


def time_it(size):
    work({kind!r}, size, STEPS[{kind!r}][size])


time_it.params = {sizes}
"""

# Copying is the whole build, so that installing weighs on neither tool's time.
_INSTALL = (
    'python -c "import shutil, sysconfig; '
    "shutil.copytree('source', sysconfig.get_path('purelib'), dirs_exist_ok=True)\""
)
_CONFIG = {
    "version": 1,
    "project": "planted",
    "repo": ".",
    "branches": [BASE],
    "environment_type": "virtualenv",
    "build_command": [],
    "install_command": [_INSTALL],
    "uninstall_command": [],
    "env_dir": ".asv/env",
    "results_dir": ".asv/results",
}


@dataclass(frozen=True)
class Change:
    branch: str
    title: str
    runs: int
    factor: Callable[[str, int], float]
    """How much more work each kind and size does."""
    culprit: str | None = None
    """The suite or case that a verdict must name."""
    threshold: float | None = None
    """The geomean's, in place of the default. asv has no such setting, so it sits these out."""
    is_required: bool = True

    def steps(self, kind: str, size: int) -> int:
        return round(_STEPS * self.factor(kind, size))

    @property
    def true_geomean(self) -> float:
        return math.exp(sum(math.log(self.steps(*case) / _STEPS) for case in _CASES) / len(_CASES))


UNCHANGED = Change("none", "None", 40, lambda kind, size: 1)
CHANGES = (
    UNCHANGED,
    Change("all", "Every case 6% slower", 20, lambda kind, size: 1.06),
    Change(
        "suite",
        "One suite of eight 10% slower",
        20,
        lambda kind, size: 1.1 if kind == "sorting" else 1,
        "sorting",
    ),
    Change(
        "case",
        "One case twice as slow, geomean 1.0",
        5,
        lambda *case: 2 if case == ("parsing", 1) else _OTHERS_SHARE,
        "parsing.time_it(1)",
    ),
    Change("none-at-1", "None, at a threshold of 1%", 20, lambda kind, size: 1, threshold=0.01),
    Change("two-at-1", "Every case 2% slower, at 1%", 20, lambda kind, size: 1.02, threshold=0.01),
    Change("none-at-half", "None, at 0.5%", 10, lambda kind, size: 1, threshold=0.005, is_required=False),
    Change(
        "one-at-half",
        "Every case 1% slower, at 0.5%",
        10,
        lambda kind, size: 1.01,
        None,
        0.005,
        is_required=False,
    ),
)


def create(folder: Path) -> None:
    def steps_file(change: Change) -> dict[str, str]:
        steps = {
            kind: {size: change.steps(kind, size) for size in workloads.SIZES} for kind in workloads.KINDS
        }
        return {"source/planted_steps.py": f"STEPS = {steps}\n"}

    suites = {
        f"benchmarks/{kind}.py": _SUITE.format(kind=kind, sizes=list(workloads.SIZES))
        for kind in workloads.KINDS
    }
    library = {"source/planted.py": Path(workloads.__file__).read_text(encoding="utf-8")}
    start(folder, suites | library | steps_file(UNCHANGED))
    for change in CHANGES:
        branch_off(folder, change.branch, steps_file(change))


def start(folder: Path, files: Mapping[str, str]) -> None:
    """Makes the base of a project whose build copies its folder `source`."""
    folder.mkdir(parents=True)
    git(folder, "init", "--initial-branch", BASE)
    own = {"asv.conf.json": json.dumps(_CONFIG, indent=2), ".gitignore": ".asv/\n__pycache__/\n"}
    _commit(folder, {"benchmarks/__init__.py": "", **own, **files}, BASE)


def branch_off(folder: Path, branch: str, files: Mapping[str, str]) -> None:
    git(folder, "checkout", "-b", branch)
    _commit(folder, files, branch)
    git(folder, "checkout", BASE)


def _commit(folder: Path, files: Mapping[str, str], subject: str) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    git(folder, "add", ".")
    git(folder, "commit", "--allow-empty", "-m", subject)


def git(folder: Path, *arguments: str) -> None:
    identity = ("-c", "user.name=calibration", "-c", "user.email=calibration@example.invalid")
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)
