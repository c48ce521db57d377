"""The tuning file that a search writes, and may have to share with its user."""

import fcntl
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kernelgate.cli.errors import CommandError
from kernelgate.harness.builds.cache import cache_folder
from kernelgate.harness.drafts import write_whole
from kernelgate.planning import Operation, tuning


class OutputFile:
    """The file of `tune --output`."""

    def __init__(self, path: Path, device: str, operations: Iterable[Operation[Any, Any, Any]]) -> None:
        self._path, self.is_written = path, False
        has_content = path.is_file() and path.stat().st_size
        self.old_rules = self.rules = _rules_of(path, device, operations) if has_content else ()
        self._content = self._read() if has_content else b""

    def write(self, found: tuning.Tuning) -> None:
        try:
            if self._read() not in (self._content, b""):
                raise CommandError(
                    f"{self._path} was edited during the search, and is left as it is: "
                    "run the same command again, which goes on from the stored trials"
                )
            write_whole(self._path.resolve(), text := found.text())
        except OSError as error:
            raise CommandError(
                f"cannot write {self._path} ({error.strerror}): run again with another file"
            ) from error
        self._content, self.rules, self.is_written = text.encode(), found.rules, True

    def _read(self) -> bytes:
        return self._path.read_bytes() if self._path.is_file() else b""


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Of two searches, the later to write would drop the other's rules."""
    with (cache_folder(path.resolve()) / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CommandError(f"another search is writing {path}: run this one after it") from None
        yield


def _rules_of(
    path: Path, device: str, operations: Iterable[Operation[Any, Any, Any]]
) -> Sequence[tuning.Rule]:
    try:
        found = tuning.read_tuning(path)
        if found.device != device:
            raise CommandError(f"{path} was tuned on {found.device}: give this device a file of its own")
        for operation in operations:
            operation.check_rules(found)
    except tuning.TuningError as error:
        raise CommandError(f"{error}; mend that file, or give --output another") from error
    return found.rules
