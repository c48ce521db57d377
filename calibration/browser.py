"""A real dashboard process, for a browser to read."""

import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from playwright.sync_api import Page

from calibration.ports import free_port

_START_SECONDS = 300


@dataclass(frozen=True)
class Server:
    url: str
    pid: int
    start_seconds: float


def serving(db: Path | str, cwd: Path, port: int | None = None) -> AbstractContextManager[Server]:
    port = port or free_port()
    return serving_module(cwd, port, "kernelgate.cli", "dashboard", "--db", str(db), "--port", str(port))


@contextmanager
def serving_module(cwd: Path, port: int, *arguments: str) -> Iterator[Server]:
    command, started = [sys.executable, "-m", *arguments], time.monotonic()
    with subprocess.Popen(command, cwd=cwd, stdout=subprocess.DEVNULL) as child:
        try:
            while not _is_listening(port):
                if child.poll() is not None or time.monotonic() - started > _START_SECONDS:
                    raise RuntimeError("the dashboard did not start")
                time.sleep(0.1)
            yield Server(f"http://127.0.0.1:{port}", child.pid, time.monotonic() - started)
        finally:
            child.terminate()


def wait_until_drawn(page: Page) -> None:
    page.locator("h1").wait_for()
    page.locator("[data-testid=stApp][data-test-script-state=notRunning]").wait_for()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
