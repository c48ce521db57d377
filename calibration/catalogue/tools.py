"""Asks each tool about the catalogue's changes, and reads its answers."""

import bisect
import math
import statistics
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Literal, NamedTuple

from calibration import project
from calibration.catalogue import plain_loop
from calibration.trials import BUDGET_SECONDS, asv_times, prepare_asv, report_of, run_module
from kernelgate.analysis.ranking import Placing, paired_entries, rank
from kernelgate.harness.measure.group import group_variants
from kernelgate.harness.measure.runner import Runner
from kernelgate.harness.sources.base import Side
from kernelgate.harness.sources.registry import built_in_source
from kernelgate.harness.workflows.run import EFFORTS, ROUNDS, list_cases

Finding = Literal["slower", "faster", "equal", "unresolved", "failed"]

TOLERANCE = 1.15
"""A tool's ratio must lie within this factor of the loop's. The loop calls a smaller change equal."""

_HEAD = "head"
# The loop is repeated until the middle half of the pairs' ratios lie within this factor.
_SETTLED_FACTOR, _LEAST_PAIRS, _MOST_PAIRS = 1.06, 5, 21
_LOOP_SECONDS = 0.5
# A tool may be sure of a change that is too small for the loop to see.
_SMALL_CHANGE = 1.05

_SUITE = """\
import functools

import behaviours
from planted_side import CHANGED

call_of = functools.cache(lambda name, changed: behaviours.find(name)(changed))


def time_it(name, variant=None):
    return call_of(name, CHANGED or variant == "head")()


time_it.params, time_it.param_names = {params!r}, {param_names!r}
"""

_TESTS = """\
import behaviours
import pytest
from planted_side import CHANGED


@pytest.mark.parametrize("name", {names!r})
def test_it(benchmark, name):
    benchmark(behaviours.find(name)(CHANGED))
"""


class Answer(NamedTuple):
    """What one tool says of one change."""

    finding: Finding
    ratio: float

    @classmethod
    def beyond(cls, margin: float, ratio: float) -> "Answer":
        return cls("slower" if ratio > margin else "faster" if ratio < 1 / margin else "equal", ratio)

    def agrees_with(self, truth: "Answer") -> bool:
        return self.finding == truth.finding and 1 / TOLERANCE <= self.ratio / truth.ratio <= TOLERANCE


Answers = dict[str, Answer]


def create(folder: Path, names: Sequence[str]) -> None:
    """An asv project whose head has every change, and a suite that has each change as a variant."""
    here = Path(__file__).parent
    library = {
        f"source/behaviours/{path.name}": path.read_text(encoding="utf-8")
        for path in here.glob("behaviours/*.py")
    }
    files = {
        "source/planted_side.py": "CHANGED = False\n",
        "source/lent.pth": sysconfig.get_path("purelib"),  # For numpy and pyopencl.
        "benchmarks/all.py": _SUITE.format(params=[list(names)], param_names=["name"]),
        "tests/test_all.py": _TESTS.format(names=list(names)),
        "kernelgate.toml": 'source-roots = ["source"]\n',
        "variants/__init__.py": "",
        "variants/all.py": _SUITE.format(
            params=[list(names), ["base", _HEAD]], param_names=["name", "variant"]
        ),
    }
    project.start(folder, library | files)
    project.branch_off(folder, _HEAD, {"source/planted_side.py": "CHANGED = True\n"})


def loop(folder: Path, names: Sequence[str]) -> Answers:
    """The median of several pairs of processes, which all make the same calls."""

    def printed(name: str, side: str, *calls: int) -> float:
        command = [sys.executable, plain_loop.__file__, str(folder), name, side, *map(str, calls)]
        return float(subprocess.check_output(command))

    def ratio_of(name: str) -> float:
        rates = sorted(printed(name, side) for side in ("base", _HEAD))
        calls = round(rates[0] * _LOOP_SECONDS * (2 if rates[1] > 4 * rates[0] else 1))
        ratios: list[float] = []
        while len(ratios) < _MOST_PAIRS and not _is_settled(ratios):
            bisect.insort(ratios, printed(name, _HEAD, calls) / printed(name, "base", calls))
        return statistics.median(ratios)

    return {name: Answer.beyond(TOLERANCE, ratio_of(name)) for name in names}


def _is_settled(ratios: Sequence[float]) -> bool:
    quarter = len(ratios) // 4
    return len(ratios) >= _LEAST_PAIRS and ratios[-1 - quarter] <= _SETTLED_FACTOR * ratios[quarter]


def gate(folder: Path, names: Sequence[str], *suite: str) -> Answers:
    """One gate for each change, so that the verdict is that change's alone."""

    def answer(name: str) -> Answer:
        options = ("--bench", rf"\b{name}\b", "--budget", str(BUDGET_SECONDS), *suite)
        report, _ = report_of(folder, "gate", project.BASE, _HEAD, "--measure-all", *options)
        (case,) = report["cases"]
        if report["verdict"] != "pass":
            return Answer("slower" if report["verdict"] == "regression" else "unresolved", case["ratio"])
        return (
            Answer.beyond(_SMALL_CHANGE, case["ratio"])
            if case["finding"] == "improvement"
            else Answer("equal", case["ratio"])
        )

    return {name: answer(name) for name in names}


def pytest(folder: Path, names: Sequence[str]) -> Answers:
    return gate(folder, names, "--pytest", "tests", "--python", sys.executable)


def run(folder: Path, names: Sequence[str]) -> Answers:
    """The command `run` takes kernelgate's own suites alone, so this calls its runner and its ranking."""
    side = Side(folder / "variants", (("PYTHONPATH", str(folder / "source")),))
    with closing(built_in_source()) as source:
        groups = group_variants(list_cases(source, side), side)
        ended = Runner(source, EFFORTS["full"], groups, 1).measure(groups, ROUNDS["full"], lambda group: None)
        ranking = rank(
            paired_entries(each for group in ended for each in group.measurements()), baseline=_HEAD
        )
    answers = {}
    for case in ranking.cases:
        ratio = case.speedups["base"].ratio
        answer = (
            Answer.beyond(_SMALL_CHANGE, ratio)
            if case.board.placing is Placing.WIN
            else Answer("equal", ratio)
        )
        answers[case.results["base"].params["name"]] = answer
    return answers


def nightly(folder: Path, names: Sequence[str]) -> Answers:
    """Two nights of the whole suite. The second night's report gives findings, and its pair ratios."""
    db = ("--db", ".kernelgate/nights.sqlite")
    report_of(folder, "nightly", project.BASE, *db)
    night, _ = report_of(folder, "nightly", _HEAD, *db)
    changed = {each["params"]["name"] for each in night["changes"]}
    answers = {}
    for case in report_of(folder, "compare", night["pair"]["base"], night["pair"]["head"], *db)[0]["cases"]:
        name, ratio = case["params"]["name"], case["ratio"]
        unchanged: Finding = "unresolved" if case["name"] in night["pair"]["unclear"] else "equal"
        answers[name] = Answer.beyond(_SMALL_CHANGE, ratio) if name in changed else Answer(unchanged, ratio)
    return answers


def asv(folder: Path, names: Sequence[str]) -> Answers:
    """`asv continuous` lists no changes if any case fails, so the findings are those of `asv compare`."""
    prepare_asv(folder)
    run_module(folder, "asv", "continuous", project.BASE, _HEAD)
    compared, _ = run_module(folder, "asv", "compare", "--only-changed", project.BASE, _HEAD)
    compared.check_returncode()
    listed = compared.stdout
    before, after = (asv_times(folder, branch) for branch in (project.BASE, _HEAD))
    answers = {}
    for name, old, new in zip(names, before, after, strict=True):
        if not old or not new:
            answers[name] = Answer("failed", math.nan)
        else:
            answers[name] = (
                Answer.beyond(1, new / old) if f"'{name}'" in listed else Answer("equal", new / old)
            )
    return answers
