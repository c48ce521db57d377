"""How a command ends early: by an interruption, or by a wrong call, which main prints before it exits 2."""

from collections.abc import Iterator
from contextlib import contextmanager

import typer

EXIT_INTERRUPTED = 130


class CommandError(typer.TyperException):
    """The message names the cause and the remedy."""


@contextmanager
def reporting(*kinds: type[Exception]) -> Iterator[None]:
    """Treats these exceptions, whose messages are written for users, as wrong calls."""
    try:
        yield
    except kinds as error:
        raise CommandError(str(error)) from error
