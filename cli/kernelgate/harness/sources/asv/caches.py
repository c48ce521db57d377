"""Keeps what each `setup_cache` made, and makes it again when something else has written over it.

asv runs one commit's `setup_cache` and benchmarks before the next commit's. Here both are alive at once.
"""

import contextlib
import hashlib
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from kernelgate.harness.measure.worker import START_SECONDS, Reply, Worker
from kernelgate.harness.sources.base import DropoutError, Instance, Side

Stamps = dict[Path, tuple[int, int]]
"""The size and the time of the last change of each file."""


class CacheKey(NamedTuple):
    """Equal for the benchmarks that share what a `setup_cache` made."""

    definition: str
    first_of_class: str | None
    timeout: float


@dataclass
class _Cache:
    """One run of a `setup_cache`, on one side."""

    reply: Reply
    folder: Path
    resources: contextlib.ExitStack
    stamps: Stamps
    outside: dict[Path, bytes | None] = field(default_factory=dict)
    """The digests of the files that it wrote outside its folder."""
    is_serving: bool = False
    """Whether it left a process with a socket, whose address another `setup_cache` may want."""
    loss: str | None = None
    """Why it is no longer whole."""


class SetupCaches:
    """The caches of one source."""

    def __init__(self, start: Callable[[Side], Worker]) -> None:
        self._start = start
        self._made: dict[tuple[Side, CacheKey], _Cache] = {}

    def prepare(self, instance: Instance) -> None:
        if instance.case.address.cache and _key(instance) not in self._made:
            self._make(instance)
        if (cache := self._made.get(_key(instance))) and cache.reply["status"] != "ok":
            raise DropoutError(instance, cache.reply["status"], f"setup_cache: {cache.reply['reason']}")

    def folders(self, instances: Sequence[Instance]) -> dict[Instance, str]:
        """Where the instances run. Raises DropoutError if their caches cannot all be whole at once."""
        cached = [each for each in instances if each.case.address.cache]
        for instance in cached:
            if self._made[_key(instance)].loss:
                self._forget(instance)
                self.prepare(instance)
        for instance in cached:
            if loss := self._made[_key(instance)].loss:
                raise DropoutError(instance, "failed", loss)
        return {each: str(self._made[_key(each)].folder) for each in cached}

    def undo_calls(self, instance: Instance) -> None:
        if not (cache := self._made.get(_key(instance))) or (now := _stamps(cache.folder)) == cache.stamps:
            return
        if cache.is_serving or not cache.stamps.items() <= now.items():
            cache.loss = "its calls changed what setup_cache made"
            return
        for path in now.keys() - cache.stamps.keys():
            path.unlink(missing_ok=True)

    def close(self) -> None:
        while self._made:
            self._made.popitem()[1].resources.close()

    def _forget(self, instance: Instance) -> None:
        self._made.pop(_key(instance)).resources.close()

    def _make(self, instance: Instance) -> None:
        """As in asv, it runs in the folder that its benchmarks then run in."""
        for other in (each for each in self._made.values() if each.is_serving):
            other.resources.close()
            other.loss = "each side's setup_cache starts a server"
        address, in_suite = instance.case.address, _stamps(instance.side.root)
        with contextlib.ExitStack() as resources:
            temporary = tempfile.TemporaryDirectory(prefix="kernelgate-", ignore_cleanup_errors=True)
            folder = Path(resources.enter_context(temporary)).resolve()
            worker = resources.enter_context(contextlib.closing(self._start(instance.side)))
            worker.ask("start", START_SECONDS)
            reply = worker.ask(
                "make_cache", address.cache.timeout, name=address.benchmark, folder=str(folder)
            )
            is_serving = worker.has_children_with_sockets()
            if not worker.has_children():  # Otherwise the benchmarks may need them.
                worker.close()
            changed = (path for path, _ in _stamps(instance.side.root).items() - in_suite.items())
            written = {*map(Path, reply.get("written", ())), *changed} - set(
                map(Path, reply.get("appended", ()))
            )
            outside = _digests(path for path in written if _is_shared(path, folder))
            cache = _Cache(reply, folder, resources.pop_all(), _stamps(folder), outside, is_serving)
        for other in self._made.values():
            for path in (
                each for each in other.outside.keys() & outside if other.outside[each] != outside[each]
            ):
                other.loss = f"each side's setup_cache writes its own {path}"
        self._made[_key(instance)] = cache


def _key(instance: Instance) -> tuple[Side, CacheKey]:
    return instance.side, instance.case.address.cache


def _is_shared(path: Path, own_folder: Path) -> bool:
    return not path.is_relative_to(own_folder) and path.suffix != ".pyc" and path.is_file()


def _stamps(folder: Path) -> Stamps:
    found = {}
    for path in folder.resolve().rglob("*"):
        with contextlib.suppress(OSError):
            if path.is_file():
                found[path] = path.stat().st_size, path.stat().st_mtime_ns
    return found


def _digests(paths: Iterable[Path]) -> dict[Path, bytes | None]:
    found: dict[Path, bytes | None] = dict.fromkeys(paths)
    for path in found:
        with contextlib.suppress(OSError), path.open("rb") as file:
            found[path] = hashlib.file_digest(file, "sha1").digest()
    return found
