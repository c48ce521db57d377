"""One case's inputs, and each variant's call once it has passed its checks."""

import contextlib
import functools
import hashlib
import importlib
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import pyopencl as cl

from kernelgate import planning

from . import backends, blame, guards, launch_log, listing, memory, vetting
from .backends import Backend, Call
from .workloads import Workload, WrongResultError

if TYPE_CHECKING:
    from .suite import Suite

# More than race at once. A call may hold a result's memory, and a search tries hundreds.
_CONFIGURATIONS_KEPT = 40
_REPEATED_CHECKS_SECONDS = 0.3


class Checked(NamedTuple):
    """A call that gives the right result."""

    call: Call
    backend: Backend
    launches: str | None
    """Equal for two calls that do the same work. None where that cannot be told."""


class Contest:
    """The variants of one case. A name such as `small@96x384` is the case `small` at other sizes."""

    def __init__(self, suite: "type[Suite]", name: str) -> None:
        self.suite = suite
        if name in suite.cases:
            self.case = suite.cases[name]
        else:
            original, _, sizes = name.rpartition("@")
            self.case = suite.cases[original].resized(tuple(map(int, sizes.split("x"))))
        self._calls: dict[tuple[str, Backend], Checked] = {}
        self._writers: dict[str, str] = {}
        """The input that each has been caught writing to."""

    @functools.cached_property
    def workload(self) -> Workload:
        backend = backends.opencl(profiled=False)
        if (self.case.cpu if backend.is_cpu else self.case.gpu) == "never":
            raise NotImplementedError("its size is for another kind of device")
        memory.require_room(backend, self.case)
        return self.suite.workload(self.case)

    @property
    def operation(self) -> Any:
        """None if this version of the library lacks it."""
        return self.suite.library_operations().get(self.suite.operation)

    def checked(self, variant: str, *, profiled: bool) -> Checked:
        if variant in self._writers:
            raise WrongResultError(f"it writes to its input {self._writers[variant]}")
        backend = self.suite.backend_of(variant, profiled=profiled)
        if (key := (variant, backend)) in self._calls:
            self._calls[key] = self._calls.pop(key)
            return self._calls[key]
        with self.explaining(variant):
            if variant not in self.suite.peers or self.suite.is_users(variant):
                self._admit(variant, backend)
            call = self._call_of(variant, backend)
            try:
                with guards.poisoned_pool(backend), launch_log.logged(backend) as log:
                    self.workload.verify(backend, call)
            except WrongResultError:
                if not self._finds_writer(variant, backend):
                    raise
                return self.checked(variant, profiled=profiled)
        self._calls[key] = Checked(call, backend, self.suite.work_of(variant, log.digest()))
        listed = {*self.suite.variants(), *self.suite.peers}
        searched = [each for each in self._calls if "(" in each[0] and each[0] not in listed]
        for old in searched[:-_CONFIGURATIONS_KEPT]:
            del self._calls[old]
        return self._calls[key]

    def check_after_timing(self, variant: str) -> None:
        """A user's variant may keep state from one call to the next."""
        if self._is_untested(variant):
            self._check_again(variant, "after its timed calls")

    def check_often(self, variant: str) -> None:
        """A data race may spoil only one call in hundreds."""
        deadline = time.monotonic() + _REPEATED_CHECKS_SECONDS
        while time.monotonic() < deadline:
            self._check_again(variant, "in a later call")

    def _check_again(self, variant: str, when: str) -> None:
        call, backend, _ = self.checked(variant, profiled=False)
        with self.explaining(variant):
            try:
                with guards.poisoned_pool(backend):
                    self.workload.verify(backend, call)
            except WrongResultError as error:
                if not self._finds_writer(variant, backend):
                    raise WrongResultError(f"it was right at first, but {when} {error}") from error
                self.checked(variant, profiled=False)

    def _finds_writer(self, failed: str, backend: Backend) -> bool:
        """Whether a write to a shared input explains a wrong result. Its writer fails from now on."""
        users = [failed, *(name for name, own in reversed(self._calls) if own is backend)]
        suspects = {
            name: functools.partial(self._call_of, name, backend) for name in filter(self._is_untested, users)
        }
        if not suspects:
            return False
        self._calls.clear()
        if found := blame.find_writer(self.workload, backend, suspects):
            self._writers.update([found])
        return bool(found)

    def _is_untested(self, variant: str) -> bool:
        return "(" in variant or self.suite.is_users(variant)

    @contextlib.contextmanager
    def explaining(self, variant: str) -> Iterator[None]:
        """Turns what a variant cannot run into a skip, and finds a plug-in's mistake its file and line."""
        try:
            yield
        except planning.UnsupportedError as error:
            raise NotImplementedError(str(error)) from error
        except (MemoryError, cl.MemoryError) as error:
            if not self.case.use:
                raise  # The built-in cases fit, so a change has made this need more.
            raise NotImplementedError("too large for the memory that is free") from error
        except (NotImplementedError, WrongResultError, vetting.CompileError, blame.SharedInputError):
            raise
        except Exception as error:
            if not listing.has_loaded_plugins():
                raise
            raise self.mistake(error, variant) from error

    def mistake(self, error: Exception, variant: str) -> Exception:
        planner = self.suite.definition_of(variant.partition("(")[0])
        mistake: Exception = importlib.import_module("kernelgate.planning.plugins").mistake(error, planner)
        return mistake

    @functools.cached_property
    def _trials(self) -> list[Workload]:
        return list(self.suite.trials(self.case))

    def _admit(self, variant: str, backend: Backend) -> None:
        if self.suite.is_users(variant.partition("(")[0]):
            listing.load_plugins()
        if self._is_untested(variant):
            _ = self.workload  # It refuses a case that has no room.
            self._vet(variant, backend)
        elif not self._is_in_library(variant):
            raise NotImplementedError(f"this version of the library has no variant {variant!r}")

    def _call_of(self, variant: str, backend: Backend) -> Call:
        if peer := self.suite.peers.get(variant):
            return peer.make_call(self.workload, backend)
        return self.workload.library_call(backend, variant)  # type: ignore[arg-type]

    def _vet(self, variant: str, backend: Backend) -> None:
        """A run or a search does so only once for all its processes."""
        digest = hashlib.sha256(repr((self.suite.operation, self.case, variant)).encode()).hexdigest()
        if (passed := listing.VETTED and listing.VETTED / digest) and passed.exists():
            return
        trusted = "untuned" if getattr(self.operation, "keying", None) else "auto"
        for trial in self._trials:
            vetting.vet(trial, backend, variant, trusted)
        if passed:
            passed.touch()

    def _is_in_library(self, variant: str) -> bool:
        if variant == "untuned":
            return bool(getattr(self.operation, "keying", None))
        return self.operation is not None and variant in self.operation.variants


contest_of = functools.lru_cache(maxsize=1)(Contest)
