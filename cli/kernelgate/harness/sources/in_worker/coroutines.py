"""Awaits what a benchmark, setup or teardown returns. asv-runner would time the making of the coroutine."""

from __future__ import annotations

import functools
import inspect
from types import CoroutineType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from collections.abc import Callable


@functools.lru_cache(maxsize=None)  # noqa: UP033 - Python 3.8
def event_loop() -> AbstractEventLoop:
    """One for the process, so that tasks and connections last from a setup through all the calls."""
    import asyncio

    asyncio.set_event_loop(loop := asyncio.new_event_loop())
    return loop


def prepare_for(function: Callable[..., Any]) -> None:
    """A plain setup may make queues or futures for a coroutine, and must find its loop."""
    if inspect.iscoroutinefunction(inspect.unwrap(function)):
        event_loop()


def result_of(returned: Any) -> Any:
    return event_loop().run_until_complete(returned) if isinstance(returned, CoroutineType) else returned


def awaiting(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arguments: result_of(function(*arguments))
