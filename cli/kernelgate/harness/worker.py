"""Starts a worker process, talks to it, and outlives whatever it does."""

import contextlib
import functools
import importlib.util
import json
import os
import select
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_SCRIPT = Path(__file__).with_name("worker_main.py")
_LOG_TAIL_BYTES = 600
_LOG_LIMIT_BYTES = 1 << 24
_POLL_SECONDS = 0.5
_PAGE_BYTES = 4096
_SIGNALLED = 128
_TEARDOWN_SECONDS = 3


@dataclass(frozen=True)
class Side:
    """Where benchmarks run. Contenders with the same side share a process."""

    root: Path
    environment: tuple[tuple[str, str | None], ...] = ()
    """Changes to this process's variables; None removes one."""
    python: str = sys.executable
    name: str = ""
    """Keeps apart two sides that are otherwise alike."""


class WorkerLostError(Exception):
    """The worker crashed or hung, and is gone."""


class Worker:
    def __init__(self, side: Side, layout: int = 0) -> None:
        """`layout` seeds where things lie in memory: the stack, the heap and the order of hashes."""
        their_requests, requests = os.pipe()
        self._replies, their_replies = os.pipe()
        self._requests = os.fdopen(requests, "wb", buffering=0)
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115 - closed by close()
        self._folder = tempfile.TemporaryDirectory(prefix="kernelgate-", ignore_cleanup_errors=True)
        self._pid: int | None = None
        self._holds_any = False
        arguments = {"requests": their_requests, "replies": their_replies, "layout": layout, "lent": _lent()}
        environment = {
            "PYTHONHASHSEED": str(layout),
            **os.environ,
            **dict(side.environment),
            "KERNELGATE_PADDING": "x" * (layout % _PAGE_BYTES),
        }
        self._process = subprocess.Popen(
            [side.python, str(_SCRIPT), json.dumps({"root": str(side.root), **arguments})],
            env={name: value for name, value in environment.items() if value is not None},
            cwd=self._folder.name,
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
            pass_fds=(their_requests, their_replies),
            start_new_session=True,
        )
        os.close(their_requests)
        os.close(their_replies)

    @property
    def is_closed(self) -> bool:
        return self._requests.closed

    def ask(self, do: str, timeout: float, **arguments: Any) -> dict[str, Any]:
        self.send(do, **arguments)
        return self.receive(timeout)

    def send(self, do: str, **arguments: Any) -> None:
        with contextlib.suppress(BrokenPipeError):  # Receiving finds out why.
            self._requests.write(json.dumps({"do": do, **arguments}).encode() + b"\n")
        self._signal(signal.SIGCONT)

    def receive(self, timeout: float) -> dict[str, Any]:
        deadline, received = time.monotonic() + timeout, b""
        while not received.endswith(b"\n"):
            if os.fstat(self._log.fileno()).st_size > _LOG_LIMIT_BYTES:
                self._log.truncate(0)
            wait = min(deadline - time.monotonic(), _POLL_SECONDS)
            if select.select([self._replies], [], [], max(wait, 0))[0]:
                if not (more := os.read(self._replies, 1 << 16)):
                    raise self._lost(self._cause_of_death())
                received += more
            elif self._process.poll() is not None:  # A child of its own may hold the pipe open.
                raise self._lost(self._cause_of_death())
            elif wait <= 0:
                raise self._lost(f"timed out after {timeout:g} s")
        try:
            reply = dict(json.loads(received))
            self._pid, self._holds_any = int(reply.pop("pid")), reply.pop("holds")
        except (ValueError, TypeError, KeyError) as error:
            raise self._lost("wrote over its own replies") from error
        return reply

    def pause(self) -> None:
        """Until the next request, so that threads it left running take nothing from another's turn."""
        self._signal(signal.SIGSTOP)

    def close(self) -> None:
        if self.is_closed:
            return
        if self._holds_any and self._process.poll() is None:
            # A teardown may remove a folder or end a server that the next setup would trip over.
            self._signal(signal.SIGINT)
            self._signal(signal.SIGCONT)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_TEARDOWN_SECONDS)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._requests.close()
        os.close(self._replies)
        self._log.close()
        self._folder.cleanup()

    def _signal(self, number: int) -> None:
        if self._pid and not self.is_closed:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._pid, number)

    def _cause_of_death(self) -> str:
        try:
            code = self._process.wait(_POLL_SECONDS * 10)
        except subprocess.TimeoutExpired:
            return "stopped answering"
        number = -code if code < 0 else code - _SIGNALLED
        return (
            f"crashed ({signal.strsignal(number)})"
            if 0 < number < signal.NSIG
            else f"exited with code {code}"
        )

    def _lost(self, cause: str) -> WorkerLostError:
        self._log.seek(max(self._log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES, 0))
        output = self._log.read(_LOG_TAIL_BYTES).decode(errors="replace").strip()
        self.close()
        return WorkerLostError(f"{cause}; its last output: {output}" if output else cause)


def ask_once(side: Side, do: str, timeout: float, **arguments: Any) -> dict[str, Any]:
    """Asks a process of its own. If that is lost, the reply says "failed"."""
    with contextlib.closing(Worker(side)) as worker:
        try:
            return worker.ask(do, timeout, **arguments)
        except WorkerLostError as error:
            return {"status": "failed", "reason": str(error)}


@functools.cache
def _lent() -> dict[str, str]:
    """The folder that holds each package which the worker borrows from this installation."""
    specs = {name: importlib.util.find_spec(name) for name in ("asv_runner", "pympler")}
    return {
        name: str(Path(spec.origin).parents[1]) if spec and spec.origin else ""
        for name, spec in specs.items()
    }
