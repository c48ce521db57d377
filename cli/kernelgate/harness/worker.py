"""Starts a worker process, talks to it, and outlives whatever it does."""

import contextlib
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
_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class Side:
    """Where benchmarks run. Contenders with the same side share a process."""

    root: Path
    environment: tuple[tuple[str, str], ...] = ()
    python: str = sys.executable


class WorkerLostError(Exception):
    """The worker crashed or hung, and is gone."""


class Worker:
    def __init__(self, side: Side, padding: int = 0) -> None:
        """`padding` lengthens the environment, which moves the process's stack."""
        their_requests, requests = os.pipe()
        self._replies, their_replies = os.pipe()
        self._requests = os.fdopen(requests, "wb", buffering=0)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - closed by close()
        self._process = subprocess.Popen(
            [side.python, str(_SCRIPT), str(side.root), str(their_requests), str(their_replies)],
            env={**os.environ, **dict(side.environment), "KERNELGATE_PADDING": "x" * padding},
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
        deadline = time.monotonic() + timeout
        with contextlib.suppress(BrokenPipeError):  # The read below finds out why.
            self._requests.write(json.dumps({"do": do, **arguments}).encode() + b"\n")
        reply = b""
        while not reply.endswith(b"\n"):
            wait = min(deadline - time.monotonic(), _POLL_SECONDS)
            if select.select([self._replies], [], [], max(wait, 0))[0]:
                if not (received := os.read(self._replies, 1 << 16)):
                    raise self._lost(self._cause_of_death())
                reply += received
            elif self._process.poll() is not None:  # A child of its own may hold the pipe open.
                raise self._lost(self._cause_of_death())
            elif wait <= 0:
                raise self._lost(f"timed out after {timeout:g} s")
        return dict(json.loads(reply))

    def close(self) -> None:
        if self.is_closed:
            return
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._requests.close()
        os.close(self._replies)
        self._log.close()

    def _cause_of_death(self) -> str:
        try:
            code = self._process.wait(_POLL_SECONDS * 10)
        except subprocess.TimeoutExpired:
            return "stopped answering"
        return f"crashed ({signal.strsignal(-code)})" if code < 0 else f"exited with code {code}"

    def _lost(self, cause: str) -> WorkerLostError:
        self._log.seek(max(self._log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES, 0))
        output = self._log.read().decode(errors="replace").strip()
        self.close()
        return WorkerLostError(f"{cause}; its last output: {output}" if output else cause)
