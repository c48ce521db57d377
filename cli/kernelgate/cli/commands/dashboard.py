"""`kernelgate dashboard`."""

import importlib.util
import socket
from pathlib import Path
from typing import Annotated

import typer

from kernelgate.cli import options
from kernelgate.cli.errors import CommandError, reporting
from kernelgate.cli.terminal import say, search_progress


def dashboard(
    port: Annotated[
        int, typer.Option("--port", min=1, max=65535, metavar="PORT", help="The port to listen on.")
    ] = 8501,
    host: Annotated[
        str,
        typer.Option(
            metavar="ADDRESS",
            help="The address to listen on. There is no login, so anyone who reaches it can read.",
        ),
    ] = "127.0.0.1",
    plugins: options.Plugins = None,
    project: options.ProjectFilter = None,
    db: options.Db = options.DEFAULT_DB,
) -> None:
    """Show the stored results in a browser, until Ctrl-C."""
    from kernelgate.harness.errors import HarnessError
    from kernelgate.harness.exclusions import exclusions_near
    from kernelgate.harness.settings import settings_near
    from kernelgate.planning import SPLIT_M
    from kernelgate.planning.plugins import PluginError, load_plugins
    from kernelgate.store.database import Database
    from kernelgate.store.errors import NoDatabaseError, StoreError
    from kernelgate.store.location import Location

    if importlib.util.find_spec("streamlit") is None:
        raise CommandError("the dashboard needs Streamlit: pip install streamlit plotly")
    with reporting(PluginError):
        load_plugins(plugins or (), [SPLIT_M])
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

    from kernelgate.dashboard import navigation, serving  # noqa: F401 - The pages load before a reader waits.
    from kernelgate.dashboard.source import Source

    with reporting(StoreError, HarnessError):
        source = Source(db, project, settings_near(Path.cwd()).scope, exclusions_near(Path.cwd()))
        serving.prepare(source, search_progress)
    say(f"Serving {shown} at http://{f'[{host}]' if ':' in host else host}:{port} until Ctrl-C.")
    serving.serve(host, port)
