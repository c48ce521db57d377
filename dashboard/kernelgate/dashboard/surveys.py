"""A project's events and trends. Finding them reads every measurement, so no page waits long for that."""

import functools
import hashlib
import os
import pickle
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import platformdirs

from kernelgate.dashboard.source import Source
from kernelgate.history.changes import Changes, Search, find_changes
from kernelgate.history.ledger import Setting
from kernelgate.history.suites import SuiteTrend, SuiteTrends
from kernelgate.history.unpaired import Course
from kernelgate.store.database import Database
from kernelgate.store.selection import project_runs

_WORTH_KEEPING_SECONDS = 2
_FIRST_WAIT_SECONDS = 1


@dataclass(frozen=True)
class Order:
    source: Source
    stamp: str


@dataclass(frozen=True)
class Survey:
    changes: Changes
    trends: Mapping[Setting, Sequence[SuiteTrend]]


@dataclass(frozen=True)
class Progress:
    survey: Survey | None
    """The latest that is done, which may be of fewer results."""
    search: Future[None] | None = None
    """For a newer one: under way, or failed."""


_lock = threading.Lock()
_done: dict[Source, tuple[str, Survey]] = {}
_searches: dict[Source, tuple[str, Future[None]]] = {}


def prepare(order: Order, on_runs: Callable[[int], None] = lambda count: None) -> None:
    """Waits for it."""
    _done[order.source] = order.stamp, _survey(order, on_runs)


def latest(order: Order) -> Progress:
    with _lock:
        stamp, survey = _done.get(order.source, (None, None))
        if stamp == order.stamp:
            return Progress(survey)
        searched, search = _searches.get(order.source, (None, None))
        if search is None or (search.done() and searched != order.stamp):
            search = Future()
            _searches[order.source] = order.stamp, search
            threading.Thread(target=_search_apart, args=(order, search), daemon=True).start()
    if survey is None and wait([search], _FIRST_WAIT_SECONDS).done and not search.exception():
        return latest(order)
    return Progress(survey, search)


def _search_apart(order: Order, search: Future[None]) -> None:
    """In a process of its own: a thread would hold the interpreter's lock against the pages."""
    command = [sys.executable, "-P", "-c", f"import {__name__} as this; this.serve_one()"]
    try:
        done = subprocess.run(command, input=pickle.dumps(order), capture_output=True, check=False)
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise RuntimeError(said or f"it ended with code {done.returncode}")
        _done[order.source] = order.stamp, pickle.loads(done.stdout)
        search.set_result(None)
    except (OSError, RuntimeError) as error:
        search.set_exception(error)


def serve_one() -> None:
    os.nice(10)
    pickle.dump(_survey(pickle.load(sys.stdin.buffer), lambda count: None), sys.stdout.buffer)


def _survey(order: Order, on_runs: Callable[[int], None]) -> Survey:
    source = order.source
    name = hashlib.sha256(ascii((str(Path.cwd()), source.db, source.project)).encode()).hexdigest()[:32]
    path = platformdirs.user_cache_path("kernelgate") / "surveys" / name
    key = hashlib.sha256(ascii((order.stamp, source.scope, _code_digest())).encode()).digest()
    with suppress(OSError), path.open("rb") as file:
        if file.read(len(key)) == key:
            kept: Survey = pickle.load(file)
            return kept
    started, trends = time.monotonic(), SuiteTrends(source.scope)

    def on_course(course: Course) -> None:
        trends.add(course)
        on_runs(len(course.runs))

    with Database(source.db) as database:
        runs = project_runs(database, source.project)
        changes = find_changes(database, runs, Search(rules=source.scope.rules), on_course)
    survey = Survey(changes, trends.by_setting())
    if time.monotonic() - started > _WORTH_KEEPING_SECONDS:
        with suppress(OSError):  # Without the cache, the next start is only slower.
            _keep(path, key + pickle.dumps(survey))
    return survey


def _keep(path: Path, content: bytes) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(content)
    Path(file.name).replace(path)


@functools.cache
def _code_digest() -> str:
    """Other code may find other events, or pickle them otherwise."""
    folders = (Path(str(files(f"kernelgate.{name}"))) for name in ("analysis", "history", "store"))
    paths = [Path(__file__), *sorted(path for folder in folders for path in folder.glob("*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
