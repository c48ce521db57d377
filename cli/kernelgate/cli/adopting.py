"""What `init` does: chooses a project's suite, adds the files that are missing, and says what is next."""

import os
import shlex
import tomllib
from dataclasses import replace
from pathlib import Path

from kernelgate.cli.errors import CommandError, reporting
from kernelgate.cli.terminal import say
from kernelgate.harness.adoption import finding, texts
from kernelgate.harness.builds.repository import git_or_nothing
from kernelgate.harness.errors import HarnessError
from kernelgate.harness.host import Setup
from kernelgate.harness.projects import Place, find_config, folder_project
from kernelgate.harness.settings import OWN_FILE, Settings, read_settings
from kernelgate.harness.sources.folders import FolderProject
from kernelgate.harness.suite_options import SuiteOptions
from kernelgate.wording import one_line

_WORKFLOW, _REQUIREMENT = Path(".github/workflows/kernelgate.yml"), Path(".github/kernelgate.txt")


def adopt(given: SuiteOptions, install: str | None) -> None:
    place = Place.around(Path.cwd())
    with reporting(HarnessError):
        given.check()
        settings = read_settings([place.folder], "the")
        config = None if given.kind or (settings and settings.suite.kind) else _asv_config(place.folder)
        if config:
            given.refuse_without_kind()
            say(f"Found the asv suite of {config}.")
        suite = SuiteOptions() if config else _suite(place, given, settings)
    _add_settings(place.folder, suite, settings)
    subdir = place.folder.relative_to(place.top)
    _add(place.top / _WORKFLOW, texts.workflow_text(place.folder, subdir, suite, config))
    if requirement := install or texts.own_requirement():
        _add(place.top / _REQUIREMENT, f"{requirement}\n")
    elif not (place.top / _REQUIREMENT).exists():
        say(
            f"The workflow gates nothing until {_REQUIREMENT} says where pip finds kernelgate: "
            "run this again with --install git+URL@COMMIT."
        )
    branch = git_or_nothing(place.folder, "symbolic-ref", "--short", "HEAD") or "main"
    own = ["--config", os.path.relpath(place.folder / config)] if config else []
    print(one_line(f"To see the benchmarks run: {shlex.join(['kernelgate', 'run', '--quick', *own])}"))
    print(
        one_line(
            f"Commit these files. Then, to gate a change: {shlex.join(['kernelgate', 'gate', branch, *own])}"
        )
    )


def _asv_config(folder: Path) -> Path | None:
    path = find_config(folder, *sorted(each for each in folder.glob("[!.]*") if os.path.isdir(each)))  # noqa: PTH112
    return path and path.relative_to(folder)


def _suite(place: Place, given: SuiteOptions, settings: Settings | None) -> SuiteOptions:
    if given.kind:
        project = folder_project(Setup(suite=given), place, Settings(), None)
        assert isinstance(project, FolderProject)
        project.require_benchmarks()
        return replace(project.options, python=given.python)
    if settings and settings.suite.kind:
        return given.over(settings.suite)
    if not (found := finding.find_suites(place.folder)):
        for source in finding.google_benchmark_sources(place.folder):
            raise CommandError(
                f"{source} uses Google Benchmark, but no CMake target plainly builds it: "
                "add --google-benchmark BINARY --build 'CMD'"
            )
        raise CommandError(
            f"{place.folder} has no benchmarks for asv, pytest or Google Benchmark: "
            "name yours with --pytest, --google-benchmark or --command"
        )
    (suite := given.over(found[0])).check()
    say(f"Found benchmarks for {suite.kind}: {', '.join(suite.targets)}.")
    for other in found[1:]:
        flags = shlex.join(other.flags())
        print(one_line(f"The settings hold one suite. To gate the other too: kernelgate gate BASE {flags}"))
    return suite


def _add_settings(folder: Path, suite: SuiteOptions, settings: Settings | None) -> None:
    text, pyproject = texts.settings_text(suite), folder / "pyproject.toml"
    if settings and settings.path:
        say(f"Kept the settings in {os.path.relpath(settings.path)}.")
        if suite != settings.suite and suite.kind:
            print(
                f"To measure these benchmarks, put this among them:\n{text.partition('threshold =')[0]}",
                end="",
            )
        return
    if not pyproject.is_file():
        _add(folder / OWN_FILE, text)
        return
    before = pyproject.read_bytes()
    addition = f"\n[tool.kernelgate]\n{text}" if before.endswith(b"\n") else f"\n\n[tool.kernelgate]\n{text}"
    try:
        tomllib.loads(before.decode("utf-8-sig") + addition)
    except tomllib.TOMLDecodeError:  # Its `tool` is an inline table, which nothing may extend.
        _add(folder / OWN_FILE, text)
        return
    with pyproject.open("a", encoding="utf-8", newline="\r\n" if b"\r\n" in before else "\n") as file:
        file.write(addition)
    say(f"Added [tool.kernelgate] to the end of {os.path.relpath(pyproject)}.")


def _add(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        say(f"Kept {os.path.relpath(path)}, which is there already.")
    else:
        say(f"Wrote {os.path.relpath(path)}.")
