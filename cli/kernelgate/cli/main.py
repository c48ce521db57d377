"""The command table, and the one place where a wrong call becomes a line and exit code 2."""

import itertools
import os
import re
import signal
import sys
import traceback
from typing import NoReturn

import typer

from kernelgate.analysis.phrases import one_line
from kernelgate.cli.commands import (
    bisect,
    cases,
    changes,
    claims,
    compare,
    dashboard,
    devices,
    export,
    gate,
    merge,
    nightly,
    peers,
    run,
    variants,
)
from kernelgate.cli.errors import CommandError
from kernelgate.store.location import hide_passwords

_SERVER_URL = re.compile(r"(--(?!db=)[\w-]+=)?\s*postgres\S*://\S*(@|password=)", re.IGNORECASE)

app = typer.Typer(
    help="Says which variant of a kernel wins, and whether a change slows an asv project down.",
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("devices")(devices.devices)
app.command("run")(run.run)
app.command("variants")(variants.variants)
app.command("gate")(gate.gate)
app.command("compare")(compare.compare)
app.command("nightly")(nightly.nightly)
app.command("changes")(changes.changes)
app.command("bisect")(bisect.bisect)
app.command("cases")(cases.cases)
app.command("peers")(peers.peers)
app.command("claims")(claims.claims)
app.command("export")(export.export)
app.command("import")(merge.merge)
app.command("dashboard")(dashboard.dashboard)


def main() -> None:
    # A reader that stops early, such as `head`, ends the command as it would end `cat`.
    if sys.argv[1:2] == ["export"]:
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        _refuse_stray_urls(sys.argv[1:])
        code = app(args=sys.argv[1:] or ["--help"], prog_name="kernelgate", standalone_mode=False)
        sys.stdout.flush()
    except CommandError as error:
        _refuse(str(error))
    except typer.TyperException as error:
        _refuse(f"{hide_passwords(error.format_message()).rstrip('.')} (see --help)")
    except OSError as error:
        # Output that could not be written would fail once more as Python exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        _refuse(f"{error}: mend that and run again")
    except Exception:
        # Python's own exit code, 1, would read as a regression.
        traceback.print_exc()
        _refuse("this is a fault in kernelgate: please report it, with the lines above")
    sys.exit(code)


def _refuse_stray_urls(arguments: list[str]) -> None:
    """Taken for an event, a revision or a file, one would be quoted with its password."""
    for before, argument in itertools.pairwise(arguments):
        is_source = arguments[0] == "import" and (not before.startswith("--") or "=" in before)
        if _SERVER_URL.match(argument) and before != "--db" and (not is_source or argument.startswith("--")):
            raise CommandError("a database's URL stands where none belongs: put --db before it")


def _refuse(message: str) -> NoReturn:
    print(f"kernelgate: {one_line(message)}", file=sys.stderr)
    sys.exit(2)
