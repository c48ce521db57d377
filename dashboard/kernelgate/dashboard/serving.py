"""Starts Streamlit in this process, with the projects read and searched."""

import gc
import importlib
import inspect
import ipaddress
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import streamlit as st
from streamlit.web import cli

from kernelgate.dashboard import data, searches, source
from kernelgate.dashboard.charts.figures import warm_up
from kernelgate.store.errors import NoDatabaseError

Bar = Callable[[int], AbstractContextManager[Callable[[str], None]]]

_ACCENT = "#2b8cc4"
_OBJECTS_A_COLLECTION = 50_000
_PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-Ip")


def prepare(shown: source.Source, progress: Bar) -> None:
    source.choose(shown)
    with suppress(NoDatabaseError):
        for name in data.projects():
            with data.opened(name) as project, progress(len(project.results.stored)) as step:

                def advance(runs: int, name: str = name) -> None:
                    for _ in range(runs):
                        step(f"searching {name}")

                searches.prepare(project.request, advance)


def serve(host: str, port: int) -> None:
    settings = {
        "server.address": host,
        "server.port": port,
        "server.headless": "true",
        "server.fileWatcherType": "none",
        "server.enableAgentApi": "false",
        "browser.serverAddress": host,
        "browser.gatherUsageStats": "false",
        "client.toolbarMode": "viewer",
        "client.showErrorLinks": "false",
        "logger.hideWelcomeMessage": "true",  # It would look up this machine's public address.
        "runner.magicEnabled": "false",
        "runner.postScriptGC": "false",
        "theme.light.primaryColor": _ACCENT,
        "theme.dark.primaryColor": _ACCENT,
    }
    flags = [f"--{name}={value}" for name, value in settings.items()]
    _ready_for_pages()
    cli.main(["run", str(Path(__file__).with_name("app.py")), *flags], prog_name="streamlit")


def _ready_for_pages() -> None:
    """Does what would otherwise delay the first page."""
    warm_up()
    importlib.import_module("PIL.Image")  # Streamlit's, for the page's icon.
    inspect.stack()  # Streamlit calls this for its first element, and the first call is slow.
    gc.freeze()  # A collection that walked all that is loaded would stall a page.
    gc.set_threshold(_OBJECTS_A_COLLECTION)


def serves_this_machine_alone() -> bool:
    """A proxy, or a name that some site points at this machine, also brings other hosts in."""
    headers = st.context.headers
    asked = urlsplit(f"//{headers.get('Host', 'localhost')}").hostname
    is_direct = not any(name in headers for name in _PROXY_HEADERS)
    return is_direct and _is_loopback(st.get_option("server.address")) and _is_loopback(asked)


def _is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False
