"""pytest's side of a worker process. Only this folder imports pytest.

It runs on the project's own interpreter, which may be as old as Python 3.8. A session stays open while its
module's tests are measured, and a test stays within its call of the fixture while its turns are served.
"""

from __future__ import annotations

import gc
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...in_worker.imports import ImportWatch, imported_files

try:
    from .session import Session
except (ImportError, AttributeError):  # There is no pytest, or it is too old.
    Session = None  # type: ignore[assignment, misc]

if TYPE_CHECKING:
    from collections.abc import Callable

    from ...in_worker.observing import Observed
    from .loops import TestLoop

    Message = dict[str, Any]


class Requests:
    """Runs one test at a time, up to its call of the fixture, and then makes that call's turns."""

    reply_and_serve: Callable[[Message], None]

    def __init__(self, root: str) -> None:
        self._root, self._home = Path(root).resolve(), Path.cwd()
        self._session: Any = None
        self._loop: TestLoop | None = None
        self._observed: Observed | None = None
        self._error: BaseException | None = None

    @property
    def holds_any(self) -> bool:
        return self._loop is not None

    def tear_down(self) -> None:
        """pytest has done that, on its way out."""

    def discover(self, paths: list[str], packages: list[str]) -> Message:
        if Session is None:
            return {"lacks_pytest": True}
        imports = ImportWatch(packages)

        def describe() -> None:
            found = imports.reply()
            for name in self._session.module_names():  # Several folders may each have a conftest.py.
                found["locations"].pop(name, None)
            self.reply_and_serve({**found, **self._session.describe(), "imported": imported_files()})

        return self._open_session(paths, describe)

    def import_module_of(self, name: str) -> Message:
        def serve() -> None:
            gc.collect()  # Or the session's objects would soon bring on a full collection in every fork.
            self.reply_and_serve({})

        return self._open_session([name.partition("::")[0]], serve)

    def enter(self, name: str) -> Message:
        os.chdir(self._root)
        return {}

    def load(self, slot: int, name: str, is_observed: bool) -> Message:
        """Its result answers the request that ends the test: `unload`, or one in which a call raised."""
        if is_observed:
            from ...in_worker.observing import Observed  # A process that measures has no use for its imports.

            self._observed = Observed()
            self._observed.since_setup.__enter__()
        self._error, measured, known = None, [], set(sys.modules)

        def measure(loop: TestLoop) -> None:
            measured.append(loop)
            self._serve_turns(loop)

        reply: Message = self._session.run(name, measure)
        if reply:
            return reply
        if self._error:
            return {"status": "skipped", "reason": f"the test expects its call to raise {self._error!r}"}
        if not measured:
            return {"status": "skipped", "reason": "the test does not call `benchmark`"}
        return {"imported": imported_files(known)}

    def run(self, slot: int, counts: list[int], core: int | None, limit: float | None) -> Message | None:
        loop: Any = self._loop
        return self._within_test(lambda: loop.run(counts, core, limit))

    def observe(self, slot: int, subject: str, arguments: Message) -> Message | None:
        return self._within_test(lambda: {"observation": getattr(self._observed, subject)(**arguments)})

    def unload(self, slot: int) -> Message | None:
        return None if self._loop else {}

    def _open_session(self, paths: list[str], on_collected: Callable[[], None]) -> Message:
        """It returns only if pytest ends before it has collected."""
        os.chdir(self._root)
        self._session = Session(self._root, self._home, on_collected)
        return {"status": "failed", "reason": self._session.open(paths)}

    def _serve_turns(self, loop: TestLoop) -> None:
        if self._observed:
            self._observed.since_setup.__exit__()
            self._observed.loop = loop
        self._loop = loop
        self.reply_and_serve({"demands": loop.demands})
        self._loop = None
        if self._error:
            raise self._error

    def _within_test(self, request: Callable[[], Message]) -> Message | None:
        """What a call raises goes on through the test, which may skip or expect it."""
        try:
            return request()
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            self._error = error
            return None
