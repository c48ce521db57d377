"""The calibration's own bookkeeping. Its real runs are a benchmark."""

import ast

import pytest

from calibration import project, summary
from calibration.changes import checkout, plants
from calibration.trials import Trial
from tests.support.projects import git


def test_the_branches_hold_the_planted_changes(tmp_path):
    project.create(tmp_path / "project")
    steps = {
        branch: ast.literal_eval(
            git(tmp_path / "project", "show", f"{branch}:source/planted_steps.py").partition("=")[2].strip()
        )
        for branch in ("base", "none", "all", "suite", "case")
    }
    assert steps["none"] == steps["base"]
    assert [steps[branch]["sorting"][5] for branch in steps] == [200, 200, 212, 220, 191]
    assert steps["case"]["parsing"] == {1: 400, 5: 191}
    assert [change.true_geomean for change in project.CHANGES] == pytest.approx(
        [1, 1.06, 1.1**0.125, 1, 1, 1.02, 1, 1.01], abs=0.001
    )


def test_every_plant_still_fits_the_project():
    def planted(files, edits):
        for edit in edits:
            path = checkout.ROOT / edit.file
            before = files.get(edit.file, path.read_text() if path.exists() else "")
            files = {**files, edit.file: checkout.edited(before, edit, 7)}
        return files

    hooked = planted({}, plants.HOOKS)
    for plant in (*plants.UNREAD, *plants.HARMLESS_KERNELS, *plants.SLOWER_KERNELS, *plants.SLOWDOWNS):
        for name, text in planted(hooked, plant.edits).items():
            assert not name.endswith(".py") or ast.parse(text)
    assert len({plant.name for plant in plants.SLOWDOWNS}) == 20


def test_a_missed_requirement_is_found():
    none, slower, suite, *_ = project.CHANGES

    def met(change, *counted, asv=()):
        runs = [
            Trial(verdict, named, geomean, 10)
            for count, verdict, named, geomean in counted
            for _ in range(count)
        ]
        return [ok for _, ok in summary.requirements({change: {summary.GATE: runs, summary.ASV: asv}})]

    assert met(none, (34, "pass", False, 1), (5, "inconclusive", False, 1), (1, "regression", False, 1)) == [
        True,
        True,
    ]
    assert (
        met(none, (33, "pass", False, 1), (7, "regression", False, 1), asv=[Trial("pass", False, 1, 9)])
        == [False] * 3
    )
    assert met(slower, (20, "regression", False, 1.075)) == [True, False]
    assert met(suite, (18, "regression", True, 1), (2, "regression", False, 1)) == [False]
