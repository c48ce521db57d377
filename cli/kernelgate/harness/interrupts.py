"""Keeps a Ctrl-C out of steps that must not be left half done."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def interrupts_deferred() -> Iterator[None]:
    """A signal that would raise KeyboardInterrupt within it raises that at its end."""
    if threading.current_thread() is not threading.main_thread():  # No signal interrupts another thread.
        yield
        return
    numbers = [
        each
        for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if signal.getsignal(each) is signal.default_int_handler
    ]
    received = []
    for each in numbers:
        signal.signal(each, lambda number, frame: received.append(number))
    try:
        yield
    finally:
        for each in numbers:
            signal.signal(each, signal.default_int_handler)
    if received:
        raise KeyboardInterrupt


@contextmanager
def on_interrupt(save: Callable[[], None]) -> Iterator[None]:
    """After a Ctrl-C within it, `save` runs to its end, even through another Ctrl-C."""
    try:
        yield
    except KeyboardInterrupt:
        with interrupts_deferred():
            save()
        raise
