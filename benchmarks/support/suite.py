"""The asv side of every suite: a case, a variant, a checked output, and two clocks."""

import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from typing import Any, ClassVar, NamedTuple

from asv_runner.benchmarks.mark import SkipNotImplemented

from kernelgate import kernels

from . import backends, listing
from .backends import Backend, Call
from .case_files import InputError
from .cases import Case
from .contests import contest_of
from .workloads import Workload

_DEVICE_SAMPLES = 15
_DEVICE_SECONDS = 0.02
_DERIVED_FACTS = ("flops", "bytes", "footprint", "edition")


class Peer(NamedTuple):
    device_kinds: tuple[str, ...]
    backend: Callable[..., Backend]
    """Takes `profiled`. Raises NotImplementedError when the peer is not installed."""
    make_call: Callable[[Any, Any], Call]
    """Takes the workload and the backend."""


class Suite(ABC):
    """A subclass sets `operation`, `cases`, `peers` and `version`, and builds a case's workload."""

    operation: ClassVar[str]
    cases: ClassVar[Mapping[str, Case]]
    peers: ClassVar[Mapping[str, Peer]] = {}
    version: ClassVar[str]
    """Raise it when a change to the suite makes old times incomparable."""
    varies_host_work: ClassVar[bool] = False
    """Whether variants that make the same launches may still differ in what the host does."""

    param_names = ("case", "variant")
    timeout = 120  # A first setup generates the inputs and compiles.

    @classmethod
    @abstractmethod
    def workload(cls, case: Any) -> Workload: ...

    @classmethod
    def trials(cls, case: Any) -> Iterator[Workload]:
        """For a user's variant: the case again, also on any inputs that show what the timed ones hide."""
        yield cls.workload(case)

    @classmethod
    def variants(cls) -> list[str]:
        return listing.variants(cls.operation)

    @classmethod
    def baseline(cls) -> str:
        return listing.baseline(cls.operation)

    @classmethod
    def library_operations(cls) -> Mapping[str, Any]:
        return kernels.OPERATIONS

    @classmethod
    def is_users(cls, variant: str) -> bool:
        return variant in listing.plugged_in(cls.operation)

    @classmethod
    def definition_of(cls, variant: str) -> Callable[..., Any] | None:
        """The function that a mistake is blamed on, if no line of a plug-in raised it."""
        operation = cls.library_operations()[cls.operation]
        return operation.planner(variant) if variant in operation.variants else None

    @classmethod
    def work_of(cls, variant: str, launches: str | None) -> str | None:
        """Equal for two variants that do the same work. `launches` is a digest of those that it made."""
        return None if cls.varies_host_work or variant in cls.peers else launches

    @classmethod
    def backend_of(cls, variant: str, *, profiled: bool) -> Backend:
        peer = cls.peers.get(variant)
        return peer.backend(profiled=profiled) if peer else backends.opencl(profiled=profiled)

    @classmethod
    def listed_peers(cls) -> list[str]:
        return [name for name, peer in cls.peers.items() if listing.PEER_DEVICE_KIND in peer.device_kinds]

    @property
    def params(self) -> list[list[str]]:
        for name, plugin in listing.plugged_in(self.operation).items():
            if name.casefold() in self.peers:
                raise InputError(f"{plugin['origin']}: the name {name!r} is taken by a peer: rename it")
        return [list(self.cases), self.variants() + self.listed_peers()]

    @property
    def kernelgate(self) -> dict[str, Any]:
        """What the measuring engine and the reports need beyond asv's own attributes."""
        return {
            "baseline": self.baseline() if self.variants() else None,
            "operation": self.operation,
            "summary": (sys.modules[type(self).__module__].__doc__ or "").partition("\n")[0],
            "peers": self.listed_peers(),
            "plugins": listing.plugged_in(self.operation) if self.variants() else {},
            "shares_process": True,  # A context takes longer to make than a case to measure.
            "uniform": True,  # A case's first call builds every program that its later calls launch.
            "describes": True,
            "cases": {
                name: asdict(case) | {fact: getattr(case, fact) for fact in _DERIVED_FACTS}
                for name, case in self.cases.items()
            },
        }

    def setup(self, case: str, variant: str) -> None:
        """With no variant, the case can only be described. That works even where every variant fails."""
        if variant:  # asv runs this before every sample, so all but the first find the work done.
            self._call, self._backend, _ = contest_of(type(self), case).checked(variant, profiled=False)

    def describe(self, case: str, variant: str, topic: str) -> Any:
        """Answers kernelgate's questions about a case that is set up."""
        contest = contest_of(type(self), case)
        if topic == "launches":
            return contest.checked(variant, profiled=False).launches
        if topic == "soundness":
            return contest.check_often(variant)
        from . import spaces  # Not at the top: an older library cannot be tuned.

        return {"key": spaces.key_of, "space": spaces.search_space}[topic](contest)

    def teardown(self, case: str, variant: str) -> None:
        vars(self).clear()

    def _profiled_call(self, case: str, variant: str) -> tuple[Call, Backend]:
        return contest_of(type(self), case).checked(variant, profiled=True)[:2]

    def time_call(self, case: str, variant: str) -> None:
        self._call()
        self._backend.finish()

    def check_after_timing(self, case: str, variant: str) -> None:
        """kernelgate calls it once in a round. A teardown would run between all the samples."""
        contest_of(type(self), case).check_after_timing(variant)

    def device_seconds(self, case: str, variant: str) -> float:
        call, backend = self._profiled_call(case, variant)
        try:
            return backend.device_seconds(call)
        except NotImplementedError as error:
            raise SkipNotImplemented(str(error)) from error

    def track_device_time(self, case: str, variant: str) -> dict[str, Any]:
        """For plain asv, which calls it once. kernelgate calls `device_seconds`, in turns."""
        samples = [self.device_seconds(case, variant)]
        deadline = time.perf_counter() + _DEVICE_SECONDS
        while len(samples) <= _DEVICE_SAMPLES and time.perf_counter() < deadline:
            samples.append(self.device_seconds(case, variant))
        return {"samples": samples[1:] or samples, "number": 1}  # The first call warms the caches.

    time_call.closing_check = "check_after_timing"  # type: ignore[attr-defined]
    track_device_time.unit = "seconds"  # type: ignore[attr-defined]
    track_device_time.beside = "time_call"  # type: ignore[attr-defined]
    track_device_time.one_call = "device_seconds"  # type: ignore[attr-defined]
