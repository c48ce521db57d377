"""Repositories with a planted slow commit."""

import shlex

import pytest

from tests.support.commands import refusal
from tests.support.histories import UNBUILDABLE, reported, toy_repository
from tests.support.projects import commit, git, library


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


def test_a_step_hidden_among_commits_that_cannot_be_judged_is_not_pinned_on_one(repo):
    good = toy_repository(repo)
    line = [commit(repo, each) for each in (UNBUILDABLE, library("del work"), library(a1=2))]
    report = reported("bisect", good, "main", "--bench", "a1", cwd=repo, code=4)
    assert (report["commit"], report["suspects"]) == (None, line)
    assert [each["finding"] for each in report["probes"]] == ["does not build", "does not run"]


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
    assert "or give a good and a bad revision" in refusal("bisect", "main", cwd=repo)
