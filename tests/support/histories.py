"""Made-up and real histories, and toy projects with commits to measure."""

import json
import os
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from kernelgate.harness.sources.asv.results.importing import FolderImport
from kernelgate.history.changes import Search, find_changes
from kernelgate.history.results import ProjectResults
from kernelgate.store.database import Database
from kernelgate.store.export import export_rows
from kernelgate.store.queries import list_runs
from kernelgate.store.writing import Writer
from tests.support.commands import kernelgate
from tests.support.projects import INSTALL, commit, config, library, suites
from tests.support.results import make_run, timed


def real_history(name):
    if not (folder := os.environ.get("KERNELGATE_TEST_HISTORIES")):
        pytest.skip("KERNELGATE_TEST_HISTORIES names no folder of real asv histories")
    return Path(folder, name)


def import_folder(folder, db, project="toy"):
    job = FolderImport(folder, project)
    with Database(str(db), writable=True) as database:
        job.run(database, lambda path: None)
    return job.tally


def rows_of(db):
    with Database(str(db)) as database:
        return list(export_rows(database, list_runs(database)[::-1], with_samples=True))


def store_nights(db, values, run=lambda night: {}, case=lambda row, night: {}):
    """A row of `values` for each case, and a column for each night's commit."""
    with Database(str(db), writable=True) as database, Writer(database).transaction() as batch:
        for night, column in enumerate(values.T):
            started = datetime(2026, 1, 1) + timedelta(days=night)
            fields = {"commit": f"c{night:03}", "kind": "nightly", "started_at": started, **run(night)}
            batch.save(
                make_run(**fields),
                [
                    timed(
                        **{
                            "benchmark": "s.time_it",
                            "params": {"n": row},
                            "rounds": [[value]],
                            **case(row, night),
                        }
                    )
                    for row, value in enumerate(column)
                ],
            )


def changes_in(db, **search):
    with Database(str(db)) as database:
        return find_changes(ProjectResults(database, list_runs(database)), Search(**search))


def summary(changes):
    """Oldest first: each event's id, state and count of cases."""
    return [
        (changes.id_of(event), changes.state_of(event), len(event.points)) for event in changes.events[::-1]
    ]


UNBUILDABLE = {"toy.py": None}

# Costs follow the night's mood, which is how the same commit measures differently on another night.
MOODY = """
    import os
    COSTS = {name: cost * float(os.environ.get("MOOD", 1)) for name, cost in COSTS.items()}
"""

# Stands for virtualenv, which would need a package index.
_BARE_ENVIRONMENT = """
    import os, subprocess, sys
    from asv.plugins.virtualenv import Virtualenv

    class Bare(Virtualenv):
        tool_name = "bare"

        def _setup(self):
            subprocess.run([sys.executable, "-m", "venv", "--without-pip", self._path], check=True)
"""


def toy_repository(folder, **files):
    """Its first commit. A build copies one file."""
    commands = {"build_command": [], "install_command": [INSTALL], "uninstall_command": []}
    configured = config(**commands, environment_type="bare", plugins=[".bare"], branches=["main"])
    ignored = {".gitignore": "results/\nhtml/\nenv/\n__pycache__/\n", "bare.py": _BARE_ENVIRONMENT}
    return commit(folder, {**library(MOODY), **configured, **suites(), **ignored, **files})


def reported(command, *options, cwd, code=0, **environment):
    """The JSON report, with what was printed under "text" and the Markdown under "markdown"."""
    files = cwd.parent / f"{command}.json", cwd.parent / f"{command}.md"
    done = kernelgate(
        command, *options, "--json", files[0], "--markdown", files[1], cwd=cwd, code=code, **environment
    )
    return {**json.loads(files[0].read_text()), "text": done.stdout, "markdown": files[1].read_text()}
