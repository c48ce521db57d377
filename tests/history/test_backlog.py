"""Which commits a night measures again."""

from datetime import datetime, timedelta

import pytest

from kernelgate.harness.workflows.retrying import is_build_due
from kernelgate.store.records import Coverage
from tests.support.histories import MOODY, reported, toy_repository
from tests.support.projects import INSTALL, commit, config, library

pytestmark = pytest.mark.inline_workers

# /dev/full is a real device on which every write finds no space left.
WRITES = "import os; open(os.environ.get('DISK', os.devnull), 'wb', 0).write(b'x')"


def night(repo, *options, **environment):
    report = reported("nightly", "--machine", "box", *options, cwd=repo, **environment)
    return report, [(each["commit"], each["status"]) for each in report["commits"]]


def test_a_build_that_a_full_disk_stopped_is_tried_again(repo):
    commands = {
        "build_command": [],
        "install_command": [f'python -c "{WRITES}"', INSTALL],
        "uninstall_command": [],
    }
    toy_repository(repo, **config(**commands, environment_type="bare", plugins=[".bare"], branches=["main"]))
    night(repo)
    slow = commit(repo, library(MOODY, a1=2))
    report, visits = night(repo, DISK="/dev/full")
    assert (visits, "the machine could not build it" in report["text"]) == ([(slow, "unbuilt")], True)
    report, visits = night(repo)
    assert visits == [(slow, "measured")]
    assert [each["ratio"] for each in report["events"]] == [pytest.approx(2)]
    assert "does not build" not in reported("changes", cwd=repo)["text"]


@pytest.mark.variation
def test_so_is_a_commit_whose_cases_a_full_disk_failed(repo):
    tip = toy_repository(repo, **{"benchmarks/c.py": f"def track_it():\n    {WRITES}\n    return 1"})
    assert night(repo, DISK="/dev/full")[0]["commits"][0]["failed"] == ["c.track_it"]
    assert [night(repo)[1] for _ in range(2)] == [[(tip, "measured")], []]


@pytest.mark.parametrize(
    ("logs", "hours", "is_due"),
    [
        (["SyntaxError"], 1, False),
        (["SyntaxError"], 23, True),
        (["SyntaxError"] * 3, 47, False),
        (["SyntaxError"] * 3, 73, True),
        (["Temporary failure in name resolution"] * 9, 0, True),
        (["c++: fatal error: Killed signal terminated program cc1plus"], 0, True),
    ],
)
def test_no_failed_build_is_final(logs, hours, is_due):
    then = datetime(2026, 1, 1)
    assert is_build_due([(then, log) for log in logs], then + timedelta(hours=hours)) == is_due


@pytest.mark.variation
def test_a_narrow_night_does_not_stand_for_the_rest_of_the_suite(repo):
    first = toy_repository(repo)
    night(repo)
    second = commit(repo, library(MOODY, a1=2, b1=3))
    assert [night(repo, "--bench", "a1")[1] for _ in range(2)] == [[(second, "measured")], []]
    third = commit(repo, library(MOODY, a1=2, b1=3, b2=1))
    report, visits = night(repo)
    assert (visits, report["pair"]["base"]) == ([(third, "measured"), (second, "measured")], first)
    assert night(repo, "--bench", "b1")[1] == []
    found = reported("changes", cwd=repo)["changes"]
    assert sorted((round(each["ratio"]), each["commit"]) for each in found) == [(2, second), (3, second)]


@pytest.mark.parametrize(
    ("wide", "narrow"),
    [
        (Coverage(), Coverage(("a",), ("auto",))),
        (Coverage(("a", "b")), Coverage(("b",))),
        (Coverage(case_files=("x", "y")), Coverage(("a",), case_files=("x",))),
    ],
)
def test_coverage_includes_only_what_it_is_sure_to(wide, narrow):
    assert (wide.includes(narrow), narrow.includes(wide)) == (True, False)
    assert not Coverage().includes(Coverage(case_files=("x",)))
