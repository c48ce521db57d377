"""Keeps what each `setup_cache` made, and makes it again when something else has written over it.

asv runs one commit's `setup_cache` and benchmarks before the next commit's. Here both are alive at once.
"""

import contextlib
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from kernelgate.harness.measure.worker import START_SECONDS, Reply, Worker
from kernelgate.harness.sources.asv import files
from kernelgate.harness.sources.base import Case, DropoutError, Instance, Side

_CHANGED_BY_CALLS = "its calls changed what setup_cache made"


class CacheKey(NamedTuple):
    """Equal for the benchmarks that share what a `setup_cache` made."""

    definition: str
    first_of_class: str | None
    timeout: float
    is_kept: bool
    """Whether what their calls leave in the folder stays for later processes."""


class _Key(NamedTuple):
    """Names one run of a `setup_cache`."""

    side: Side
    cache: CacheKey
    earlier: tuple[str, ...]
    """The benchmarks that ran once in its folder."""


@dataclass
class _Cache:
    """One run of a `setup_cache`, on one side."""

    reply: Reply
    folder: Path
    resources: contextlib.ExitStack
    stamps: dict[Path, files.Stamp]
    outside: files.Contents
    """The files that it wrote outside its folder."""
    is_serving: bool = False
    """Whether it left a process with a socket, whose address another `setup_cache` may want."""
    loss: str | None = None
    """Why it is no longer whole."""
    copy: Path | None = None
    """Of its folder, made once calls are known to change that."""

    def undo_calls(self) -> None:
        """Removes what calls added to its folder. What they changed comes from the copy, or is lost."""
        now = files.stamps_under(self.folder)
        is_whole = now == self.stamps if self.is_serving else self.stamps.items() <= now.items()
        if self.outside.first_change() or not (is_whole or self.copy):
            self.loss = self.loss or _CHANGED_BY_CALLS
        elif is_whole:
            files.remove(now.keys() - self.stamps.keys())
        elif self.copy:
            files.remove(now)
            shutil.copytree(self.copy, self.folder, symlinks=True, dirs_exist_ok=True)
            self.stamps = files.stamps_under(self.folder)

    def make_copy(self) -> None:
        copy = self.resources.enter_context(tempfile.TemporaryDirectory(prefix="kernelgate-"))
        with contextlib.suppress(OSError):  # With a full disk or a named pipe, setup_cache runs each time.
            self.copy = Path(shutil.copytree(self.folder, copy, symlinks=True, dirs_exist_ok=True))


class SetupCaches:
    """The caches of one source."""

    def __init__(self, start: Callable[[Side], Worker]) -> None:
        self._start = start
        self._made: dict[_Key, _Cache] = {}
        self._following: set[str] = set()

    def follow_earlier(self, case: Case) -> bool:
        """Gives the benchmark a folder in which the earlier ones have run. False if nothing changes."""
        if not case.address.earlier or case.benchmark in self._following:
            return False
        self._following.add(case.benchmark)
        return True

    def prepare(self, instance: Instance) -> None:
        if instance.case.address.cache and self._key(instance) not in self._made:
            self._make(instance)
        if (cache := self._made.get(self._key(instance))) and cache.reply["status"] != "ok":
            raise DropoutError(instance, cache.reply["status"], f"setup_cache: {cache.reply['reason']}")

    def folders(self, instances: Sequence[Instance]) -> dict[Instance, str]:
        """Where the instances run. Raises DropoutError if their caches cannot all be whole at once."""
        cached = [each for each in instances if each.case.address.cache]
        for key in dict.fromkeys(map(self._key, cached)):
            if not key.cache.is_kept:
                self._made[key].undo_calls()
        for instance in cached:
            if loss := self._made[self._key(instance)].loss:
                self._made.pop(self._key(instance)).resources.close()
                self._make(instance, keeps_copy=loss == _CHANGED_BY_CALLS)
                self.prepare(instance)
        for instance in cached:
            if loss := self._made[self._key(instance)].loss:
                raise DropoutError(instance, "failed", loss)
        return {each: str(self._made[self._key(each)].folder) for each in cached}

    def close(self) -> None:
        while self._made:
            self._made.popitem()[1].resources.close()

    def _key(self, instance: Instance) -> _Key:
        address = instance.case.address
        return _Key(
            instance.side, address.cache, address.earlier if address.benchmark in self._following else ()
        )

    def _make(self, instance: Instance, *, keeps_copy: bool = False) -> None:
        """As in asv, it runs in the folder that its benchmarks then run in."""
        for other in (each for each in self._made.values() if each.is_serving):
            other.resources.close()
            other.loss = "each side's setup_cache starts a server"
        address, in_suite = instance.case.address, files.stamps_under(instance.side.root)
        with contextlib.ExitStack() as resources:
            temporary = tempfile.TemporaryDirectory(prefix="kernelgate-", ignore_cleanup_errors=True)
            folder = Path(resources.enter_context(temporary)).resolve()
            worker = resources.enter_context(contextlib.closing(self._start(instance.side)))
            worker.ask("start", START_SECONDS)
            earlier = self._key(instance).earlier
            timeout = address.cache.timeout * (1 + len(earlier))
            reply = worker.ask(
                "make_cache", timeout, name=address.benchmark, folder=str(folder), earlier=earlier
            )
            is_serving = worker.has_children_with_sockets()
            if not worker.has_children():  # Otherwise the benchmarks may need them.
                worker.close()
            in_suite_now = files.stamps_under(instance.side.root).items()
            changed = {path for path, _ in in_suite_now - in_suite.items()}
            written, appended = ({*map(Path, reply.get(key, ()))} for key in ("written", "appended"))
            outside = files.Contents(
                path for path in (written | changed) - appended if not path.is_relative_to(folder)
            )
            cache = _Cache(
                reply, folder, resources.pop_all(), files.stamps_under(folder), outside, is_serving
            )
        if keeps_copy and worker.is_closed:  # A child that is left may hold the files open.
            cache.make_copy()
        for other in self._made.values():
            other.outside.ignore(appended)
            if not other.loss and (path := other.outside.first_change()):
                other.loss = f"each side's setup_cache writes its own {path}"
        self._made[self._key(instance)] = cache
