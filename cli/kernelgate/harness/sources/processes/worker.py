"""A worker that launches shell commands, and reads each one's time and peak memory."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from typing import TYPE_CHECKING, Any

from ...measure.descendants import Descendants, adopt_orphans

if TYPE_CHECKING:
    Message = dict[str, Any]

# A process inherits its peak memory through exec, and this one's would hide that of a small program. So a
# shell forks the one that runs the command, and leaves it to be adopted. That one waits for a line, which
# also keeps the shell's own start out of the time.
_SHELL = 'exec 3<&0; (read -r _ <&3; exec 3<&-; eval "set --; $1") >&2 & echo $!'
_OUTPUT_LIMIT_BYTES = 64 << 20
_POLL_SECONDS = 0.05
_BYTES_A_KIB = 1024


class _CutShortError(Exception):
    """The command has run too long, or printed too much."""


class Requests:
    """Runs one command at a time. Whatever that leaves running is killed."""

    holds_any = False

    def __init__(self) -> None:
        adopt_orphans()

    def tear_down(self) -> None:
        """The supervisor kills the command."""

    def launch(
        self, script: str, folder: str, variables: dict[str, str | None], limit: float, kept_bytes: int
    ) -> Message:
        """The reply has the last `kept_bytes` of the output, and a `cause` if the command was killed."""
        environment = {
            name: value for name, value in {**os.environ, **variables}.items() if value is not None
        }
        with tempfile.TemporaryFile("a+b") as output:
            shell: Any = subprocess.Popen(
                ["/bin/sh", "-c", _SHELL, "sh", script],
                cwd=folder,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=output,
                start_new_session=True,  # A script may signal its whole process group.
                bufsize=0,
            )
            with shell.stdin, shell.stdout:
                pid = int(shell.stdout.readline())
                shell.wait()
                try:
                    reply = _timed(pid, shell.stdin.fileno(), output.fileno(), limit)
                except _CutShortError as error:
                    reply = {"cause": str(error)}
                finally:
                    _kill_children()
            output.seek(max(output.seek(0, os.SEEK_END) - kept_bytes, 0))
            return {**reply, "output": output.read().decode(errors="replace")}


def _timed(pid: int, start: int, output: int, limit: float) -> Message:
    def check(*signalled: object) -> None:
        if os.fstat(output).st_size > _OUTPUT_LIMIT_BYTES:
            raise _CutShortError(f"printed more than {_OUTPUT_LIMIT_BYTES >> 20} MiB: send that to /dev/null")
        if time.perf_counter() - started > limit:
            raise _CutShortError(f"timed out after {limit:g} s")

    signal.signal(signal.SIGALRM, check)
    started = time.perf_counter()
    signal.setitimer(signal.ITIMER_REAL, _POLL_SECONDS, _POLL_SECONDS)
    try:
        os.write(start, b"\n")
        _, status, usage = os.wait4(pid, 0)
        seconds = time.perf_counter() - started
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    check()
    return {
        "seconds": seconds,
        "peak_bytes": usage.ru_maxrss * _BYTES_A_KIB,
        "code": os.waitstatus_to_exitcode(status),
    }


def _kill_children() -> None:
    with contextlib.suppress(ChildProcessError):
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                Descendants(os.getpid(), set()).kill()
                os.wait()
