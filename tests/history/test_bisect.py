"""Repositories with a planted slow commit."""

import json
import shlex

import numpy as np
import pytest
import sqlalchemy as sa

from kernelgate.harness.sources.asv.project import AsvProject
from kernelgate.store import schema
from kernelgate.store.database import Database
from kernelgate.store.records import Described
from tests.support.commands import kernelgate, refusal
from tests.support.histories import UNBUILDABLE, reported, store_nights, toy_repository
from tests.support.projects import commit, git, library, write

pytestmark = pytest.mark.inline_workers


def test_it_names_the_commit_and_passes_over_those_that_do_not_build_or_run(repo):
    good = toy_repository(repo)
    changes = [library(), library(a2=0.9), library(b1=1.1), UNBUILDABLE, library("del work"), library(b1=1.1)]
    line = [
        commit(repo, each) for each in (*changes, library(b1=1.1), library(b1=1.1), library(b1=1.1, a1=0.5))
    ]
    report = reported("bisect", good, "main", cwd=repo)
    assert (report["commit"], report["cases"]) == (line[2], ["b.time_it('b1')"])
    assert report["ratio"]["ratio"] == pytest.approx(1.1)
    assert "does not build" in [each["finding"] for each in report["probes"]]
    assert f"The step comes from `{line[2]}`" in report["markdown"]

    report = reported("bisect", f"{line[5]}..{line[7]}", "--bench", "b", cwd=repo, code=1)
    assert "does not reproduce" in report["text"]
    assert "does not come before" in refusal("bisect", "main", good, cwd=repo)
    assert "the bad end" in reported("bisect", good, line[3], cwd=repo, code=2)["error"]


@pytest.mark.variation
@pytest.mark.real_workers
def test_a_step_hidden_among_commits_that_cannot_be_judged_is_not_pinned_on_one(repo):
    good = toy_repository(repo)
    line = [commit(repo, each) for each in (UNBUILDABLE, library("del work"), library(a1=2))]
    report = reported("bisect", good, "main", "--bench", "a1", cwd=repo, code=4)
    assert (report["commit"], report["suspects"]) == (None, line)
    assert [each["finding"] for each in report["probes"]] == ["does not build", "does not run"]


@pytest.mark.variation
def test_an_event_and_its_printed_command_lead_to_the_merge(repo):
    toy_repository(repo)
    reported("nightly", "--bench", "a", cwd=repo)
    git(repo, "checkout", "-b", "side")
    commit(repo, library(a2=0.8))
    git(repo, "checkout", "main")
    git(repo, "merge", "--no-ff", "--message", "Merge", "side")
    merge = git(repo, "rev-parse", "HEAD")
    tip = commit(repo, {})
    (event,) = reported("nightly", "--since", merge, "--bench", "a", cwd=repo)["events"]
    assert (event["commit"], event["state"]) == (tip, "improvement")
    assert reported("bisect", event["id"], cwd=repo)["commit"] == merge
    report = reported(*shlex.split(event["bisect"])[1:], cwd=repo)
    assert (report["commit"], report["cases"]) == (merge, ["a.time_it('a2')"])
    assert "It is a merge" in report["text"]
    assert f"{merge[:8]}^2 {shlex.join(shlex.split(event['bisect'])[4:])}" in report["text"]
    assert "or give a good and a bad revision" in refusal("bisect", "main", cwd=repo)


RATE = {
    "benchmarks/a.py": """
        import os, toy
        def track_rate():
            return toy.COSTS["a1"] if os.environ["MODE"] == "second" else 1
    """,
    "benchmarks/b.py": "",
    "pyproject.toml": "[tool.kernelgate]\nhigher-is-better = 'rate'",
}


@pytest.mark.variation
def test_an_event_is_sought_in_its_own_environment_and_by_its_projects_settings(repo):
    line = [toy_repository(repo, **RATE), *(commit(repo, library(a1=0.5 ** (at > 8))) for at in range(1, 16))]
    configured = json.loads((repo / "asv.conf.json").read_text())
    write(
        repo, {"asv.conf.json": json.dumps({**configured, "matrix": {"env": {"MODE": ["first", "second"]}}})}
    )
    place = {
        "project": "toy",
        "environment": Described(AsvProject(repo / "asv.conf.json").environment_names()[1]),
    }
    store_nights(
        repo.parent / "db",
        np.array([[1.0] * 9 + [0.5] * 7]),
        lambda at: {"commit": line[at], **place},
        lambda row, at: {"benchmark": "a.track_rate", "params": {}, "unit": "unit"},
    )
    options = ("--config", repo / "asv.conf.json", "--db", "db")
    assert f"comes from {line[9]}" in kernelgate("bisect", line[9], *options, cwd=repo.parent).stdout


@pytest.mark.variation
def test_the_command_of_a_nights_pair_has_the_nights_options(repo):
    first = toy_repository(repo)
    options = ("--config", "asv.conf.json", "--bench", "a1")
    reported("nightly", *options, cwd=repo)
    second = commit(repo, {})
    reported("nightly", *options, cwd=repo)
    with Database(str(repo / ".kernelgate/results.sqlite")) as database, database.reading() as connection:
        (report,) = connection.scalars(sa.select(schema.gates.c.report))
    assert shlex.split(json.loads(report)["command"])[2:] == [first[:12], second[:12], *options]
