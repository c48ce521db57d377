"""Loads asv's benchmarks in their workers, each in the folder of its `setup_cache`."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from kernelgate.harness.measure.worker import Worker
from kernelgate.harness.sources.asv.caches import CacheKey, SetupCaches
from kernelgate.harness.sources.base import Instance, Loaded, Side
from kernelgate.harness.sources.loading import WorkerLoader


class Address(NamedTuple):
    """How to find and set up one asv case."""

    benchmark: str
    timeout: float
    cache: CacheKey | None
    params: tuple[str, ...] = ()
    """As asv prints them: the repr of each value."""
    places: tuple[tuple[int, int] | None, ...] = ()
    """For each parameter whose repr may differ between processes: its index and the count of values."""
    earlier: tuple[str, ...] = ()
    """The benchmarks that asv runs before it in the same cache's folder."""
    has_default_count: bool = False


class AsvLoader(WorkerLoader):
    """One round's workers for an asv suite."""

    def __init__(
        self,
        start: Callable[[Side], Worker],
        launch_method: str,
        caches: SetupCaches,
        counted: Container[tuple[str, ...]],
        *,
        is_observing: bool,
    ) -> None:
        """`counted` holds the problems whose cases are to make only the calls of asv's default `repeat`."""
        super().__init__(start, launch_method, is_observing=is_observing)
        self._caches, self._counted = caches, counted
        self._folders: Mapping[Instance, str] = {}

    @contextmanager
    def load(self, instances: Sequence[Instance]) -> Iterator[Mapping[Instance, Loaded]]:
        self._folders = self._caches.folders(instances)
        with super().load(instances) as loaded:
            yield loaded

    def _entrance(self, instance: Instance) -> dict[str, Any]:
        return {"name": instance.case.address.benchmark, "cache": self._folders.get(instance)}

    def _setup(self, instance: Instance) -> dict[str, Any]:
        address: Address = instance.case.address
        return {
            "name": address.benchmark,
            "params": address.params,
            "places": address.places,
            "given": dict(instance.case.given),
            "is_counted": instance.case.problem in self._counted,
        }
