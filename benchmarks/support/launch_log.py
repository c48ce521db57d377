"""Notes what a call asks of the device, so that two variants that ask the same can be timed once."""

import contextlib
import hashlib
from collections.abc import Iterator, Sequence
from typing import Any

from kernelgate.runtime.launcher import launcher_for

from .backends import Backend, OpenCl


class LaunchLog:
    """Each launch of a call, with all its arguments but the buffers."""

    def __init__(self) -> None:
        self.launches: list[object] = []
        self.uploads = False

    def digest(self) -> str | None:
        """None after an upload, which one variant may repeat in every call and another not."""
        if self.uploads or not self.launches:
            return None
        return hashlib.sha256(repr(self.launches).encode()).hexdigest()


@contextlib.contextmanager
def logged(backend: Backend) -> Iterator[LaunchLog]:
    log = LaunchLog()
    if not isinstance(backend, OpenCl):
        yield log
        return
    launcher: Any = launcher_for(backend.queue)
    launch, upload = launcher.launch, launcher.upload

    def launching(planned: Any, arguments: Sequence[Any], *more: Any, **named: Any) -> Any:
        binding = more[2] if len(more) > 2 else None
        given = binding.arguments(arguments) if binding else arguments
        log.launches.append((planned, [each if isinstance(each, int | bytes) else None for each in given]))
        return launch(planned, arguments, *more, **named)

    def uploading(*arguments: Any) -> Any:
        log.uploads = True
        return upload(*arguments)

    launcher.launch, launcher.upload = launching, uploading
    try:
        yield log
    finally:
        del launcher.launch, launcher.upload
