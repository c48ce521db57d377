"""The cases and the checks of an operation that a user declares."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from kernelgate import runtime
from kernelgate.runtime.launcher import launcher_for

from .backends import Backend, Call
from .cases import Case
from .guards import Banded
from .workloads import Workload, WrongResultError, require_close

# A few roundings of the result, and for float32 those of a long sum. TF32 would err by 1e-3.
_TOLERANCES = {"float64": 1e-12, "float32": 2e-5, "float16": 2**-9, "bfloat16": 2**-6}
# What float64 leaves of an output that is really 0.
_ROUNDING_NOISE = 1e-13
# Each fills every byte. A running maximum passes over a NaN, but not over a huge number, and so on.
# Inputs and scratch may hold any type, whatever the result's. Short integers need their very extremes.
_POISONS, _INTEGER_POISONS = (b"\x7b", b"\xfb", b"\x00"), (b"\x7f", b"\x80")
# A gross error exceeds this many tolerances, and this share of the output on top.
_GROSS_FACTOR, _GROSS_ERROR = 8, 0.02


@dataclasses.dataclass(frozen=True, kw_only=True)
class OwnCase(Case):
    """`shape` holds the sizes of the signature's inputs, in the order in which they first appear."""

    operation: ClassVar[Any]

    @classmethod
    def declared(cls) -> dict[str, Self]:
        """A name holds the shape and the dtype, so an edit of either makes a new case."""
        cases = {}
        for shape in cls.operation.measuring.cases:
            for dtype in cls.dtypes:
                name = "x".join(map(str, shape)) + ("" if dtype == "float32" else f"-{dtype}")
                cases[name] = cls(name=name, shape=shape, dtype=dtype, cpu="quick", gpu="quick")
        return cases

    @property
    def problem(self) -> Any:
        return self.operation.problem(self.numpy_dtype, dict(zip(self.sizes or (), self.shape, strict=True)))

    @property
    def flops(self) -> int:
        counted = self.operation.measuring.flops
        return int(counted(self.problem)) if counted else 0

    @property
    def bytes(self) -> int:
        counted = self.operation.measuring.bytes
        return int(counted(self.problem)) if counted else self.footprint

    @property
    def footprint(self) -> int:
        signature, problem = self.operation.signature, self.problem
        arrays = (*signature.inputs.values(), signature.result)
        return sum(math.prod(each.shape(problem)) * each.dtype(problem).itemsize for each in arrays)

    @property
    def host_bytes(self) -> int:
        """It has up to four sets of inputs. Each has a reference and tolerances in float64."""
        return 2 * super().host_bytes + 10 * math.prod(self.operation.signature.result.shape(self.problem))


class NoFiniteValueError(ValueError):
    """The inputs lie outside the reference's domain."""


class OwnWorkload(Workload):
    """Every output is held against the reference, which gets its floats in float64."""

    def __init__(self, case: OwnCase, seed: int, *, make: Any = None) -> None:
        """`make` takes the place of the operation's `inputs`."""
        super().__init__()
        self._operation, self._problem = case.operation, case.problem
        problem, measuring, signature = self._problem, case.operation.measuring, case.operation.signature
        self._inputs = _inputs(signature, problem, make or measuring.inputs, np.random.default_rng(seed))
        self._dtype, shape = signature.result.dtype(problem), signature.result.shape(problem)
        wide = [
            each.astype(each.dtype if _is_integer(each.dtype) else np.float64)
            for each in self._inputs.values()
        ]
        self._expected = np.asarray(measuring.reference(*wide))
        if self._expected.shape != shape:
            raise ValueError(
                f"the reference gives shape {self._expected.shape}, but the signature says {shape}"
            )
        finite = np.isfinite(self._expected)
        if not finite.any():
            raise NoFiniteValueError(
                "the reference gives no finite value on these inputs: set inputs= to suitable ones"
            )
        relative = measuring.tolerance.get(case.dtype, _TOLERANCES.get(self._dtype.name, 0))
        sizes = np.abs(np.where(finite, self._expected, 0).astype(np.float64))
        self._tolerance = relative * (sizes + _usual_size(sizes[finite])) + _underflow(self._dtype, relative)

    def library_call(self, backend: Backend, variant: str) -> Call:
        arrays = [self.on(backend, name, values) for name, values in self._inputs.items()]
        if function := self._operation.function_of(variant):
            device = launcher_for(runtime.default_queue()).traits
            return functools.partial(function.configured(variant, self._problem, device), *arrays)
        return functools.partial(self._operation, *arrays, variant=variant)

    def verify(self, backend: Backend, call: Call) -> None:
        result = call()
        backend.finish()
        if not hasattr(result, "dtype"):
            raise WrongResultError(f"it must return its result as an array, not {type(result).__name__}")
        if (dtype := str(result.dtype).removeprefix("torch.")) != self._dtype.name:
            raise WrongResultError(f"the output has dtype {dtype}, not {self._dtype}")
        if not (result.is_contiguous() if hasattr(result, "is_contiguous") else result.flags.c_contiguous):
            raise WrongResultError("its result is not dense and in C order: make it contiguous")
        require_close(np.asarray(backend.get(result)), self._expected, self._tolerance)
        self._require_same_inputs(backend)

    def verify_again(self, backend: Backend, call: Call, trusted: str) -> None:
        """The result must not depend on what its memory held, or the scratch buffer, or the guard bands."""
        dtypes = (self._dtype, *(each.dtype for each in self._inputs.values()))
        for poison in (*_POISONS, *(_INTEGER_POISONS if any(map(_is_integer, dtypes)) else ())):
            if isinstance(backend, Banded):
                backend.change_poison(poison)
            else:  # A function's allocator is likely to hand out next what was freed last.
                value = np.frombuffer(poison * self._dtype.itemsize, self._dtype)[0]
                backend.put(np.full(self._expected.shape, value))
            try:
                self.verify(backend, call)
            except WrongResultError as error:
                raise WrongResultError(
                    "it reads memory that it never wrote, or outside an input, or is wrong only at times: "
                    f"with bytes of 0x{poison.hex()} in such memory, {error}"
                ) from error
        self._require_own_memory(backend, result := call())
        backend.spoil(result)  # Or a later call that writes nothing could be handed this memory.

    def _require_own_memory(self, backend: Backend, result: Any) -> None:
        """It spoils the inputs."""
        backend.finish()
        before = backend.get(result).tobytes()
        for name, values in self._inputs.items():
            backend.spoil(self.on(backend, name, values))
            if backend.get(result).tobytes() != before:
                raise WrongResultError(f"its result shares memory with its input {name}: return a copy")

    def _require_same_inputs(self, backend: Backend) -> None:
        for name, values in self._inputs.items():
            now = np.asarray(backend.get(self.on(backend, name, values)), values.dtype)
            if not np.array_equal(now.view(bits := f"u{values.itemsize}"), values.view(bits)):
                raise WrongResultError(f"it writes to its input {name}")


class OneSignWorkload(OwnWorkload):
    """Normal inputs, made all positive or all negative. They show a maximum or a minimum that takes in a 0.

    Long sums of them round worse and may overflow, so it looks only for gross errors among finite outputs.
    """

    def __init__(self, case: OwnCase, sign: int) -> None:
        self._sign = sign
        with np.errstate(all="ignore"):
            super().__init__(case, seed=3, make=self._draw)
        if not _is_integer(self._dtype):
            self._tolerance = _GROSS_FACTOR * self._tolerance + _GROSS_ERROR * np.abs(self._expected)

    def _draw(self, problem: Any, rng: np.random.Generator) -> list[NDArray[Any]]:
        return [self._sign * np.abs(each) for each in _normal_inputs(self._operation.signature, problem, rng)]

    def verify(self, backend: Backend, call: Call) -> None:
        result = call()
        backend.finish()
        actual = np.asarray(backend.get(result))
        expected, tolerance = self._expected, self._tolerance
        if not (finite := np.isfinite(actual) & np.isfinite(expected)).all():
            actual, expected, tolerance = actual[finite], expected[finite], tolerance[finite]
        try:
            require_close(actual, expected, tolerance)
        except WrongResultError as error:
            sign = "positive" if self._sign > 0 else "negative"
            raise WrongResultError(f"on inputs that are all {sign}, {error}") from error

    def verify_again(self, backend: Backend, call: Call, trusted: str) -> None:
        backend.spoil(call())


def _usual_size(sizes: NDArray[np.float64]) -> float:
    """An output near 0 may be the difference of usual ones, and errs as they do.

    For normal values this is their mean. A few huge ones, such as a mask's, must not excuse the rest.
    """
    small = sizes[sizes > _ROUNDING_NOISE]
    return float(min(sizes.mean(), 100 * np.quantile(small, 0.01)) if small.size else sizes.mean())


def _underflow(dtype: np.dtype[Any], relative: float) -> float:
    """A device may round to 0 whatever is below the smallest normal float32."""
    return {"float16": 2**-24, "float64": 0}.get(dtype.name, 2**-126) if relative else 0


def _is_integer(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "iu"


def _normal_inputs(signature: Any, problem: Any, rng: np.random.Generator) -> list[NDArray[np.float32]]:
    return [rng.standard_normal(each.shape(problem), np.float32) for each in signature.inputs.values()]


def _inputs(signature: Any, problem: Any, make: Any, rng: np.random.Generator) -> dict[str, NDArray[Any]]:
    declared = signature.inputs
    given: Sequence[Any]
    if make:
        given = made if isinstance(made := make(problem, rng), tuple | list) else [made]
    elif integers := [name for name, each in declared.items() if _is_integer(each.dtype(problem))]:
        raise ValueError(f"{integers[0]} holds integers, which have no default values: set inputs=")
    else:
        given = _normal_inputs(signature, problem, rng)
    if len(given) != len(declared):
        raise ValueError(f"inputs must return {', '.join(declared)}, not {len(given)} arrays")
    inputs = {}
    for (name, array_type), values in zip(declared.items(), given, strict=True):
        if np.shape(values) != array_type.shape(problem):
            raise ValueError(
                f"inputs gives {name} the shape {np.shape(values)}, not {array_type.shape(problem)}"
            )
        inputs[name] = np.array(values, array_type.dtype(problem), order="C")
    return inputs
