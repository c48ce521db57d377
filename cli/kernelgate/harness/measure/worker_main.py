"""A worker process: serves a source's requests, in forks of itself, under a supervisor.

It is run as a script by the project's own interpreter, which may be as old as Python 3.8. Requests and
replies are JSON lines on two pipes of their own, so nothing that a benchmark prints can be taken for one.
"""

from __future__ import annotations

import atexit
import contextlib
import gc
import importlib
import importlib.metadata
import json
import os
import platform
import random
import select
import signal
import sys
import threading
import time
import traceback
import types
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    Message = dict[str, Any]

_IDLE_POLL_SECONDS = 0.01
_IDLE_POLLS = 50
_SMALL_OBJECT_SIZES = range(1, 480, 16)
_PAGE_BYTES = 4096
_POOLS = "concurrent.futures.thread"
_LEFT = 117  # An exit code that a benchmark is unlikely to use.
_HARNESS = "_kernelgate_harness"


class Process:
    """The requests that concern the process, whatever its source."""

    def __init__(self) -> None:
        self.depth = 0
        """How many forks lie between it and the first worker."""
        self._open_at_start: set[str] = set()

    def start(self) -> Message:
        gc.collect()  # Or the start's own objects would soon bring on a full collection in every fork.
        self._open_at_start = _open_files()
        return {}

    def inspect(self) -> Message:
        installed = list(importlib.metadata.distributions())[::-1]  # The first on the path wins.
        return {
            "python": platform.python_version(),
            "packages": {str(each.metadata["Name"]).lower(): each.version for each in installed},
        }

    def locate(self, packages: list[str]) -> Message:
        found: Message = _import_own("sources.in_worker.imports").ImportWatch(packages).reply()
        return found

    def branch(self, shares_files: bool = True) -> Message:
        """Goes on in a fork, until `leave` returns to this process."""
        if not shares_files and _open_files() - self._open_at_start:  # Forks would share their positions.
            return {"branched": False}
        # A first fork lets a BLAS end its threads. Any that remain would be missing from the fork.
        if _thread_count() > 1:
            if not (probe := os.fork()):
                os._exit(0)
            os.waitpid(probe, 0)
        if _thread_count() > 1:
            return {"branched": False}
        state = random.getstate()
        if not (fork := os.fork()):
            random.setstate(state)  # A fork seeds it anew, which would undo a module's own seed.
            atexit._clear()
            self.depth += 1
            return {"branched": True}
        if (code := _exit_code(fork)) != _LEFT:
            os._exit(code)
        return {}  # This answers the fork's `leave`.

    def leave(self) -> Message:
        atexit._run_exitfuncs()
        os._exit(_LEFT)

    def footprint(self) -> Message:
        gc.collect(1)
        # Only a full collection empties the free lists, and one that visits every object takes too long.
        gc.freeze()
        gc.collect()
        gc.unfreeze()
        # The cache of attribute lookups keeps up to 4,096 of the names that C code makes for each call.
        getattr(sys, "_clear_type_cache", int)()
        pages = int(Path("/proc/self/statm").read_bytes().split()[1])
        objects = getattr(sys, "getallocatedblocks", int)()  # PyPy counts none.
        return {"objects": objects, "resident_bytes": pages * os.sysconf("SC_PAGE_SIZE")}

    def is_idle(self) -> Message:
        """Whether no other thread runs, and every other Python thread is an executor's worker with no job."""
        for pause in (0.001, 0.001, 0):  # One that has just given its result needs a moment to go back.
            others = (
                frame for ident, frame in sys._current_frames().items() if ident != threading.get_ident()
            )
            if not _has_running_threads() and all(
                each.f_globals.get("__name__") == _POOLS and each.f_code.co_name == "_worker"
                for each in others
            ):
                return {"is_idle": True}
            time.sleep(pause)
        return {"is_idle": False}

    def settle(self) -> Message:
        """Waits for this process's threads to stop spinning, as a BLAS's do for a while after a call."""
        for _ in range(_IDLE_POLLS if _thread_count() > 1 else 0):
            before = time.process_time()
            time.sleep(_IDLE_POLL_SECONDS)
            if time.process_time() - before < _IDLE_POLL_SECONDS / 5:
                break
        return {}


def _thread_count() -> int:
    return len(list(Path("/proc/self/task").iterdir()))


def _has_running_threads() -> bool:
    """Other than this one. A BLAS's spin between calls, and a device's work through its queue."""
    for task in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):
            state = (task / "stat").read_bytes().rpartition(b")")[2].split()[0]
            if state == b"R" and int(task.name) != threading.get_native_id():
                return True
    return False


def _open_files() -> set[str]:
    """What the descriptors lead to. The listing's own is closed by then."""
    links = list(Path("/proc/self/fd").iterdir())
    return {os.readlink(each) for each in links if each.is_symlink()}  # noqa: PTH115


def _exit_code(child: int) -> int:
    """Reaps any orphans that end first."""
    while (ended := os.wait())[0] != child:
        pass
    return 128 + os.WTERMSIG(ended[1]) if os.WIFSIGNALED(ended[1]) else os.WEXITSTATUS(ended[1])


def _ballast(layout: int) -> list[bytes]:
    """Objects of every size, which move all that is allocated after them."""
    rng = random.Random(layout)
    sizes = [size for size in _SMALL_OBJECT_SIZES for _ in range(rng.randrange(_PAGE_BYTES // (size + 32)))]
    return [bytes(size) for size in (*sizes, *(_PAGE_BYTES + rng.randrange(_PAGE_BYTES) for _ in range(4)))]


def _import_own(name: str) -> Any:
    """A module of the harness, whose folder stays off the import path, where it could shadow the project's.

    The harness goes by another name here, since the project may be kernelgate itself.
    """
    if _HARNESS not in sys.modules:
        sys.modules[_HARNESS] = types.ModuleType(_HARNESS)
        sys.modules[_HARNESS].__path__ = [str(Path(__file__).parents[1])]
    return importlib.import_module(f"{_HARNESS}.{name}")


def _supervise(worker: int, requests: int) -> NoReturn:
    """Kills all that is left under it, hung or paused, when the worker ends or the command hangs up."""
    descendants = _import_own("measure.descendants")

    def kill_all() -> None:
        descendants.Descendants(os.getpid(), set()).kill()

    def await_hang_up() -> None:
        poller = select.poll()
        poller.register(requests, select.POLLHUP)
        poller.poll()
        kill_all()

    threading.Thread(target=await_hang_up, daemon=True).start()
    code = _exit_code(worker)
    kill_all()
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    os._exit(code)


def serve(requests: int, replies: int, layout: int, package: str | None, arguments: Message) -> None:
    """`package` is the source's worker, within the harness. Its `Requests` class is made with `arguments`."""
    _import_own("measure.descendants").adopt_orphans()
    # A process inherits its peak memory through exec, but not through fork, so the worker starts clean.
    if worker := os.fork():
        _supervise(worker, requests)
    for pipe in (requests, replies):
        os.set_inheritable(pipe, False)
    ballast = _ballast(layout)  # noqa: F841 - held for the life of the process
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits it ignored.
    source = _import_own(package).Requests(**arguments) if package else None
    channel = _Channel(source, requests, replies)
    if source:
        source.reply_and_serve = channel.reply_and_serve
    try:
        channel.serve()
    except KeyboardInterrupt:
        if source:
            source.tear_down()
    os._exit(0)


class _Channel:
    """The pipes of requests and replies."""

    def __init__(self, source: Any, requests: int, replies: int) -> None:
        self._process, self._source = Process(), source
        self._incoming, self._outgoing = os.fdopen(requests), os.fdopen(replies, "w")

    def reply_and_serve(self, reply: Message) -> None:
        """For a request that must stay on the stack, as a test does while its calls are timed.

        It returns once a later request gives None. The first request's result answers that one.
        """
        self._send(reply)
        self.serve()

    def serve(self) -> None:
        for line in self._incoming:
            request = json.loads(line)
            name = request.pop("do")
            try:
                owner = self._process if hasattr(self._process, name) else self._source
                reply = getattr(owner, name)(**request)
            except Exception as error:
                traceback.print_exc()
                reply = {"status": "failed", "reason": f"{type(error).__name__}: {error}"}
            if reply is None:
                return
            self._send(reply)
            del reply  # It would count in a footprint.
        os._exit(0)

    def _send(self, reply: Message) -> None:
        holds_any = bool(self._source and self._source.holds_any)
        state = {"status": "ok", "pid": os.getpid(), "depth": self._process.depth, "holds": holds_any}
        print(json.dumps({**state, **reply}), file=self._outgoing, flush=True)


if __name__ == "__main__":
    if not getattr(sys.flags, "safe_path", False):
        del sys.path[0]  # This folder's modules must not shadow the project's.
    # CPython keeps frames in chunks of 16 KiB, and maps and unmaps one whenever calls cross an edge. That can
    # double a benchmark's time, by the luck of its depth. A frame of 1 MiB gets a chunk with 1 MiB to spare.
    serve.__code__ = serve.__code__.replace(co_stacksize=1 << 17)
    serve(**json.loads(sys.argv.pop()))
