"""Small real asv projects, in folders and in git.

Their benchmarks read a clock that the code under test moves, so verdicts do not depend on this machine.
"""

import json
import subprocess
import textwrap

from tests.support.commands import kernelgate

LIBRARY = """
COSTS = {costs}
now = 0.0

def clock():
    return now

def work(name):
    global now
    now += COSTS[name]
"""

SUITE = """
import toy

timer, number = toy.clock, 1

def time_it(name):
    toy.work(name)

time_it.params = {names}
"""

COSTS = {"a1": 1.0, "a2": 1.0, "b1": 1.0, "b2": 1.0}

INSTALL = "python -c \"import shutil, sysconfig; shutil.copy('toy.py', sysconfig.get_path('purelib'))\""


def write(folder, files):
    """A file whose text is None is removed."""
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink() if text is None else path.write_text(textwrap.dedent(text))
    return folder


def library(extra="", **costs):
    return {"toy.py": LIBRARY.format(costs={**COSTS, **costs}) + textwrap.dedent(extra)}


def config(**changes):
    return {"asv.conf.json": json.dumps({"version": 1, "project": "toy", "repo": ".", **changes})}


def suites():
    modules = {f"benchmarks/{each}.py": SUITE.format(names=[f"{each}1", f"{each}2"]) for each in "ab"}
    return {"benchmarks/__init__.py": "", **modules}


def two_folders(folder, both=(), base=(), head=(), *, with_suites=True):
    common = {**library(), **config(), "benchmarks/__init__.py": "", **(suites() if with_suites else {})}
    # asv-runner imports numpy if it can, which would be nearly half of each worker's start.
    common["numpy.py"] = "raise ImportError"
    for name, own in (("old", base), ("new", head)):
        write(write(folder / name, {**common, **dict(both)}), dict(own))


def gate(folder, *options, code, sides=("old", "new"), narrows=False, **environment):
    """The JSON report, with what was printed under "text" and the Markdown under "markdown".

    Unless it `narrows`, every case is measured, since a test of measuring would pass on none.
    """
    options = options if narrows else (*options, "--measure-all")
    done = kernelgate("gate", *sides, *options, cwd=folder, code=code, **environment)
    report = json.loads((folder / ".kernelgate/results.gate.json").read_text())
    return {**report, "text": done.stdout, "markdown": (folder / ".kernelgate/results.gate.md").read_text()}


def statuses(report):
    return {case["name"]: case["status"] for case in report["cases"]}


def case_of(report, name):
    (found,) = (case for case in report["cases"] if case["name"] == name)
    return found


def git(folder, *arguments):
    identity = (
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.test",
        "-c",
        "protocol.file.allow=always",
    )
    done = subprocess.run(
        ["git", *identity, *arguments], cwd=folder, capture_output=True, text=True, check=True
    )
    return done.stdout.strip()


def commit(folder, files):
    if not (write(folder, files) / ".git").exists():
        git(folder, "init", "--initial-branch=main")
    git(folder, "add", "--all")
    git(folder, "commit", "--allow-empty", "--message", "Change")
    return git(folder, "rev-parse", "HEAD")


def contents(folder):
    """Every file, those in .git too, but not kernelgate's own."""
    files = (path for path in folder.rglob("*") if path.is_file() and ".kernelgate" not in path.parts)
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}
