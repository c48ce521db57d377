"""The gate on revisions, in asv's real environments. These pin what is assumed of asv's internals."""

import os
import signal
import subprocess

import pytest

from tests.support.commands import COMMAND
from tests.support.processes import eventually, is_running
from tests.support.projects import commit, config, contents, gate, git, library, suites, write

pytestmark = pytest.mark.installs

SETUP = """
    import os, time
    from setuptools import setup
    with open(os.environ["BUILD_LOG"], "a") as log:
        print(os.getpid(), file=log)
    {extra}
    setup(name="toy", version="1", py_modules=["toy"])
"""


def test_builds_are_cached_and_failures_and_interruptions_leave_them_sound(tmp_path, monkeypatch):
    (log := tmp_path / "builds").touch()
    (scratch := tmp_path / "scratch").mkdir()
    for name, value in (("BUILD_LOG", log), ("XDG_CACHE_HOME", tmp_path / "cache"), ("TMPDIR", scratch)):
        monkeypatch.setenv(name, str(value))
    repo, sound = tmp_path / "repo", {"setup.py": SETUP.format(extra="")}
    sound["setup.py"] = sound["setup.py"].replace("py_modules", 'install_requires=["six"], py_modules')
    needs = {"benchmarks/__init__.py": "import os, six\nassert os.environ['FLAVOUR'] == 'mint'"}
    matrix = {"req": {"six": ["1.16.0"]}, "env_nobuild": {"FLAVOUR": ["mint"]}}
    first = commit(repo, {**library(), **config(matrix=matrix), **suites(), **needs, **sound})

    write(repo, library(b1=1.2))
    before = contents(repo)
    report = gate(repo, code=1, sides=["main"])
    assert contents(repo) == before
    assert git(repo, "status", "--porcelain") == "M toy.py"
    assert (report["head"]["commit"], report["head"]["dirty"]) == (first, True)
    assert (report["suites"][0]["name"], report["head"]["environment"]["six"]) == ("b", "1.16.0")
    built = log.read_text()
    gate(repo, code=1, sides=["main"])
    assert log.read_text() == built
    write(repo, config(matrix=matrix, build_command=["python -m pip wheel --no-deps -w {build_cache_dir} ."]))
    gate(repo, "--bench", "a1", code=0, sides=["main"])
    assert (
        len(list(tmp_path.glob("cache/kernelgate/builds/*/*/*/project/dist"))) == 0
    )  # Only asv's default makes it.

    commit(repo, {"setup.py": SETUP.format(extra="raise SystemExit('the last line')")})
    report = gate(repo, code=3, sides=[first])
    assert "the last line" in report["build_log"]
    assert "the last line" in report["markdown"]

    write(repo, {"setup.py": SETUP.format(extra="time.sleep(999)")})
    log.write_text("")
    with subprocess.Popen([*COMMAND, "gate", first], cwd=repo, env=os.environ) as command:
        assert eventually(log.read_text, 200)
        command.send_signal(signal.SIGINT)
    assert command.returncode == 130
    assert not any(map(is_running, log.read_text().split()))
    assert not list(scratch.glob("kernelgate-*"))
    assert len(git(repo, "worktree", "list").splitlines()) == 1

    write(repo, {**sound, **library()})
    gate(repo, code=0, sides=[first])
    assert "the base does not build" in gate(repo, code=2, sides=["main"])["error"]


def test_a_wheel_of_the_same_version_replaces_the_last_heads(tmp_path, monkeypatch):
    """The project's name is not its distribution's, so asv's uninstall removes nothing."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    setup = {
        "setup.py": "import setuptools; setuptools.setup(name='toy-kit', version='1', py_modules=['toy'])"
    }
    commands = config(
        build_command=["python -m pip wheel --no-deps -w {build_cache_dir} {build_dir}"],
        install_command=["in-dir={env_dir} python -m pip install {wheel_file}"],
    )
    commit(repo := tmp_path / "repo", {**library(), **commands, **suites(), **setup})
    gate(repo, "--bench", "a1", code=0, sides=["main"])
    write(repo, library(a1=2))
    assert gate(repo, "--bench", "a1", code=1, sides=["main"])["geomean"]["ratio"] == pytest.approx(2)


def test_the_sides_share_their_dependencies_and_each_commit_is_built_once(tmp_path, monkeypatch):
    (log := tmp_path / "builds").touch()
    for name, value in (("BUILD_LOG", log), ("XDG_CACHE_HOME", tmp_path / "cache")):
        monkeypatch.setenv(name, str(value))

    def needing(six):
        return {
            "setup.py": SETUP.format(extra="").replace(
                "py_modules", f"install_requires=['six=={six}'], py_modules"
            )
        }

    def six_of(side):
        (path,) = tmp_path.glob(f"cache/kernelgate/builds/*/{side}/*/lib/*/site-packages/six.py")
        return path.stat().st_ino

    commands = config(
        build_command=["python -m pip wheel --no-deps -w {build_cache_dir} {build_dir}"],
        install_command=["in-dir={env_dir} python -m pip install {wheel_file}"],
    )
    uses = "import six; COSTS['a1'] = int(six.__version__.split('.')[1])"
    first = commit(repo := tmp_path / "repo", {**library(uses), **commands, **suites(), **needing("1.12.0")})
    second = commit(repo, {"README.md": ""})
    report = gate(repo, code=0, sides=[first, second], narrows=True)
    assert report["geomean"]["finding"] == "identical"
    assert six_of("base") == six_of("head")

    built = len(log.read_text().split())
    third = commit(repo, library(uses, b1=2))
    assert gate(repo, code=1, sides=[second, third], narrows=True)["cases"][0]["name"] == "b.time_it('b1')"
    gate(repo, code=0, sides=[first, second], narrows=True)
    assert len(log.read_text().split()) == built * 3 // 2

    gate(repo, code=0, sides=[first, second], narrows=True, CFLAGS="-O0")
    assert len(log.read_text().split()) == built * 5 // 2

    write(repo, needing("1.17.0"))
    report = gate(repo, code=1, sides=[third], narrows=True)
    assert report["explanations"][0]["dependencies"] == [{"name": "six", "base": "1.12.0", "head": "1.17.0"}]
    assert six_of("base") != six_of("head")


def test_a_dependency_that_is_dropped_from_any_file_leaves_the_head(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    setup = "import setuptools\nneeds = open('meta/needs').read().split()\n"
    setup += "setuptools.setup(name='toy', version='1', py_modules=['toy'], install_requires=needs)"
    uses = "import importlib.util; COSTS['a1'] = 1 if importlib.util.find_spec('six') else 2"
    commands = config(build_command=["python -m pip wheel --no-deps -w {build_cache_dir} {build_dir}"])
    files = {**library(uses), **commands, **suites(), "setup.py": setup, "meta/needs": "six iniconfig"}
    commit(repo := tmp_path / "repo", files)
    write(repo, {"meta/needs": "iniconfig"})
    report = gate(repo, code=1, sides=["main"], narrows=True)
    assert "also differ in: `six " in report["markdown"]
    installed = tmp_path.glob("cache/kernelgate/builds/*/[bh]*/*/lib/*/site-packages/iniconfig/__init__.py")
    assert [each.stat().st_nlink for each in installed] == [2, 2]  # Each with its template.
