"""`kernelgate dashboard`."""

import importlib.util
import os
import socket
import sys
from typing import Annotated

import typer

from kernelgate.cli import options
from kernelgate.cli.errors import CommandError, reporting
from kernelgate.cli.terminal import say


def dashboard(
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8501,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Anyone who reaches it can read.")
    ] = "127.0.0.1",
    project: options.ProjectFilter = None,
    db: options.Db = options.DEFAULT_DB,
) -> None:
    """Serve the dashboard until Ctrl-C."""
    from kernelgate.store.database import Database
    from kernelgate.store.errors import NoDatabaseError, StoreError
    from kernelgate.store.location import Location

    script = importlib.util.find_spec("kernelgate.dashboard.app")
    if importlib.util.find_spec("streamlit") is None or script is None or script.origin is None:
        raise CommandError("the dashboard needs Streamlit: pip install streamlit plotly")
    with reporting(StoreError):
        shown = Location.parse(db).shown
        try:
            Database(db).close()
        except NoDatabaseError:
            say(f"There are no results in {shown} yet. They will appear once `kernelgate run` stores some.")
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except (OSError, ValueError, TypeError) as error:
        raise CommandError(
            f"cannot listen on {host}:{port} ({error}): choose another --port or --host"
        ) from error

    settings = {
        "server.address": host,
        "server.port": port,
        "server.headless": "true",
        "server.fileWatcherType": "none",
        "browser.serverAddress": host,
        "browser.gatherUsageStats": "false",
        "client.toolbarMode": "viewer",
        "logger.hideWelcomeMessage": "true",  # It would look up this machine's public address.
    }
    say(f"Serving {shown} at http://{f'[{host}]' if ':' in host else host}:{port} until Ctrl-C.")
    flags = [f"--{name}={value}" for name, value in settings.items()]
    environment = {**os.environ, "KERNELGATE_DB": db, "KERNELGATE_PROJECT": project or ""}
    os.execve(
        sys.executable, [sys.executable, "-P", "-m", "streamlit", "run", script.origin, *flags], environment
    )
