"""Starts a worker process, talks to it, and outlives whatever it does."""

import contextlib
import json
import os
import select
import signal
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

from kernelgate.harness.interrupts import interrupts_deferred
from kernelgate.harness.measure.descendants import Descendants, process_ids
from kernelgate.harness.sources.base import Side

START_SECONDS = 120.0
"""The time that an interpreter gets to start, and to import a suite."""

_SCRIPT = Path(__file__).with_name("worker_main.py")
_LOG_TAIL_BYTES = 600
_LOG_LIMIT_BYTES = 1 << 24
_POLL_SECONDS = 0.5
_PAGE_BYTES = 4096
_SIGNALLED = 128
_TEARDOWN_SECONDS = 3


Reply = dict[str, Any]
"""Its "status" is "ok", or "failed" or "skipped" with a "reason"."""


class Worker:
    """A process that answers requests on one side, and all the processes that it starts."""

    def __init__(
        self, side: Side, layout: int = 0, package: str | None = None, arguments: object = None
    ) -> None:
        """`layout` seeds where things lie in memory: the stack, the heap and the order of hashes.

        `package` is a source's worker, within the harness, and `arguments` are for its `Requests` class.
        """
        their_requests, requests = os.pipe()
        self._replies, their_replies = os.pipe()
        self._requests = os.fdopen(requests, "wb", buffering=0)
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115 - closed by close()
        self._folder = tempfile.TemporaryDirectory(prefix="kernelgate-", ignore_cleanup_errors=True)
        self._pid: int | None = None
        self._depth = 0
        self._holds_any = self._is_paused = False
        self._loss = ""
        self._descriptors = threading.RLock()
        """Held to read or close them, since one thread may close a worker that another awaits."""
        setup = {
            "requests": their_requests,
            "replies": their_replies,
            "layout": layout,
            "package": package,
            "arguments": arguments,
        }
        environment = {
            "PYTHONHASHSEED": str(layout),
            **os.environ,
            **dict(side.environment),
            "KERNELGATE_PADDING": "x" * (layout % _PAGE_BYTES),
        }
        strangers = process_ids()
        self._process = subprocess.Popen(
            [side.python, str(_SCRIPT), json.dumps(setup)],
            env={name: value for name, value in environment.items() if value is not None},
            cwd=self._folder.name,
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
            pass_fds=(their_requests, their_replies),
            start_new_session=True,
        )
        self._tree = Descendants(self._process.pid, strangers)
        os.close(their_requests)
        os.close(their_replies)

    @property
    def is_closed(self) -> bool:
        return self._requests.closed

    @property
    def has_started(self) -> bool:
        return self._pid is not None

    @property
    def is_forked(self) -> bool:
        return self._depth > 0

    def has_children(self) -> bool:
        """Whether a benchmark has started processes that are still there."""
        return not self.is_closed and len(self._tree.refresh()) > 1 + self._depth

    def has_children_with_sockets(self) -> bool:
        for pid in () if self.is_closed else self._tree.refresh() - {self._pid}:
            with contextlib.suppress(OSError):
                if any(each.is_socket() for each in Path(f"/proc/{pid}/fd").iterdir()):
                    return True
        return False

    def ask(self, do: str, timeout: float, **arguments: Any) -> Reply:
        self.send(do, **arguments)
        return self.receive(timeout)

    def send(self, do: str, **arguments: Any) -> None:
        if self.is_closed:
            return
        self._resume()
        with contextlib.suppress(BrokenPipeError):  # Receiving finds out why.
            self._requests.write(json.dumps({"do": do, **arguments}).encode() + b"\n")

    def receive(self, timeout: float, grace: float = 0) -> Reply:
        """The timeout starts after `grace` seconds. If the worker crashes or hangs, it is closed."""
        with self._descriptors:
            received = self._read_line(timeout, grace)
        if not self.is_closed:
            try:
                reply = dict(json.loads(received))
                self._pid, self._depth, self._holds_any = map(reply.pop, ("pid", "depth", "holds"))
            except (ValueError, TypeError, KeyError):
                self._lose("wrote over its own replies")
            else:
                return reply
        return {"status": "failed", "reason": self._loss}

    def pause(self) -> None:
        """Until the next request, so that its threads and children neither disturb others nor work ahead."""
        if not self._is_paused and not self.is_closed:
            self._tree.signal(signal.SIGSTOP)
            self._is_paused = True

    def hang_up(self) -> None:
        """Begins to close, so that several workers can end at once."""
        if self.is_closed:
            return
        if self._pid and self._holds_any and self._process.poll() is None:
            # A teardown may remove a folder or end a server that the next setup would trip over.
            self._resume()
            with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.kill(self._pid, signal.SIGINT)
                self._process.wait(_TEARDOWN_SECONDS)
        self._requests.close()  # At this, the supervisor kills all that is under it.

    def close(self) -> None:
        if self._log.closed:
            return
        self.hang_up()
        try:
            self._process.wait(_TEARDOWN_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        # A Ctrl-C must wait, or a later call would close a descriptor twice.
        with interrupts_deferred(), self._descriptors:
            if not self._log.closed:
                os.close(self._replies)
                self._log.close()
                self._folder.cleanup()

    def _read_line(self, timeout: float, grace: float) -> bytes:
        deadline, received = time.monotonic() + grace + timeout, b""
        while not self.is_closed and not received.endswith(b"\n"):
            if os.fstat(self._log.fileno()).st_size > _LOG_LIMIT_BYTES:
                self._log.truncate(0)
            wait = min(deadline - time.monotonic(), _POLL_SECONDS)
            if select.select([self._replies], [], [], max(wait, 0))[0]:
                received += (more := os.read(self._replies, 1 << 16))
                if not more:
                    self._lose(self._cause_of_death())
            elif self._process.poll() is not None:
                self._lose(self._cause_of_death())
            elif wait <= 0:
                self._lose(f"timed out after {timeout:g} s")
        return received

    def _resume(self) -> None:
        if self._is_paused:
            self._tree.signal(signal.SIGCONT)
            self._is_paused = False

    def _cause_of_death(self) -> str:
        try:
            code = self._process.wait(_POLL_SECONDS * 10)
        except subprocess.TimeoutExpired:
            return "stopped answering"
        return ending_of(code)

    def _lose(self, cause: str) -> None:
        self._log.seek(max(self._log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES, 0))
        self._loss = with_output(cause, self._log.read(_LOG_TAIL_BYTES).decode(errors="replace"))
        self.close()


def ending_of(code: int) -> str:
    """What a process's exit code says, also where a shell has passed a signal on."""
    number = -code if code < 0 else code - _SIGNALLED
    return f"crashed ({signal.strsignal(number)})" if 0 < number < signal.NSIG else f"exited with code {code}"


def with_output(cause: str, output: str) -> str:
    tail = output[-_LOG_TAIL_BYTES:].strip()
    return f"{cause}; its last output: {tail}" if tail else cause
