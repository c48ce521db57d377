"""A small asv project in git, with a branch for each planted change."""

import json
import math
import shutil
import subprocess
from collections.abc import Callable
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
    "version": 1, "project": "planted", "repo": ".", "branches": [BASE], "environment_type": "virtualenv",
    "build_command": [], "install_command": [_INSTALL], "uninstall_command": [],
    "env_dir": ".asv/env", "results_dir": ".asv/results",
}  # fmt: skip


@dataclass(frozen=True)
class Change:
    branch: str
    title: str
    runs: int
    factor: Callable[[str, int], float]
    """How much more work each kind and size does."""
    culprit: str | None = None
    """The suite or case that a verdict must name."""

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
)


def create(folder: Path) -> None:
    def git(*arguments: str) -> None:
        identity = ("-c", "user.name=calibration", "-c", "user.email=calibration@example.invalid")
        subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)

    def commit(change: Change, branch: str) -> None:
        steps = {
            kind: {size: change.steps(kind, size) for size in workloads.SIZES} for kind in workloads.KINDS
        }
        (folder / "source/planted_steps.py").write_text(f"STEPS = {steps}\n")
        git("checkout", "-b", branch)
        git("add", ".")
        git("commit", "--allow-empty", "-m", branch)
        git("checkout", BASE)

    for inner in ("source", "benchmarks"):
        (folder / inner).mkdir(parents=True)
    shutil.copy(workloads.__file__, folder / "source/planted.py")
    (folder / "benchmarks/__init__.py").touch()
    for kind in workloads.KINDS:
        (folder / f"benchmarks/{kind}.py").write_text(_SUITE.format(kind=kind, sizes=list(workloads.SIZES)))
    (folder / "asv.conf.json").write_text(json.dumps(_CONFIG, indent=2))
    (folder / ".gitignore").write_text(".asv/\n__pycache__/\n")
    git("init")
    commit(UNCHANGED, BASE)
    for change in CHANGES:
        commit(change, change.branch)
