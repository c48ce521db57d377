"""Runs a shell command in a side's folder, under a worker that leaves no process of it behind."""

import re
from pathlib import Path
from typing import NamedTuple

from kernelgate.harness.measure.worker import START_SECONDS, Worker, ending_of, with_output
from kernelgate.harness.sources.base import Side

_TAIL_BYTES = 1 << 16
_COLOURS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


class LaunchError(Exception):
    """A command failed, hung or flooded its output."""

    def __init__(self, cause: str, output: str = "") -> None:
        super().__init__(with_output(cause, output))
        self.cause, self.output = cause, output


class Ended(NamedTuple):
    """A command that has exited with 0."""

    seconds: float
    peak_bytes: int
    """Of its largest process."""
    output: str
    """Both streams, without colours."""


class Launcher:
    """One worker, which starts at the first launch."""

    def __init__(self, layout: int = 0) -> None:
        self._layout = layout
        self._worker: Worker | None = None

    def launch(self, script: str, side: Side, timeout: float, kept_bytes: int = _TAIL_BYTES) -> Ended:
        """Keeps that much of the end of the output."""
        if self._worker is None or self._worker.is_closed:
            self._worker = Worker(Side(Path()), self._layout, "sources.processes.worker", {})
        reply = self._worker.ask(
            "launch",
            timeout + START_SECONDS,
            script=script,
            folder=str(side.root),
            variables=dict(side.environment),
            limit=timeout,
            kept_bytes=kept_bytes,
        )
        if reply["status"] != "ok":
            raise LaunchError(reply["reason"])
        output = _COLOURS.sub("", reply["output"])
        if "cause" in reply or reply["code"]:
            raise LaunchError(reply.get("cause") or ending_of(reply["code"]), output)
        return Ended(reply["seconds"], reply["peak_bytes"], output)

    def close(self) -> None:
        if self._worker:
            self._worker.close()
