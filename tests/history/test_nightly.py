"""Nights on a toy project in git, built by asv."""

import json
import os
import signal
import subprocess
import sys
from collections import Counter
from operator import itemgetter

import pytest

from tests.support.commands import COMMAND, command_with, exported, kernelgate, refusal
from tests.support.histories import MOODY, UNBUILDABLE, reported, rows_of, toy_repository
from tests.support.processes import eventually, is_running
from tests.support.projects import INSTALL, SUITE, commit, config, git, library, write

pytestmark = pytest.mark.inline_workers


def nightly(repo, *options, **keywords):
    return reported("nightly", "--machine", "box", *options, cwd=repo, **keywords)


def visited(report):
    return [(each["commit"], each["status"]) for each in report["commits"]]


def asv(repo, *arguments):
    return kernelgate(
        *arguments, cwd=repo, command=[sys.executable, "-m", "asv"], HOME=str(repo.parent)
    ).stdout


def test_three_nights(repo):
    first = toy_repository(repo)
    assert visited(nightly(repo)) == [(first, "measured")]
    assert nightly(repo)["status"] == "nothing new"

    unbuilt, slow = commit(repo, UNBUILDABLE), commit(repo, library(MOODY, a1=1.1))
    report = nightly(repo, MOOD="0.7")
    assert visited(report) == [(slow, "measured"), (unbuilt, "unbuilt")]
    assert "toy.py" in report["commits"][1]["build_log"]
    (change,), (event,) = report["changes"], report["events"]
    assert (change["params"], change["commit"], change["ratio"]) == (
        {"param1": "a1"},
        slow,
        pytest.approx(1.1),
    )
    assert (event["state"], event["cause"], event["good"]) == ("open", "commit", first)
    assert "| `a.time_it('a1')` |" in report["markdown"]
    assert event["bisect"] in report["text"]

    mended, broken_tip = commit(repo, library(MOODY, b1=1.2, b2=1.2)), commit(repo, UNBUILDABLE)
    report = nightly(repo, MOOD="2")
    assert visited(report) == [(broken_tip, "unbuilt"), (mended, "measured")]
    assert [(each["commit"], each["cases"]) for each in report["events"]] == [(mended, 3)]
    assert report["text"].startswith("Nightly: 1 new event, the tip does not build")
    assert "--retry-failed" in report["notes"][0]
    (trend,) = report["trends"]
    assert [each["ratio"] for each in trend["points"]] == pytest.approx([1.1**0.25, 1.2**0.5])
    assert itemgetter("events", "worse")(nightly(repo)) == ([], True)
    assert [each["state"] for each in reported("changes", cwd=repo)["events"]] == ["open", "recovered"]
    assert visited(nightly(repo, "--retry-failed", "--since", slow)) == [(broken_tip, "unbuilt")]
    assert git(repo, "status", "--porcelain") == ""

    assert "A nightly measured this pair" in kernelgate("compare", first, slow, cwd=repo, code=1).stdout
    assert "does not build" in kernelgate("compare", mended, broken_tip, cwd=repo, code=3).stdout
    assert "1.00±0s | 770±0ms" in " ".join(asv(repo, "compare", first, slow, "--machine", "box").split())
    asv(repo, "publish", "--no-pull")
    (graph,) = (path for path in repo.glob("html/graphs/**/a.time_it.json") if "summary" not in path.parts)
    assert [values for _, values in json.loads(graph.read_text())] == [
        [1, 1],
        pytest.approx([0.77, 0.7]),
        [2, 2],
    ]
    assert "Added 0 measurements" in kernelgate("import", "results", cwd=repo).stdout
    kernelgate("import", "results", ".kernelgate/results.sqlite", "--db", "../other", cwd=repo)
    assert len(rows_of(repo.parent / "other")) == len(rows_of(repo / ".kernelgate/results.sqlite"))

    written = {path: json.loads(path.read_text()) for path in repo.glob("results/box/*")}
    subprocess.run(["rm", "-r", repo / "results"], check=True)
    nightly(repo)
    assert {
        path: json.loads(path.read_text())["version"] for path in repo.glob("results/box/*")
    }.keys() == written.keys()
    asv(repo, "publish", "--no-pull")
    assert json.loads(graph.read_text())[0][1] == [1, 1]


@pytest.mark.variation
def test_a_rewritten_branch_leaves_its_old_commits_and_their_notes_behind(repo):
    first = toy_repository(repo)
    nightly(repo)
    kept, dropped = commit(repo, library(MOODY, a1=1.1)), commit(repo, library(MOODY, a1=1.1, b1=1.06))
    assert [each["commit"] for each in nightly(repo)["events"]] == [dropped, kept]
    kernelgate("changes", "--acknowledge", dropped, "--note", "6% is fine", cwd=repo)
    git(repo, "reset", "--hard", kept)
    tip = commit(repo, library(MOODY, a1=1.1, b1=3))
    report = nightly(repo)
    assert [(each["commit"], each["state"]) for each in report["events"]] == [(tip, "open")]
    assert (report["pair"]["base"], "leave out 1 commit" in report["text"]) == (first, True)
    assert [(each["commit"], each["ratio"]) for each in reported("changes", cwd=repo)["changes"]] == [
        (tip, pytest.approx(3)),
        (kept, pytest.approx(1.1)),
    ]


@pytest.mark.variation
def test_a_case_that_breaks_and_comes_back_is_named_on_both_nights(repo):
    toy_repository(repo)
    nightly(repo, "--bench", "a")
    commit(repo, library("del COSTS['a1']"))
    report = nightly(repo, "--bench", "a")
    assert (report["worse"], report["text"].splitlines()[0]) == (True, "Nightly: 1 case broke")
    commit(repo, library(a1=2))
    assert nightly(repo, "--bench", "a")["pair"]["uncompared"] == ["a.time_it('a1')"]


def test_a_spent_budget_leaves_the_rest_to_the_next_night(repo):
    names = [f"c{at}" for at in range(4)]
    older = toy_repository(
        repo, **{"benchmarks/c.py": SUITE.format(names=names), "benchmarks/d.py": "import absent"}
    )
    newer = commit(repo, library(MOODY, **dict.fromkeys(names, 1)))
    reports = [nightly(repo, "--budget", "0.001") for _ in range(2)] + [nightly(repo)]
    assert [(visited(each), each["left"]) for each in reports] == [
        ([(newer, "unfinished")], 2),
        ([(newer, "measured")], 1),
        ([(older, "measured")], 0),
    ]
    rows = exported(cwd=repo)
    assert len({row["run"] for row in rows}) == 2
    assert Counter((row["commit"], row["status"]) for row in rows) == {
        (newer, "ok"): 8,
        (newer, "failed"): 1,
        (older, "ok"): 4,
        (older, "failed"): 5,
    }


STALLS = """
    import os, pathlib, time
    if marker := os.environ.get("STALL"):
        work = lambda name: (pathlib.Path(marker).write_text(str(os.getpid())), time.sleep(999))
"""


@pytest.mark.variation
@pytest.mark.parametrize(("number", "code"), [(signal.SIGTERM, 130), (signal.SIGKILL, -signal.SIGKILL)])
def test_one_at_a_time_and_a_killed_night_is_made_up(repo, tmp_path, number, code):
    tip, marker = toy_repository(repo, **library(STALLS)), tmp_path / "stalled"
    environment = {**os.environ, "STALL": str(marker), "TMPDIR": str(tmp_path)}
    with subprocess.Popen([*COMMAND, "nightly", "--machine", "box"], cwd=repo, env=environment) as running:
        worker = eventually(lambda: marker.exists() and marker.read_text())
        assert "already running" in kernelgate("nightly", "--machine", "box", cwd=repo).stdout
        running.send_signal(number)
    assert (running.returncode, is_running(worker)) == (code, False)
    assert visited(nightly(repo)) == [(tip, "measured")]
    assert len(exported(cwd=repo)) == 4


VARIANTS = """
    import toy
    timer, number = toy.clock, 1
    def time_it(name, variant):
        toy.work(name)
    time_it.params = ["a1", "a2", "b1", "b2"], ["slow", "fast"]
    time_it.param_names = "name", "variant"
"""


@pytest.mark.variation
def test_shards_write_at_once_or_are_merged_with_nothing_lost_or_doubled(repo, server):
    suite = {"benchmarks/a.py": VARIANTS, "benchmarks/b.py": "", "benchmarks/a2.py": VARIANTS}
    first = toy_repository(repo, **suite)
    url, clone = server.new_database(), repo.with_name("clone")

    def night(*dbs):
        git(repo.parent, "clone", repo, clone) if not clone.exists() else git(clone, "pull")
        jobs = [
            subprocess.Popen(
                [
                    *command_with("inline_worker"),
                    "nightly",
                    "--machine",
                    "box",
                    "--shard",
                    f"{at}/2",
                    "--db",
                    db,
                ],
                cwd=folder,
            )
            for at, (folder, db) in enumerate(zip((repo, clone), dbs, strict=True), 1)
        ]
        assert [job.wait() for job in jobs] == [0, 0]

    night(url, url)
    files = [repo.with_name(name) for name in ("one", "two")]
    for file in files:
        kernelgate("import", url, "--db", file, cwd=repo)
    second = commit(repo, library(MOODY, a1=1.1, a2=1.1, b1=1.1, b2=1.1))
    night(*files)
    kernelgate("import", *files, *files, "--db", url, cwd=repo)
    rows = [row for row in exported("--db", url, cwd=repo) if row["kind"] == "nightly"]
    assert len(rows) == len({(row["commit"], row["benchmark"], str(row["params"])) for row in rows}) == 32
    assert len({row["run"] for row in rows}) == 4
    assert len({(row["run"], row["benchmark"], row["params"]["name"]) for row in rows}) == 16
    report = reported("changes", "--db", url, cwd=repo)
    assert [(each["commit"], each["cases"]) for each in report["events"]] == [(second, 16)]
    assert len(reported("compare", first, second, "--db", url, cwd=repo, code=1)["cases"]) == 16
    assert nightly(repo, "--db", url)["status"] == "nothing new"
    (path,) = repo.glob(f"results/box/{second[:8]}-*")
    assert json.loads(path.read_text())["results"]["a.time_it"][0] == pytest.approx([1.1] * 8)


def test_wrong_calls_mark_no_commit_as_seen(repo):
    tip = toy_repository(repo)
    assert "is not K/N" in refusal("nightly", "--shard", "3/2", cwd=repo)
    assert "no revision" in refusal("nightly", "absent", cwd=repo)
    assert "no /" in refusal("nightly", "--machine", "../up", cwd=repo)
    assert "matches nothing" in nightly(repo, "--bench", "absent", code=2)["error"]
    write(repo, {"results/benchmarks.json": "{"})
    report = nightly(repo)
    assert visited(report) == [(tip, "measured")]
    assert "benchmarks.json: it is truncated" in report["notes"][0]


@pytest.mark.variation
def test_every_environment_is_measured_on_the_default_branch(repo):
    commands = {"build_command": [], "install_command": [INSTALL], "uninstall_command": []}
    matrix = {"env_nobuild": {"MODE": ["a", "b"]}}
    toy_repository(repo, **config(**commands, environment_type="bare", plugins=[".bare"], matrix=matrix))
    git(repo, "branch", "--move", "master")
    nightly(repo, "--bench", "a1")
    slow = commit(repo, library("import os; COSTS['a1'] = {'a': 1, 'b': 2}[os.environ['MODE']]"))
    git(repo, "checkout", "-b", "feature")
    commit(repo, library(a1=9))
    report = nightly(repo, "--bench", "a1")
    assert visited(report) == [(slow, "measured")] * 2
    assert [(each["environment"][-5:], each["ratio"]) for each in report["changes"]] == [
        ("MODEb", pytest.approx(2))
    ]
    assert len(list(repo.glob(f"results/box/{slow[:8]}-*"))) == 2
    assert reported("bisect", report["events"][0]["id"], cwd=repo)["commit"] == slow
    assert report["events"][0]["bisect"].endswith(f"--environment {report['changes'][0]['environment']}")


@pytest.mark.variation
@pytest.mark.parametrize("other", ["COSTS['a1'] = 0.5", "raise ImportError"])
def test_bisect_finds_a_slowdown_whatever_an_earlier_environment_does(repo, other):
    commands = {"build_command": [], "install_command": [INSTALL], "uninstall_command": []}
    matrix = {"env_nobuild": {"MODE": ["a", "b"]}}
    first = toy_repository(
        repo, **config(**commands, environment_type="bare", plugins=[".bare"], matrix=matrix)
    )
    in_a = f"import os\nif os.environ['MODE'] == 'a': {other}"
    commit(repo, library(in_a))
    slow = commit(repo, library(in_a, a1=2))
    found = reported("bisect", first, slow, "--bench", "a1", cwd=repo)
    assert (found["commit"], found["environment"][-5:]) == (slow, "MODEb")


@pytest.mark.variation
def test_an_environments_first_night_is_paired_against_the_others_previous_tip(repo):
    commands = {"build_command": [], "install_command": [INSTALL], "uninstall_command": []}
    matrix = {"env_nobuild": {"MODE": ["a", "b"]}}
    first = toy_repository(
        repo, **config(**commands, environment_type="bare", plugins=[".bare"], matrix=matrix)
    )
    nightly(repo, "--bench", "a1", "--environment", "MODEa")
    commit(repo, library("import os; COSTS['a1'] = {'a': 1, 'b': 2}[os.environ['MODE']]"))
    report = nightly(repo, "--bench", "a1")
    assert [each["base"] for each in report["pairs"]] == [first] * 2
    assert [each["environment"][-5:] for each in report["changes"]] == ["MODEb"]


@pytest.mark.variation
@pytest.mark.parametrize("mode", ["a", "b"])
def test_an_environment_that_lacks_the_chosen_case_is_passed_over(repo, mode):
    commands = {"build_command": [], "install_command": [INSTALL], "uninstall_command": []}
    matrix = {"env_nobuild": {"MODE": ["a", "b"]}}
    only = f"import os\nif os.environ['MODE'] == {mode!r}:\n    from .a import *"
    configured = config(**commands, environment_type="bare", plugins=[".bare"], matrix=matrix)
    toy_repository(repo, **configured, **{"benchmarks/only.py": only})
    report = nightly(repo, "--bench", "only")
    assert [each["environment"][-1] for each in report["commits"]] == [mode]
    assert "matches nothing" in report["notes"][0]
    assert "matches nothing" in nightly(repo, "--bench", "absent", "--db", "other.sqlite", code=2)["error"]
