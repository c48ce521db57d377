"""The operations that a user's plug-ins declare. Each is a suite of its own."""

import contextlib
import functools
import importlib
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

from asv_runner.benchmarks.mark import SkipNotImplemented

from .peers import cuda_arrays, host, pytorch
from .support import backends, case_files, listing
from .support.backends import Backend, Call
from .support.case_files import InputError
from .support.own_workloads import NoFiniteValueError, OneSignWorkload, OwnCase, OwnWorkload
from .support.suite import Peer, Suite
from .support.workloads import Workload

_BACKENDS: Mapping[str, Any] = {
    "cupy": cuda_arrays.backend,
    "numpy": host.backend,
    "opencl": backends.opencl,
    "torch": pytorch.backend,
}


class _OwnSuite(Suite):
    declared: ClassVar[Any]
    functions: ClassVar[Sequence[str]]
    """The configurations of its variants that are plain functions."""
    version = "1"

    @classmethod
    def workload(cls, case: OwnCase) -> Workload:
        return OwnWorkload(case, seed=1)

    @classmethod
    def trials(cls, case: OwnCase) -> Iterator[Workload]:
        yield OwnWorkload(case, seed=2)
        if cls.declared.measuring.inputs:  # Another sign may break what the user's inputs promise.
            return
        for sign in (-1, 1):
            with contextlib.suppress(NoFiniteValueError):
                yield OneSignWorkload(case, sign)

    @classmethod
    def variants(cls) -> list[str]:
        *planned, auto = cls.declared.variants
        has_auto = planned or cls.declared.has_own_auto
        return [*planned, *cls.functions, *([auto, *listing.untuned(cls.operation)] if has_auto else [])]

    @classmethod
    def baseline(cls) -> str:
        return cls.variants()[0]

    @classmethod
    def library_operations(cls) -> Mapping[str, Any]:
        return {cls.operation: cls.declared}

    @classmethod
    def is_users(cls, variant: str) -> bool:
        return True

    @classmethod
    def definition_of(cls, variant: str) -> Callable[..., Any] | None:
        function = cls.declared.function_of(variant)
        return function.call if function else super().definition_of(variant)

    @classmethod
    def work_of(cls, variant: str, launches: str | None) -> str | None:
        function = cls.declared.function_of(variant)
        return function.full_name(variant) if function else launches

    @classmethod
    def backend_of(cls, variant: str, *, profiled: bool) -> Backend:
        function = cls.declared.function_of(variant)
        backend: Backend = _BACKENDS[function.arrays if function else "opencl"](profiled=profiled)
        return backend

    @property
    def kernelgate(self) -> dict[str, Any]:
        return super().kernelgate | {
            "suite": self.operation,
            "summary": (inspect.getdoc(self.declared.measuring.reference) or "").partition("\n")[0],
            "plugins": dict.fromkeys(self.params[1], listing.source_of(self.operation)),
            "uniform": not self.declared.functions,
        }

    def device_seconds(self, case: str, variant: str) -> float:
        function = self.declared.function_of(variant)
        if function and function.arrays == "opencl":
            raise SkipNotImplemented("it gives no event that covers all of its kernels")
        return super().device_seconds(case, variant)


def _peer_call(name: str, workload: OwnWorkload, backend: Backend) -> Call:
    return workload.library_call(backend, name)


def _suite_for(operation: Any) -> type[Suite]:
    name = operation.name
    taken = {
        each.stem for pattern in ("*.py", "cases/*.toml") for each in case_files.BUILT_IN.parent.glob(pattern)
    }
    if name in taken or name != name.casefold() or name.startswith("_") or not name.isidentifier():
        raise InputError(f"an operation needs a lower-case name that no built-in suite has, not {name!r}")
    fields = {
        "operation": operation,
        "sizes": tuple(operation.signature.sizes),
        "dtypes": tuple(operation.dtypes),
    }
    case: Any = type(name, (OwnCase,), fields)
    cases = case.load(name) if case_files.own_files() else case.declared()
    if not (cases or case_files.own_files()):
        raise InputError(f"{name} has no cases: list some in cases=, or give a cases file with --cases")
    try:
        for each in cases.values():
            _ = each.flops, each.bytes
        configured = {text: each for each in operation.functions.values() for text in each.configurations()}
    except Exception as error:
        raise InputError(
            importlib.import_module("kernelgate.planning.plugins").mistake(error, None)
        ) from error
    peers = {
        text: Peer(("cpu", "gpu"), _BACKENDS[each.arrays], functools.partial(_peer_call, text))
        for text, each in configured.items()
        if each.is_peer
    }
    functions = [text for text in configured if text not in peers]
    if not (operation.variants[:-1] or operation.has_own_auto or functions):
        raise InputError(f"{name} has no variant: put @{name}.variant above a function")
    attributes = {"declared": operation, "operation": name, "cases": cases, "peers": peers}
    return type(name, (_OwnSuite,), {**attributes, "functions": functions, "__module__": __name__})


# Under other names than their own, which might be those of this module's imports.
globals().update({f"suite_{name}": _suite_for(each) for name, each in listing.own_operations().items()})


def __getattr__(name: str) -> Any:
    """asv-runner looks a class up by its own name. Failing that, it discovers every suite, at each setup."""
    if f"suite_{name}" not in globals():
        raise AttributeError(name)
    return globals()[f"suite_{name}"]
