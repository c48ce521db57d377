"""A worker process: serves a source's requests, in forks of itself, under a supervisor.

It is run as a script by the project's own interpreter, which may be as old as Python 3.8. Requests and
replies are JSON lines on two pipes of their own, so nothing that a benchmark prints can be taken for one.
"""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import gc
import importlib
import importlib.metadata
import importlib.util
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
_PR_SET_CHILD_SUBREAPER = 36


class Process:
    """The requests that concern the process, whatever its source."""

    def __init__(self) -> None:
        self.depth = 0
        """How many forks lie between it and the first worker."""
        self._open_at_start = 0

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

    def branch(self, shares_files: bool = True) -> Message:
        """Goes on in a fork, until `leave` returns to this process."""
        if not shares_files and _open_files() > self._open_at_start:  # Forks would share their positions.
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


def _open_files() -> int:
    return len(list(Path("/proc/self/fd").iterdir()))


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


def _import_file(name: str, path: Path) -> Any:
    """Without its folder on the import path, where its neighbours could shadow the project's modules."""
    spec: Any = importlib.util.spec_from_file_location(name, path)
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _supervise(worker: int, requests: int) -> NoReturn:
    """Kills all that is left under it, hung or paused, when the worker ends or the command hangs up."""
    descendants = _import_file("_kernelgate_descendants", Path(__file__).with_name("descendants.py"))

    def kill_all() -> None:
        tree = descendants.Descendants(os.getpid(), set())
        tree.signal(signal.SIGSTOP)  # So that none forks between the listing and its end.
        tree.signal(signal.SIGKILL)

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
    """`package` is the folder of the source's worker, whose `Requests` class is made with `arguments`."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    # A process inherits its peak memory through exec, but not through fork, so the worker starts clean.
    if worker := os.fork():
        _supervise(worker, requests)
    for pipe in (requests, replies):
        os.set_inheritable(pipe, False)
    ballast = _ballast(layout)  # noqa: F841 - held for the life of the process
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits it ignored.
    process, source = Process(), None
    if package:
        source = _import_file("_kernelgate_worker", Path(package, "__init__.py")).Requests(**arguments)
    try:
        _answer(process, source, requests, replies)
    except KeyboardInterrupt:
        if source:
            source.tear_down()
    os._exit(0)


def _answer(process: Process, source: Any, requests: int, replies: int) -> None:
    with os.fdopen(requests) as incoming, os.fdopen(replies, "w") as outgoing:
        for line in incoming:
            request = json.loads(line)
            name = request.pop("do")
            try:
                reply = getattr(process if hasattr(process, name) else source, name)(**request)
            except Exception as error:
                traceback.print_exc()
                reply = {"status": "failed", "reason": f"{type(error).__name__}: {error}"}
            state = {"pid": os.getpid(), "depth": process.depth, "holds": bool(source and source.holds_any)}
            print(json.dumps({"status": "ok", **state, **reply}), file=outgoing, flush=True)
            del reply  # It would count in a footprint.


if __name__ == "__main__":
    if not getattr(sys.flags, "safe_path", False):
        del sys.path[0]  # This folder's modules must not shadow the project's.
    serve(**json.loads(sys.argv.pop()))
