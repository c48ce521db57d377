"""What `run` and `peers` share: the device, the suites, the progress bar and the stored run."""

import json
import os
import secrets
import shlex
import shutil
import sys
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import typer

from kernelgate.analysis.rules import Patterns
from kernelgate.cli import options, tunings
from kernelgate.cli.errors import EXIT_INTERRUPTED, CommandError, interrupt_on_signals, reporting
from kernelgate.cli.hosting import Terminal
from kernelgate.cli.terminal import SUMMARY_COLUMNS, progress, say
from kernelgate.forest import FOREST
from kernelgate.graph import PIPELINE
from kernelgate.harness import provenance
from kernelgate.harness.builds.repository import digest_of
from kernelgate.harness.measure.group import Group
from kernelgate.harness.measure.runner import Runner
from kernelgate.harness.provenance import ChosenDevice
from kernelgate.harness.selection import Selection
from kernelgate.harness.sources.base import BenchmarkSource, Case, Side
from kernelgate.harness.workflows.run import ROUNDS, effort_for, finish, record
from kernelgate.kernels import OPERATIONS, hopper
from kernelgate.planning import Operation
from kernelgate.planning.plugins import Plugin, PluginError, declared_operations, load_plugins
from kernelgate.reports.document import Name, Paragraph
from kernelgate.runtime import DeviceError, devices
from kernelgate.runtime.description import describe_device
from kernelgate.runtime.traits import has_wgmma, tuning_name
from kernelgate.store import selection
from kernelgate.store.database import Database
from kernelgate.store.errors import StoreError
from kernelgate.store.location import Location
from kernelgate.store.records import Described, Measurement, Run, RunKind
from kernelgate.store.shards import Shard
from kernelgate.store.writing import Writer
from kernelgate.wording import count, one_line

_EXIT_FAILED = 1
_ALL_OPERATIONS = (*OPERATIONS.values(), PIPELINE, FOREST)


class Labels(NamedTuple):
    """The names under which a run is stored."""

    project: str
    commit: str | None
    machine: str | None
    shard: Shard | None = None


def choose_device(text: str | None) -> ChosenDevice:
    with reporting(DeviceError):
        device = devices.choose_device(text)
        devices.prepare_compiler(device)
    details = describe_device(device)
    described = Described(str(details.pop("name")), details)
    return ChosenDevice(
        devices.ranked_devices().index(device), described, has_wgmma(device), tuning_name(device)
    )


def add_plugins(files: Sequence[Path]) -> dict[str, Any]:
    """Loads them, and gives what a worker needs to do the same."""
    with reporting(PluginError):
        plugins = load_plugins(files, _ALL_OPERATIONS)
    from_files = plugins[len(plugins) - len({each.resolve() for each in files}) :]
    for plugin in from_files:
        if not (plugin.added or plugin.declared):
            raise CommandError(
                f"{plugin.origin} adds no variant: put a line such as @SPLIT_M.variant above its function"
            )
    # Who names a file with an operation wants that one measured, unless a cases file chooses.
    only_plugins = any(each.declared for each in from_files) and not os.environ.get("KERNELGATE_CASES")
    paths = [str(each.resolve()) for each in files]
    return {"plugins": plugins, "plugin_files": paths, "only_plugins": only_plugins}


def library_listing(device: ChosenDevice | None = None) -> dict[str, Any]:
    """The form of benchmarks/variants.json. Only a Hopper GPU gets the variants that are about it."""
    left_out = hopper.VARIANTS if device and not device.has_wgmma else ()
    operations = {
        each.name: {
            "baseline": each.baseline,
            "variants": [name for name in each.variants if name not in left_out],
        }
        for each in _ALL_OPERATIONS
    }
    return {"operations": operations}


def all_operations() -> dict[str, Operation[Any, Any, Any]]:
    """The library's, and those of the plug-ins that are loaded."""
    return declared_operations() | {each.name: each for each in _ALL_OPERATIONS}


def variant_summaries(cases: Iterable[Case]) -> dict[tuple[str, str], str]:
    """A line on each of the library's variants, by suite and variant."""
    operations = all_operations()
    return {
        (case.suite, case.variant): operation.summary(case.variant)
        for case in cases
        if (operation := operations.get(case.about.operation or "")) and case.variant in operation.variants
    }


def listing_side(plugins: Sequence[Path]) -> Side:
    """It has no device, so the suites can be listed but not measured."""
    return _side(None, add_plugins(plugins))


def search_side(device: ChosenDevice, plugins: Sequence[Path], scratch: str) -> tuple[Side, list[Plugin]]:
    """`scratch` is the search's own folder."""
    loaded = add_plugins(plugins)
    return _side(device, {**loaded, "scratch": scratch, "vetted": scratch}), loaded["plugins"]


@contextmanager
def tuned_side(
    device: ChosenDevice, plugins: Sequence[Path], *, with_peers: bool = False
) -> Iterator[tuple[Side, list[Paragraph]]]:
    """Under the tuning file, if there is one. The warnings say what of that file is not applied."""
    loaded = add_plugins(plugins)
    applied = tunings.apply(device, all_operations())
    listing = {**loaded, "peers": device.form if with_peers else None, "tuned": applied.operations}
    with tempfile.TemporaryDirectory(prefix="kernelgate-") as vetted:
        yield _side(device, {**listing, "vetted": vetted}), announce(applied.warnings)


def announce(warnings: Sequence[str]) -> list[Paragraph]:
    """Tells them before anything is measured, and gives them for the report."""
    for each in warnings:
        Terminal().tell(f"Warning: {each}.")
    return [Paragraph(["Warning: ", Name(each), "."]) for each in warnings]


def _side(device: ChosenDevice | None, own: Mapping[str, Any]) -> Side:
    listing = {**own, **library_listing(device)}
    environment = {"KERNELGATE_LISTING": json.dumps(listing)}
    if roots := os.environ.get("PYTHONPATH"):  # A worker starts in another folder.
        environment["PYTHONPATH"] = os.pathsep.join(
            str(Path(each).absolute()) for each in roots.split(os.pathsep)
        )
    if device:
        environment["KERNELGATE_DEVICE"] = str(device.number)
    return Side(provenance.benchmarks_folder(), tuple(environment.items()))


def selection_of(
    device_kind: str | None,
    bench: Patterns,
    variants: Sequence[str],
    shard: Shard | None = None,
    *,
    quick: bool,
) -> Selection:
    tier = "quick" if quick else None
    return Selection(
        bench=bench, variants=variants, tier=tier, device_kind=device_kind, shard=shard, with_readings=True
    )


class Measured(NamedTuple):
    """The code, the environment and the suite that a run is of."""

    commit: str
    dirty: bool | None
    environment: Described
    suite_digest: str | None

    @classmethod
    def library(cls, device: ChosenDevice | None) -> "Measured":
        environment, _ = provenance.with_tuning(provenance.this_environment(), {}, device)
        return cls(*provenance.measured_commit(), environment, digest_of(provenance.benchmarks_folder()))


def new_run(
    kind: RunKind, device: ChosenDevice | None, labels: Labels, of: Measured | None = None, *, quick: bool
) -> Run:
    """By default it is of kernelgate's own library."""
    of = of or Measured.library(device)
    return Run(
        uid=uuid.uuid4().hex,
        project=labels.project,
        commit=labels.commit or of.commit,
        dirty=of.dirty,
        machine=provenance.this_machine(labels.machine),
        device=device.described if device else None,
        environment=of.environment,
        kind=kind,
        tier="quick" if quick else "full",
        seed=secrets.randbits(32),
        started_at=provenance.now(),
        shard=labels.shard,
        suite_digest=of.suite_digest,
    )


def measure(
    db: str, run: Run, source: BenchmarkSource, groups: Sequence[Group], rounds: int | None
) -> tuple[Run, list[Measurement]]:
    """Measures and stores. After a Ctrl-C, it returns what had ended, with the run unfinished."""
    interrupt_on_signals()
    rounds, runner = rounds or ROUNDS[run.tier], Runner(source, effort_for(run), groups, run.seed or 0)
    measurements: list[Measurement] = []
    with reporting(StoreError), Database(db, writable=True) as database, closing(source):
        Writer(database).save(run)
        say(
            f"Measuring {count(len(groups), 'case')} in {rounds} rounds on {selection.describe_device(run)}",
            SUMMARY_COLUMNS,
        )
        try:
            with progress(len(groups) * rounds) as step:

                def on_round(group: Group) -> None:
                    step(" ".join((group.case.suite, *group.case.problem[1:])))

                with closing(record(database, run, runner, groups, rounds, on_round)) as ended:
                    for each in ended:
                        measurements += each
        except KeyboardInterrupt:
            return run, measurements
        return finish(database, run), measurements


def conclude(db: str, run: Run, measurements: Sequence[Measurement], *, is_summary: bool = False) -> None:
    """Says where the results are, and exits with the code that they call for."""
    db = Location.parse(db).shown
    if run.finished_at is None:
        kept = {each.method.group_uid for each in measurements} - {None}
        say(f"Interrupted. Cases stored in {db}: {len(kept)}. A case needs 3 rounds to be kept.")
        raise typer.Exit(EXIT_INTERRUPTED)
    say(f"Stored in {db}, as run {run.uid[:8]}.", SUMMARY_COLUMNS)
    if run.kind is RunKind.RUN:
        # `make run` does not put its environment on PATH, so the command is given as it was called.
        own, elsewhere = _own_command(), ["--db", db] if db != options.DEFAULT_DB else []
        steps = {"To see every case": "variants"} if is_summary else {}
        for purpose, command in (steps | {"To see the charts": "dashboard"}).items():
            print(one_line(f"{purpose}: {shlex.join([own, command, *elsewhere])}"))  # Unwrapped, for pasting.
    if any(each.status == "failed" for each in measurements):
        raise typer.Exit(_EXIT_FAILED)


def _own_command() -> str:
    is_script = Path(sys.argv[0]).name == "kernelgate"
    return sys.argv[0] if is_script and shutil.which("kernelgate") != sys.argv[0] else "kernelgate"
