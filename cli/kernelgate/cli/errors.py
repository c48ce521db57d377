"""How a command ends early: by an interruption, or by a wrong call, which main prints before it exits 2."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

import typer

EXIT_INTERRUPTED = 130


class CommandError(typer.TyperException):
    """The message names the cause and the remedy."""


def interrupt_on_signals() -> None:
    """A cancelled job and a closed terminal clean up as a Ctrl-C does."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)


@contextmanager
def reporting(*kinds: type[Exception]) -> Iterator[None]:
    """Treats these exceptions, whose messages are written for users, as wrong calls."""
    try:
        yield
    except kinds as error:
        raise CommandError(str(error)) from error
