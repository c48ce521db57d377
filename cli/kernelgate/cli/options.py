"""Options that several commands share."""

import os
import re
from pathlib import Path
from typing import Annotated

import typer

from kernelgate.analysis.rules import fraction
from kernelgate.cli import own_cases, tunings
from kernelgate.cli.errors import CommandError, reporting
from kernelgate.harness.suite_options import SuiteOptions
from kernelgate.store import location, shards
from kernelgate.store.errors import StoreError
from kernelgate.store.location import Location

DEFAULT_DB = location.DEFAULT_DB
DEFAULT_PROJECT = "kernelgate"


def _regex(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except (re.error, OverflowError) as error:
        raise typer.BadParameter(f"{text!r} is not a regular expression ({error})") from error


def label(text: str | None) -> str | None:
    if text is not None and not (text.strip() and text.isprintable()):
        raise typer.BadParameter(f"{text!r} is blank or holds characters that do not print")
    return text


def writable(path: Path | None) -> Path | None:
    """Checked before the work, so that a long run does not end without its report."""
    if path is None:
        return None
    if os.path.isdir(path) or not os.path.isdir(path.parent):  # noqa: PTH112 - Path.is_dir may raise.
        raise typer.BadParameter(f"cannot write {path}: name a file in a folder that exists")
    if not os.access(path if os.path.exists(path) else path.parent, os.W_OK):  # noqa: PTH110
        raise typer.BadParameter(f"cannot write {path}: permission denied")
    if path.suffix == ".sqlite" or (path.is_file() and os.access(path, os.R_OK) and _is_database(path)):
        raise typer.BadParameter(f"{path} is a database, which the report would replace")
    return path


def _is_database(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(6) == b"SQLite"


def keep_apart(db: str, *reports: Path | None) -> None:
    """Refuses a report that would replace a file of the database, or another report."""
    with reporting(StoreError):
        stored = {path.resolve() for path in Location.parse(db).files}
    paths = [path.resolve() for path in reports if path]
    for path in paths:
        if path in stored:
            raise CommandError(f"{path} is the database's own file: give the report another")
        if paths.count(path) > 1:
            raise CommandError(f"{path} is named for two of the reports: give each its own file")


def seconds(value: float | None) -> float | None:
    if value is not None and not 0 < value < 1e9:
        raise typer.BadParameter("give a number of seconds above 0")
    return value


def threshold(text: str) -> float:
    try:
        return fraction(text)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from error


def shard_of(text: str | None) -> shards.Shard | None:
    """One shard of one is the whole."""
    shard = None if text is None else shards.Shard.parse(text)
    return shard if shard and shard.total > 1 else None


def suite_of(
    pytest: list[str] | None,
    google_benchmark: list[str] | None,
    command: list[str] | None,
    build: str | None,
    python: str | None,
    pattern: list[re.Pattern[str]] | None,
    unit: str | None,
) -> SuiteOptions:
    return SuiteOptions(
        pytest=tuple(pytest or ()),
        google_benchmark=tuple(google_benchmark or ()),
        command=tuple(command or ()),
        build=build,
        python=python,
        pattern=tuple(pattern or ()),
        unit=unit,
    )


def tier_of(quick: bool | None) -> str | None:
    return None if quick is None else "quick" if quick else "full"


def _shard(text: str | None) -> str | None:
    try:
        shard_of(text)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from error
    return text


def _kept_from_children(db: str) -> str:
    """A build or a benchmark that prints its variables must not print a password."""
    os.environ.pop("KERNELGATE_DB", None)
    return db


Db = Annotated[
    str,
    typer.Option(
        "--db",
        envvar="KERNELGATE_DB",
        metavar="PATH_OR_URL",
        callback=_kept_from_children,
        help="The database of results: a SQLite file, or postgresql://USER@HOST/NAME.",
    ),
]
Shard = Annotated[
    str | None,
    typer.Option(
        metavar="K/N",
        callback=_shard,
        help="Measure only the K-th of N parts of the cases, as one job of a CI matrix.",
    ),
]
Config = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="The project's asv.conf.json. Default: the one in the current folder."),
]
Pytest = Annotated[
    list[str] | None,
    typer.Option(
        metavar="PATH",
        help="Measure the tests in this file or folder that have the fixture or the mark `benchmark`. "
        "May be repeated.",
    ),
]
GoogleBenchmark = Annotated[
    list[str] | None,
    typer.Option(
        metavar="BINARY", help="Measure this Google Benchmark program of the project. May be repeated."
    ),
]
Commands = Annotated[
    list[str] | None,
    typer.Option(
        metavar="CMD",
        help="Measure this shell command's wall time and peak memory, in the project's folder. "
        "May be repeated.",
    ),
]
BuildCommand = Annotated[
    str | None,
    typer.Option(
        metavar="CMD",
        help="With --pytest, --google-benchmark or --command: a shell command to run first, "
        "in each side's folder.",
    ),
]
Python = Annotated[
    str | None,
    typer.Option(
        metavar="PATH",
        help="With --pytest: the interpreter or environment that has what the tests need. "
        "Default: the active environment, or else kernelgate's own.",
    ),
]
PrintedPatterns = Annotated[
    list[re.Pattern] | None,  # type: ignore[type-arg]
    typer.Option(
        parser=_regex,
        metavar="REGEX",
        help="With --command: measure the number that it prints in this pattern's first group. "
        "May be repeated.",
    ),
]
Unit = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="With --pattern: the unit, such as ms or GB/s, if none follows the number."
    ),
]
Repo = Annotated[
    Path | None,
    typer.Option(
        metavar="PATH",
        help="The project's git repository. Default: the repo in asv.conf.json, or the current one.",
    ),
]
Environment = Annotated[
    str | None,
    typer.Option(
        metavar="TEXT", help="Measure only the environments of asv's matrix that have this in their names."
    ),
]
Project = Annotated[
    str, typer.Option(metavar="NAME", callback=label, help="The project to store the results under.")
]
ProjectFilter = Annotated[
    str | None, typer.Option(metavar="NAME", callback=label, help="Use only this project's results.")
]
Variants = Annotated[
    list[str] | None,
    typer.Option(
        "--variant",
        metavar="PATTERN",
        help="Take only the variant of this name, or those that match a pattern such as 'tile_*'. "
        "May be repeated.",
    ),
]
Baseline = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="The variant that speed-ups refer to, or a combination such as block=32,unroll=4. "
        "Default: the suite's own baseline, or the first.",
    ),
]
Device = Annotated[
    str | None,
    typer.Option(
        metavar="TEXT",
        help="The OpenCL device: cpu, gpu, a number from `kernelgate devices`, or a part of a name. "
        "Default: $KERNELGATE_DEVICE, or the best one.",
    ),
]
Cases = Annotated[
    list[Path] | None,
    typer.Option(
        "--cases",
        envvar="KERNELGATE_CASES",
        metavar="FILE",
        callback=own_cases.hand_to_workers,
        help="A TOML file of your own cases, to use instead of the built-in ones. May be repeated.",
    ),
]
Plugins = Annotated[
    list[Path] | None,
    typer.Option(
        "--plugin",
        metavar="FILE",
        exists=True,
        dir_okay=False,
        help="A Python file that adds variants of your own. May be repeated.",
    ),
]
ProjectPlugins = Annotated[
    list[Path] | None,
    typer.Option(
        "--plugin",
        metavar="FILE",
        help="A file of the project that declares an operation, to measure in place of an asv suite. "
        "Each revision runs its own copy. May be repeated.",
    ),
]
MachineFilter = Annotated[str | None, typer.Option(metavar="NAME", help="Use only this machine's runs.")]
DeviceFilter = Annotated[
    str | None,
    typer.Option(metavar="TEXT", help="Use only the runs on such a device: cpu, gpu, or a part of its name."),
]
TierFilter = Annotated[
    bool | None, typer.Option("--quick/--full", help="Use only quick runs, or only full ones.")
]
Quick = Annotated[bool, typer.Option("--quick", help="Measure only the quick cases, in fewer rounds.")]
Rounds = Annotated[
    int | None,
    typer.Option(
        min=3,
        max=1000,
        metavar="N",
        help="How many rounds to measure. More rounds narrow the intervals. Default: 10, or 5 with --quick.",
    ),
]
Timeout = Annotated[
    float | None,
    typer.Option(
        metavar="SECONDS",
        callback=seconds,
        help="Fail a case whose setup or turn takes longer than this. Default: the suite's own limit, or 60.",
    ),
]
Commit = Annotated[
    str | None,
    typer.Option(
        metavar="HASH",
        callback=label,
        help="The commit to store the results under. Default: that of the measured code.",
    ),
]
Machine = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        callback=label,
        help="The machine to store the results under. Default: the host's name.",
    ),
]
Json = Annotated[
    Path | None,
    typer.Option("--json", metavar="FILE", callback=writable, help="Write the report to this file as JSON."),
]
Markdown = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", callback=writable, help="Write the report to this file as Markdown, for a review."
    ),
]
Html = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        callback=writable,
        help="Write the report to this file as one HTML page, which needs no server and no network.",
    ),
]
ProjectOverride = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        callback=label,
        help="The project's name in the database. "
        "Default: the one in asv.conf.json or pyproject.toml, or the repository's.",
    ),
]
Threshold = Annotated[
    float | None,
    typer.Option(
        parser=threshold,
        metavar="FRACTION",
        help="The slowdown of the geomean that counts as a regression, such as 0.03 or 3%. Default: "
        "the project's setting, or 3%.",
    ),
]
Budget = Annotated[
    float | None,
    typer.Option(
        metavar="SECONDS",
        callback=seconds,
        help="The most time to spend measuring. Default: the project's setting, or 240.",
    ),
]
# Typer takes no parameterised type inside a list.
Benches = Annotated[
    list[re.Pattern] | None,  # type: ignore[type-arg]
    typer.Option(
        "--bench",
        parser=_regex,
        metavar="REGEX",
        help="Take only the cases whose name matches. In an asv suite, a name looks like "
        "module.Class.method(params). May be repeated.",
    ),
]
Accept = Annotated[
    list[re.Pattern] | None,  # type: ignore[type-arg]
    typer.Option(
        parser=_regex,
        metavar="REGEX",
        help="Let the matching cases be slower or skipped without failing the gate. May be repeated.",
    ),
]
Tuning = Annotated[
    Path | None,
    typer.Option(
        envvar="KERNELGATE_TUNING",
        metavar="FILE",
        callback=tunings.hand_to_workers,
        help="The tuning file that `auto` follows.",
    ),
]
