"""What BASE and HEAD stand for in git, and what a project's files say."""

import importlib.util
from pathlib import Path

import pytest

from kernelgate.harness.builds import revisions
from kernelgate.harness.builds.configuration import configure
from kernelgate.harness.errors import HarnessError
from kernelgate.harness.host import Setup
from kernelgate.harness.projects import open_project
from kernelgate.harness.settings import Settings, read_settings
from kernelgate.harness.sources.asv.project import AsvProject
from tests.support.projects import commit, config, contents, git, library, suites, write


@pytest.fixture
def repo(tmp_path, monkeypatch):
    commit(tmp_path / "repo", {**library(), **config(), **suites(), ".gitignore": "*.log", "gone": "x"})
    monkeypatch.chdir(tmp_path / "repo")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "repo"


@pytest.fixture
def resolve(tmp_path_factory):
    def resolved(base, head=None, config=None, repo=None):
        return revisions.resolve(
            base, head, Setup(config=config, repo=repo), tmp_path_factory.mktemp("s"), [Path("report.md")]
        )

    return resolved


def test_the_base_is_the_merge_base(repo, resolve):
    fork = git(repo, "rev-parse", "HEAD")
    commit(repo, {"later": "on main"})
    git(repo, "checkout", "-b", "benchmarks", fork)  # A folder has that name too.
    tip = commit(repo, {"mine": "on the branch"})
    for head in (None, "benchmarks"):
        found = resolve("main", head)
        assert (found.base.commit, found.head.commit, found.head.dirty) == (fork, tip, False)
        assert not (found.base.tree / "later").exists()


def test_the_head_is_the_working_tree_and_the_checkout_is_untouched(repo, resolve):
    write(repo, {"staged": "1", "toy.py": "edited", "gone": None})
    git(repo, "add", "staged")
    write(
        repo,
        {"gone/now a földer": "2", "run.log": "", "report.md": "", "venv/pyvenv.cfg": "", "results/x": ""},
    )
    (repo / "link").symlink_to("nowhere")
    before = contents(repo)
    found = resolve("main")
    assert contents(repo) == before
    names = {path.name for path in found.head.tree.iterdir()}
    assert names == {".git", ".gitignore", "asv.conf.json", "benchmarks", "gone", "link", "staged", "toy.py"}
    assert (found.head.tree / "toy.py").read_text() == "edited"
    assert (found.head.tree / "gone/now a földer").read_text() == "2"
    assert found.head.dirty
    write(repo, {"report.md": "changes nothing"})
    assert resolve("main").head.build_key == found.head.build_key != found.base.build_key
    write(repo, {"toy.py": "edited again"})
    assert resolve("main").head.build_key != found.head.build_key
    assert not resolve("main", "HEAD").head.dirty


def test_submodules_come_from_the_checkout_with_their_edits(repo, resolve, tmp_path):
    commit(tmp_path / "inner", {"file": "first"})
    git(repo, "submodule", "add", "../inner", "vendor/inner")
    commit(repo, {})
    (tmp_path / "inner").rename(tmp_path / "unreachable")
    write(repo, {"vendor/inner/file": "edited"})
    found = resolve("main")
    assert [(side.tree / "vendor/inner/file").read_text() for side in (found.base, found.head)] == [
        "first",
        "edited",
    ]


def test_a_suite_in_a_subfolder_and_a_linked_worktree(repo, resolve, tmp_path, monkeypatch):
    inner = {f"perf/{name}": text for name, text in {**config(repo=".."), **suites()}.items()}
    commit(repo, {**inner, "pyproject.toml": "[tool.kernelgate]\nbudget = 7"})
    git(repo, "worktree", "add", "-b", "side", str(tmp_path / "linked"))
    monkeypatch.chdir(write(tmp_path / "linked", {"pyproject.toml": "", "perf/benchmarks/b.py": None}))
    terms = configure(resolve("main", config=Path("perf/asv.conf.json")), base_suite=True)
    assert (terms.settings.budget, terms.edits.settings, terms.edits.benchmarks) == (7, True, ("b.py",))
    assert (terms.project.benchmarks / "b.py").exists()


def test_a_repo_given_by_url(repo, resolve, tmp_path, monkeypatch):
    first, second = git(repo, "rev-parse", "HEAD"), commit(repo, config(repo=repo.as_uri()))
    git(tmp_path, "clone", "repo", "fork")
    monkeypatch.chdir(write(tmp_path / "fork", {"toy.py": "edited"}))
    assert resolve("main").head.dirty
    monkeypatch.chdir(write(tmp_path / "apart", {**config(repo=repo.as_uri()), **suites()}))
    with pytest.raises(HarnessError, match="give HEAD"):
        resolve("main")
    third = commit(repo, {})
    assert (resolve(first, second).base.commit, resolve("main~", "main").head.commit) == (first, third)


def test_revisions_that_cannot_be_used(repo, resolve, tmp_path, monkeypatch):
    for name in ("nowhere", "--all", "", "HEAD:toy.py", "x" * 5000):
        with pytest.raises(HarnessError, match=r"is no revision.*git fetch"):
            resolve(name)
    git(repo, "checkout", "--orphan", "apart")
    commit(repo, {"other": ""})
    with pytest.raises(HarnessError, match="share no history"):
        resolve("main")
    git(tmp_path, "clone", repo.as_uri(), "whole")
    monkeypatch.chdir(tmp_path / "whole")
    with pytest.raises(HarnessError, match="use origin/main"):
        resolve("main")
    git(tmp_path, "clone", "--depth=1", repo.as_uri(), "shallow")
    monkeypatch.chdir(tmp_path / "shallow")
    with pytest.raises(HarnessError, match="git fetch --unshallow"):
        resolve("HEAD")


def test_a_configuration_as_people_save_it(tmp_path):
    text = '\ufeff{\r\n // why\r\n "version": 1, /* "a" */ "project": "toy",\r\n "repo": "https://a.test/b.git",}'
    (path := tmp_path / "asv.conf.json").write_bytes(text.encode())
    assert (AsvProject(path).name, AsvProject(path).repo) == ("toy", "https://a.test/b.git")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"version": 1,\n"repo": }', "line 2"),
        ('{"repo": "."}', "No version"),
        ('{"version": 1}', "No repo"),
        ('{"version": 2, "repo": "."}', "newer"),
        ('{"version": 1, "repo": ".", "pythons": "3.11"}', "pythons cannot be '3.11'"),
        ("", "mend it"),
        ("[" * 5000, "mend it"),
        ("1" * 200_000, "larger than 128 KiB"),
        ('{"version": 1, "repo": ".", "environment_type": "nix"}', "finds no nix environment"),
        (
            '{"version": 1, "repo": ".", "pythons": ["1.0"]}',
            "no virtualenv environment .* install Python 1.0,",
        ),
        ('{"version": 1, "repo": ".", "environment_type": "existing"}', "two interpreters"),
    ],
    ids=lambda text: text[:40],
)
def test_an_invalid_configuration(tmp_path, text, said):
    with pytest.raises(HarnessError, match=said):
        AsvProject(write(tmp_path, {"asv.conf.json": text}) / "asv.conf.json").environment_names()


def test_a_missing_environment_tool_is_named(tmp_path):
    if importlib.util.find_spec("rattler"):
        pytest.skip("py-rattler is installed")
    write(tmp_path, config(environment_type="rattler"))
    with pytest.raises(HarnessError, match="install py-rattler beside kernelgate"):
        AsvProject(tmp_path / "asv.conf.json").environment_names()


def test_a_configuration_in_a_subfolder_is_suggested(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, {"asv bench/asv.conf.json": "", ".hidden/asv.conf.json": ""}))
    with pytest.raises(HarnessError, match=r"add --config 'asv bench/asv\.conf\.json'"):
        open_project(None, tmp_path)


def test_asvs_matrix_names_the_environments(tmp_path):
    write(tmp_path, config(matrix={"req": {"six": ["1.15", "1.16"]}}))
    names = AsvProject(tmp_path / "asv.conf.json").environment_names()
    assert [name.rpartition("-")[2] for name in names] == ["six1.15", "six1.16"]


def settings_of(folder, text):
    (folder / "pyproject.toml").write_bytes(f"\ufeff[tool.kernelgate]\r\n{text}\r\n".encode())
    return read_settings([folder], "the base's")


def test_settings_as_people_type_them(tmp_path):
    clean = settings_of(tmp_path, "suite-threshold = 0.1\nbench = ['a']\ntier = 'gate'")
    assert (
        clean == settings_of(tmp_path, "Suite_Threshold = '10 %'\nbench = 'a'\ntier = 'Gate'") != Settings()
    )
    assert clean.rules.threshold_of("suite") == 0.1


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("treshold = 0.1", r"no setting 'treshold' \(try threshold\)"),
        ("accept = '.'", "no setting 'accept'"),
        ("threshold = 3", "such as 0.03"),
        ("threshold = nan", "such as 0.03"),
        ("threshold = true", "such as 0.03"),
        ("budget = -1", "above 0"),
        ("bench = '('", "not a regular expression"),
        ("variants = [1]", "list of texts"),
        ("case-threshold = 0.1\ncase_threshold = 0.2", "twice"),
        ("threshold = 3%", "line 2"),
    ],
)
def test_invalid_settings(tmp_path, text, said):
    with pytest.raises(HarnessError, match=f"the base's pyproject.toml.*{said}"):
        settings_of(tmp_path, text)
