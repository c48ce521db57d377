"""The entry point, and the one place where a wrong call becomes a line and exit code 2."""

import itertools
import os
import re
import signal
import sys
import traceback
from typing import NoReturn

import typer

from kernelgate.cli.errors import EXIT_INTERRUPTED, CommandError
from kernelgate.cli.table import make_app
from kernelgate.store.location import hide_passwords
from kernelgate.wording import one_line

_SERVER_URL = re.compile(r"(--(?!db=)[\w-]+=)?\s*postgres\S*://\S*(@|password=)", re.IGNORECASE)

app = make_app()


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
        if isinstance(error.__context__, KeyboardInterrupt):  # shutil.rmtree then closes a folder twice.
            sys.exit(EXIT_INTERRUPTED)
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
