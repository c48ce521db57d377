"""A side runs its own revision's files, all of them, or there is no verdict."""

import shutil

import pytest

from tests.support.histories import toy_repository
from tests.support.projects import commit, config, gate, git, library, two_folders, write

pytestmark = pytest.mark.inline_workers


@pytest.fixture
def repo(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "repo"


def installing(code):
    command = f"python -c \"import os, shutil, sysconfig; to = sysconfig.get_path('purelib'); {code}\""
    commands = {"build_command": [], "install_command": [command], "uninstall_command": []}
    return config(**commands, environment_type="bare", plugins=[".bare"], branches=["main"])


def test_a_partial_clone_fetches_the_bases_files_or_gives_no_verdict(repo, tmp_path):
    first = toy_repository(repo)
    commit(repo, library(a1=10))
    git(repo, "config", "uploadpack.allowFilter", "true")
    for name in ("online", "offline"):
        git(tmp_path, "clone", "--filter=blob:none", repo.as_uri(), name)
    assert gate(tmp_path / "online", "--bench", "a1", code=1, sides=[first])["geomean"][
        "ratio"
    ] == pytest.approx(10)
    shutil.rmtree(repo)
    assert "could not fetch" in gate(tmp_path / "offline", code=2, sides=[first])["error"]


def test_an_installer_that_skips_what_is_there_never_leaves_the_last_head(repo):
    toy_repository(repo, **installing("os.path.exists(to + '/toy.py') or shutil.copy('toy.py', to)"))
    gate(repo, "--bench", "a1", code=0, sides=["main"])
    write(repo, library(a1=2))
    assert gate(repo, "--bench", "a1", code=1, sides=["main"])["geomean"]["ratio"] == pytest.approx(2)


def test_an_install_of_the_checkout_in_place_of_the_revision_is_refused(repo):
    toy_repository(repo, **installing(f"shutil.copy('{repo}/toy.py', to)"))
    write(repo, library(a1=2))
    assert "the base would import" in gate(repo, code=2, sides=["main"])["error"]


def test_an_edit_that_git_is_told_to_overlook_is_measured(repo):
    toy_repository(repo)
    git(repo, "update-index", "--assume-unchanged", "toy.py")
    write(repo, library(a1=2))
    gate(repo, "--bench", "a1", code=1, sides=["main"])


@pytest.mark.variation
def test_a_later_portion_of_a_namespace_package_is_not_taken_for_the_imported_one(tmp_path):
    def costing(cost):
        return {"space/costs/__init__.py": f"A1 = {cost}"}

    uses = library("from space import costs; COSTS['a1'] = costs.A1")
    two_folders(tmp_path, uses, costing(1), costing(2))
    installed = write(tmp_path / "installed", costing(1))
    report = gate(tmp_path, "--bench", "a1", code=1, PYTHONPATH=str(installed))
    assert report["geomean"]["ratio"] == pytest.approx(2)
