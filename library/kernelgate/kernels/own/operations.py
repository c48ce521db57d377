"""An operation that a user declares: its reference, its cases, its variants, and its public call."""

import functools
import inspect
import itertools
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
from pyopencl.array import Array

from kernelgate.kernels.elements import DType, dtype_name
from kernelgate.kernels.own import launches, sources
from kernelgate.kernels.own.functions import ARRAY_KINDS, Function
from kernelgate.kernels.own.launches import Extent, OwnLaunch
from kernelgate.kernels.own.signatures import DTYPES, Problem, Signature
from kernelgate.planning import DeviceTraits, UnsupportedError
from kernelgate.planning.limits import checked_size
from kernelgate.planning.parameters import Configuration, space_of
from kernelgate.planning.plugins import DECLARED, Declared
from kernelgate.planning.variants import UNTUNED, Keying
from kernelgate.runtime import arrays
from kernelgate.runtime.calls import Prepared, run_call
from kernelgate.runtime.launcher import Launcher

Plan = tuple[OwnLaunch, ...]
Count = Callable[[Problem], int]

_MOST_FALLBACKS = 64
# That of the call which is being planned. Only a built kernel shows whether it fits, and `auto` must learn
# that while it can still choose another.
_LAUNCHER: ContextVar[Launcher | None] = ContextVar("launcher", default=None)


class Measuring(NamedTuple):
    """What the suite needs to check and to rate an operation's variants."""

    reference: Callable[..., Any]
    cases: Sequence[tuple[int, ...]]
    inputs: Callable[[Problem, np.random.Generator], Sequence[Any]] | None
    tolerance: Mapping[str, float]
    """By dtype, where it is not the default."""
    flops: Count | None
    bytes: Count | None


class OwnOperation(Declared):
    """A user's operation. Calling it runs a variant on pyopencl arrays."""

    def __init__(
        self,
        signature: str,
        dtypes: Sequence[str],
        derived: Mapping[str, Count],
        files: Sequence[Path],
        measuring: Measuring,
    ) -> None:
        reference = measuring.reference
        self.signature = Signature.parse(signature, list(inspect.signature(reference).parameters))
        self.dtypes, self.measuring, self._derived, self._files = dtypes, measuring, derived, files
        self.files = sources.with_includes(files)
        self.place = f"{Path(inspect.getfile(reference)).resolve().parent}/{_place_of(reference)}"
        self.functions: dict[str, Function] = {}
        self.has_own_auto = False
        sizes = self.signature.sizes
        keying = Keying(
            {"dtype": dtypes, **dict.fromkeys(sizes, int)},
            lambda problem: (dtype_name(problem.dtype), *(getattr(problem, name) for name in sizes)),
        )
        super().__init__(reference.__name__, baseline="auto", keying=keying)
        self.__doc__ = reference.__doc__
        self._planners["auto"] = self._first_that_runs
        for dim in self.signature.result.dims:
            if isinstance(dim, str) and dim not in (*sizes, *derived):
                raise ValueError(
                    f"no input has the size {dim!r}: use {', '.join(sizes)}, or add it to derived="
                )
        for case in measuring.cases:
            if len(case) != len(sizes):
                raise ValueError(f"each case must be ({', '.join(sizes)}), not {case}")

    @property
    def variants(self) -> tuple[str, ...]:
        """Those that give plans, and `auto` last."""
        return tuple(sorted(self._planners, key="auto".__eq__))

    def variant(self, planner: Any = None, *, name: str | None = None, arrays: str | None = None) -> Any:
        """Decorator: declares a variant that gives launches, or with `arrays` a plain function."""
        if planner is None:
            return functools.partial(self.variant, name=name, arrays=arrays)
        if arrays is not None:
            return self._add_function(planner, name, arrays, is_peer=False)
        is_auto = (name or getattr(planner, "__name__", None)) == "auto"
        if is_auto and not self.has_own_auto:
            del self._planners["auto"]
            self.has_own_auto = True
        super().variant(planner, name=name)
        self.baseline = self.variants[0]
        return planner

    def peer(self, function: Any = None, *, name: str | None = None, arrays: str = "numpy") -> Any:
        """Decorator: declares another library's way, which `kernelgate peers` measures."""
        if function is None:
            return functools.partial(self.peer, name=name, arrays=arrays)
        return self._add_function(function, name, arrays, is_peer=True)

    def launch(
        self,
        kernel: str,
        *,
        groups: Extent,
        group_size: Extent = 1,
        defines: Mapping[str, object] | None = None,
        scalars: Sequence[Any] = (),
        scratch_bytes: int = 0,
    ) -> OwnLaunch:
        """What a variant returns, alone or in a list."""
        count = len(self.signature.inputs) + 1
        return launches.own_launch(
            self._source, count, kernel, groups, group_size, defines or {}, scalars, scratch_bytes
        )

    def problem(self, dtype: DType, sizes: Mapping[str, int]) -> Problem:
        given = Problem(dtype, sizes)
        derived = {name: checked_size(size(given), name) for name, size in self._derived.items()}
        return Problem(dtype, {**sizes, **derived})

    def function_of(self, configuration: str) -> Function | None:
        return self.functions.get(configuration.partition("(")[0])

    def plan(self, variant: str, problem: Problem, device: DeviceTraits) -> Plan:
        if isinstance(variant, str) and self.function_of(variant):
            raise ValueError(f"{variant} is a plain function, and has no plan: call it directly")
        given: Any = super().plan(variant, problem, device)
        plan = (given,) if isinstance(given, OwnLaunch) else given
        try:
            if not (
                isinstance(plan, tuple | list) and plan and all(isinstance(each, OwnLaunch) for each in plan)
            ):
                raise TypeError(f"a variant must return {self.name}.launch(...), or a list, not {given!r}")
            launches.require_fit(plan, device)
            if launcher := _LAUNCHER.get():
                launches.check_kernels(launcher, plan, [*self.signature.inputs, "the result"])
        except UnsupportedError:
            raise
        except (TypeError, ValueError) as error:
            planner = self.planner(Configuration.parse("auto" if variant == UNTUNED else variant).variant)
            raise type(error)(f"{_place_of(planner)}: {error}") from None
        return tuple(plan)

    def __call__(
        self,
        *inputs: Array,
        out: Array | None = None,
        variant: str = "auto",
        wait_for: Sequence[cl.Event] | None = None,
    ) -> Array:
        if len(inputs) != len(names := self.signature.inputs):
            raise TypeError(f"{self.name} takes {', '.join(names)}, not {len(inputs)} arrays")
        launcher = arrays.launcher_of(inputs[0], next(iter(names)))
        return run_call(launcher, _prepare, inputs, out, (self, variant), wait_for)[0]

    @functools.cached_property
    def _source(self) -> str:
        return sources.joined(self._files)

    def _first_that_runs(self, problem: Problem, device: DeviceTraits) -> Plan:
        """The first variant that can run the problem."""
        names, reasons = self.variants[:-1], []
        others = (
            str(Configuration.of(name, values))
            for name in names
            if (space := space_of(self.planner(name))).choices
            for values in itertools.islice(space.admitted(problem, device), _MOST_FALLBACKS)
        )
        for name in itertools.chain(names, others):
            try:
                return self.plan(name, problem, device)
            except UnsupportedError as error:
                if name in names:
                    reasons.append(f"{name}: {error}")
        raise UnsupportedError(
            "; ".join([f"no variant of {self.name} gives launches for {problem}", *reasons])
        )

    @property
    def definitions(self) -> list[Callable[..., Any]]:
        return [self.measuring.reference, *super().definitions]

    def _taken_names(self) -> list[str]:
        return [*super()._taken_names(), *self.functions]

    def _add_function(self, function: Any, name: str | None, arrays: str, *, is_peer: bool) -> Any:
        if arrays not in ARRAY_KINDS:
            raise ValueError(f"arrays must be one of {', '.join(ARRAY_KINDS)}, not {arrays!r}")
        name = self._free_name(function, name)
        self.functions[name] = Function(name, function, arrays, is_peer, _place_of(function))
        return function


def own_operation(
    signature: str,
    *,
    cases: Sequence[Sequence[int] | int] = (),
    dtypes: Sequence[str] = ("float32",),
    inputs: Callable[[Problem, np.random.Generator], Sequence[Any]] | None = None,
    tolerance: float | Mapping[str, float] | None = None,
    flops: Count | None = None,
    bytes: Count | None = None,
    derived: Mapping[str, Count] | None = None,
    source: str | Path | Sequence[str | Path] | None = None,
) -> Callable[[Callable[..., Any]], OwnOperation]:
    """Decorator: makes an operation of its numpy reference, whose name and parameters it takes."""
    names = [dtypes] if isinstance(dtypes, str) else list(dtypes)
    if not names or not all(isinstance(name, str) and name in DTYPES for name in names):
        raise ValueError(f"dtypes must be one or more of {', '.join(DTYPES)}, as texts, not {dtypes!r}")
    for name, function in {"inputs": inputs, "flops": flops, "bytes": bytes, **(derived or {})}.items():
        if function is not None and not callable(function):
            raise TypeError(f"{name} must be a function of the problem, not {function!r}")
    if not isinstance(cases, list | tuple):
        raise TypeError(f"cases must be a list such as [(128, 4096)], not {cases!r}")
    listed = [case if isinstance(case, list | tuple) else (case,) for case in cases]
    shapes = [tuple(checked_size(size, "each size of a case") for size in case) for case in listed]
    tolerances = _checked_tolerances(tolerance, names)

    def declare(reference: Callable[..., Any]) -> OwnOperation:
        file = Path(inspect.getfile(reference)).absolute()
        given = [source] if isinstance(source, str | Path) else source or [f"{file.stem}.cl"]
        measuring = Measuring(reference, shapes, inputs, tolerances, flops, bytes)
        operation = OwnOperation(
            signature, names, derived or {}, [file.parent / each for each in given], measuring
        )
        DECLARED.append(operation)
        return operation

    return declare


def _place_of(function: Callable[..., Any]) -> str:
    code = getattr(getattr(function, "func", function), "__code__", None)
    return f"{Path(code.co_filename).name}, line {code.co_firstlineno}" if code else repr(function)


def _checked_tolerances(given: float | Mapping[str, float] | None, dtypes: Sequence[str]) -> dict[str, float]:
    tolerances = (
        {} if given is None else dict(given) if isinstance(given, Mapping) else dict.fromkeys(dtypes, given)
    )
    for dtype, tolerance in tolerances.items():
        if dtype not in dtypes:
            raise ValueError(f"tolerance names the dtype {dtype!r}: use {', '.join(dtypes)}")
        if not (isinstance(tolerance, int | float) and 0 <= tolerance < 0.5):
            raise ValueError(f"a tolerance must be a number from 0 to below 0.5, not {tolerance!r}")
    return tolerances


def _prepare(
    launcher: Launcher, inputs: tuple[Array, ...], out: Array | None, operation: OwnOperation, variant: str
) -> Prepared:
    signature = operation.signature
    named = [*zip(signature.inputs, inputs, strict=True), *([] if out is None else [("out", out)])]
    for name, array in named:
        if arrays.element_offset(array, name, launcher) or not array.flags.c_contiguous:
            raise ValueError(f"{name} must be C-contiguous, and start where its buffer does: pass a copy")
    problem = operation.problem(signature.dtype_of(inputs, operation.dtypes), signature.sizes_of(inputs))
    layout = arrays.dense_layout(signature.result.shape(problem), signature.result.dtype(problem))
    arrays.result_start(launcher, layout, out, inputs)
    if not layout.size:
        return Prepared(None, layout)
    token = _LAUNCHER.set(launcher)
    try:
        plan = operation.plan(variant, problem, launcher.traits)
    finally:
        _LAUNCHER.reset(token)
    return Prepared(functools.partial(launches.enqueue, plan), layout)
