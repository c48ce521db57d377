"""The calls that one thread has captured, within a limit."""

from typing import Any

CALLS_KEPT = 1024
_ADMITTED_WHEN_FULL = 16


class KnownCalls(dict[Any, Any]):
    """Captured calls by their keys, oldest first."""

    _refused = 0

    def make_room(self) -> bool:
        """Whether a new call should be captured.

        Capturing takes as long as a few calls, and is wasted on a stream of ever new offsets or sizes. So
        once this is full, only one new call in _ADMITTED_WHEN_FULL takes the place of the oldest.
        """
        if len(self) < CALLS_KEPT:
            return True
        self._refused = (self._refused + 1) % _ADMITTED_WHEN_FULL
        if not self._refused:
            del self[next(iter(self))]
        return not self._refused
