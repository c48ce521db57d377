"""A project's events and trends. Finding them reads every measurement, so no page waits long for that."""

import functools
import hashlib
import json
import os
import pickle
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import astuple, dataclass
from importlib.resources import files
from pathlib import Path

import platformdirs

from kernelgate.dashboard.source import Source
from kernelgate.history.changes import Changes, Search, find_changes
from kernelgate.history.results import open_projects
from kernelgate.history.series import SeriesSet
from kernelgate.history.suites import SuiteTrend, SuiteTrends
from kernelgate.store.database import Database
from kernelgate.store.records import Conditions
from kernelgate.store.stamps import project_names

_WORTH_KEEPING_SECONDS = 2
_FIRST_WAIT_SECONDS = 1


@dataclass(frozen=True)
class SearchRequest:
    """A project to search, and the stamp of its results."""

    source: Source
    stamp: str


@dataclass(frozen=True)
class SearchResult:
    """A project's events, and its suites' trends."""

    changes: Changes
    trends: Mapping[Conditions, Sequence[SuiteTrend]]


@dataclass(frozen=True)
class Progress:
    """How far the search of a project has come."""

    found: SearchResult | None
    """The latest that is done, which may be of fewer results."""
    search: Future[None] | None = None
    """For a newer one: under way, or failed."""


_lock = threading.Lock()
_done: dict[Source, tuple[str, SearchResult]] = {}
_searches: dict[Source, tuple[str, Future[None]]] = {}


def prepare(request: SearchRequest, on_runs: Callable[[int], None]) -> None:
    """Waits for it."""
    _done[request.source] = request.stamp, _search(request, on_runs)


def latest(request: SearchRequest) -> Progress:
    with _lock:
        stamp, found = _done.get(request.source, (None, None))
        if stamp == request.stamp:
            return Progress(found)
        searched, search = _searches.get(request.source, (None, None))
        if search is None or (search.done() and searched != request.stamp):
            search = Future()
            _searches[request.source] = request.stamp, search
            threading.Thread(target=_search_apart, args=(request, search), daemon=True).start()
    if found is None and wait([search], _FIRST_WAIT_SECONDS).done and not search.exception():
        return latest(request)
    return Progress(found, search)


def _search_apart(request: SearchRequest, search: Future[None]) -> None:
    """In a process of its own: a thread would hold the interpreter's lock against the pages."""
    command = [sys.executable, "-P", "-c", f"import {__name__} as this; this.serve_one()"]
    try:
        done = subprocess.run(command, input=pickle.dumps(request), capture_output=True, check=False)
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise RuntimeError(said or f"it ended with code {done.returncode}")
        _done[request.source] = request.stamp, pickle.loads(done.stdout)
        search.set_result(None)
    except (OSError, RuntimeError) as error:
        search.set_exception(error)


def serve_one() -> None:
    os.nice(10)
    pickle.dump(_search(pickle.load(sys.stdin.buffer), lambda count: None), sys.stdout.buffer)


def _search(request: SearchRequest, on_runs: Callable[[int], None]) -> SearchResult:
    source = request.source
    name = hashlib.sha256(ascii((str(Path.cwd()), source.db, source.project)).encode()).hexdigest()[:32]
    path = platformdirs.user_cache_path("kernelgate") / "searches" / name
    facts = request.stamp, astuple(source.scope), astuple(source.exclusions), _code_digest()
    # A long pattern's repr is cut short.
    text = json.dumps(
        facts, default=lambda each: each.pattern if isinstance(each, re.Pattern) else repr(each)
    )
    key = hashlib.sha256(text.encode()).digest()
    with suppress(OSError), path.open("rb") as file:
        if file.read(len(key)) == key:
            kept: SearchResult = pickle.load(file)
            return kept
    started, trends = time.monotonic(), SuiteTrends(source.scope)

    def on_series(together: SeriesSet) -> None:
        trends.add(together)
        on_runs(len(together.runs))

    with Database(source.db) as database:
        (results,) = open_projects(database, source.project)
        exclusions = source.exclusions.for_project(results.project, project_names(database))
        changes = find_changes(results, Search(rules=source.scope.rules, exclusions=exclusions), on_series)
    found = SearchResult(changes, trends.by_conditions())
    if time.monotonic() - started > _WORTH_KEEPING_SECONDS:
        with suppress(OSError):  # Without the cache, the next start is only slower.
            _keep(path, key + pickle.dumps(found))
    return found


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
