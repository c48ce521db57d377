"""What `run` and `peers` share: the device, the suites, the progress bar and the stored run."""

import json
import secrets
import shlex
import shutil
import sys
import uuid
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import typer

from kernelgate.analysis.peers import CEILINGS_SUITE
from kernelgate.analysis.phrases import count, one_line
from kernelgate.cli import options
from kernelgate.cli.errors import EXIT_INTERRUPTED, CommandError, interrupt_on_signals, reporting
from kernelgate.cli.terminal import progress, say
from kernelgate.forest import FOREST
from kernelgate.graph import PIPELINE
from kernelgate.harness import catalog, provenance, recording
from kernelgate.harness.errors import HarnessError
from kernelgate.harness.provenance import ChosenDevice
from kernelgate.harness.worker import Side
from kernelgate.kernels import OPERATIONS
from kernelgate.planning.plugins import PluginError, load_plugins
from kernelgate.runtime import DeviceError, devices
from kernelgate.runtime.description import describe_device
from kernelgate.store import selection
from kernelgate.store.database import Database
from kernelgate.store.errors import StoreError
from kernelgate.store.location import Location
from kernelgate.store.records import Described, Measurement, Run
from kernelgate.store.shards import Shard

_EXIT_FAILED = 1
_ALL_OPERATIONS = (*OPERATIONS.values(), PIPELINE, FOREST)


class Labels(NamedTuple):
    project: str
    commit: str | None
    machine: str | None
    shard: Shard | None = None


def choose_device(text: str | None) -> ChosenDevice:
    with reporting(DeviceError):
        device = devices.choose_device(text)
        devices.prepare_compiler(device)
    details = describe_device(device)
    return ChosenDevice(devices.ranked_devices().index(device), Described(str(details.pop("name")), details))


def add_plugins(files: Sequence[Path]) -> dict[str, Any]:
    """Loads them, and gives what a worker needs to do the same."""
    with reporting(PluginError):
        plugins = load_plugins(files, _ALL_OPERATIONS)
    for plugin in plugins[len(plugins) - len({each.resolve() for each in files}) :]:
        if not plugin.added:
            raise CommandError(
                f"{plugin.origin} adds no variant: put a line such as @SPLIT_M.variant above its function"
            )
    return {"plugins": plugins, "plugin_files": [str(each.resolve()) for each in files]}


def library_listing() -> dict[str, Any]:
    """The form of benchmarks/variants.json."""
    operations = {
        each.name: {"baseline": each.baseline, "variants": list(each.variants)} for each in _ALL_OPERATIONS
    }
    return {"operations": operations}


def find_entries(
    device: ChosenDevice, timeout: float | None, plugins: Sequence[Path], *, with_peers: bool
) -> list[catalog.Entry]:
    listing = {**add_plugins(plugins), **library_listing(), "peers": device.form if with_peers else None}
    environment = (("KERNELGATE_LISTING", json.dumps(listing)), ("KERNELGATE_DEVICE", str(device.number)))
    with reporting(HarnessError):
        found = catalog.discover(Side(provenance.benchmarks_folder(), environment), timeout)
    suiting = [entry for entry in found if entry.suits(device.form)]
    if all(entry.suite == CEILINGS_SUITE for entry in suiting):
        raise CommandError(f'every case has {device.form} = "never": change that, or choose another --device')
    return suiting


def new_run(kind: str, device: ChosenDevice, labels: Labels, *, quick: bool) -> Run:
    commit, dirty = provenance.measured_commit()
    return Run(
        uid=uuid.uuid4().hex,
        project=labels.project,
        commit=labels.commit or commit,
        dirty=dirty,
        machine=provenance.this_machine(labels.machine),
        device=device.described,
        environment=provenance.this_environment(),
        kind=kind,
        tier="quick" if quick else "full",
        seed=secrets.randbits(32),
        started_at=recording.now(),
        shard=labels.shard,
    )


def measure(
    db: str, run: Run, entries: Sequence[catalog.Entry], rounds: int | None
) -> tuple[Run, list[Measurement]]:
    """Measures and stores. After a Ctrl-C, it returns what had ended, with the run unfinished."""
    interrupt_on_signals()
    effort = recording.effort_for(run, rounds)
    cases = catalog.group_by_case(entries)
    measurements: list[Measurement] = []
    with reporting(StoreError), Database(db, writable=True) as database:
        recording.begin_run(database, run)
        device = selection.describe_device(run)
        say(f"Measuring {count(len(cases), 'case')} in {effort.rounds} rounds on {device}")
        try:
            with progress(len(cases) * effort.rounds) as step:
                ended = recording.record_cases(
                    database, run, cases, effort, lambda entry: step(" ".join((entry.suite, *entry.case[1:])))
                )
                with closing(ended):
                    for case in ended:
                        measurements += case
        except KeyboardInterrupt:
            return run, measurements
        return recording.finish_run(database, run), measurements


def conclude(db: str, run: Run, measurements: Sequence[Measurement]) -> None:
    """Says where the results are, and exits with the code that they call for."""
    db = Location.parse(db).shown
    if run.finished_at is None:
        kept = {(each.benchmark.split(".")[0], each.params.get("case")) for each in measurements}
        say(f"Interrupted. Cases stored in {db}: {len(kept)}. A case needs 3 rounds to be kept.")
        raise typer.Exit(EXIT_INTERRUPTED)
    say(f"Stored in {db}.")
    if run.kind == "run":
        # `make run` does not put its environment on PATH, so the command is given as it was called.
        command = [_own_command(), "dashboard", *(["--db", db] if db != options.DEFAULT_DB else [])]
        print(one_line(f"To see the charts: {shlex.join(command)}"))  # Unwrapped, for pasting.
    if any(each.status == "failed" for each in measurements):
        raise typer.Exit(_EXIT_FAILED)


def _own_command() -> str:
    is_script = Path(sys.argv[0]).name == "kernelgate"
    return sys.argv[0] if is_script and shutil.which("kernelgate") != sys.argv[0] else "kernelgate"
