"""The cases and the checks of an operation that a user declares."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from .backends import Backend, Call
from .cases import Case
from .workloads import Workload, WrongResultError, require_close

# A few roundings of the result, and for float32 those of a long sum. TF32 would err by 1e-3.
_TOLERANCES = {"float64": 1e-12, "float32": 2e-5, "float16": 2**-9, "bfloat16": 2**-6}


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


class OwnWorkload(Workload):
    """Every output is held against the reference, which gets its floats in float64."""

    def __init__(self, case: OwnCase, seed: int, *, is_trial: bool = False) -> None:
        super().__init__()
        self._operation, self._is_trial = case.operation, is_trial
        problem, measuring, signature = case.problem, case.operation.measuring, case.operation.signature
        self._inputs = _inputs(signature, problem, measuring.inputs, np.random.default_rng(seed))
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
            raise ValueError(
                "the reference gives no finite value on these inputs: set inputs= to suitable ones"
            )
        relative = measuring.tolerance.get(case.dtype, _TOLERANCES.get(self._dtype.name, 0))
        sizes = np.abs(self._expected[finite].astype(np.float64))
        # An output near 0 may be the difference of usual ones, and errs as they do.
        self._tolerance = relative * (np.where(finite, np.abs(self._expected), 0) + sizes.mean())

    def library_call(self, backend: Backend, variant: str) -> Call:
        arrays = [self.on(backend, name, values) for name, values in self._inputs.items()]
        if function := self._operation.functions.get(variant):
            return functools.partial(function.call, *arrays)
        return functools.partial(self._operation, *arrays, variant=variant)

    def verify(self, backend: Backend, call: Call) -> None:
        result = call()
        backend.finish()
        if not hasattr(result, "dtype"):
            raise WrongResultError(f"it must return its result as an array, not {type(result).__name__}")
        if (dtype := str(result.dtype).removeprefix("torch.")) != self._dtype.name:
            raise WrongResultError(f"the output has dtype {dtype}, not {self._dtype}")
        require_close(np.asarray(backend.get(result)), self._expected, self._tolerance)
        if self._is_trial:
            self._require_same_inputs(backend)
            backend.spoil(result)  # Or a later call that writes nothing could be handed this memory.

    def verify_again(self, backend: Backend, call: Call, trusted: str) -> None:
        """No variant is trusted, and the first check saw every output and every input."""

    def _require_same_inputs(self, backend: Backend) -> None:
        for name, values in self._inputs.items():
            now = np.asarray(backend.get(self.on(backend, name, values))).astype(values.dtype)
            if now.tobytes() != values.tobytes():
                raise WrongResultError(f"it writes to its input {name}")


def _is_integer(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "iu"


def _inputs(signature: Any, problem: Any, make: Any, rng: np.random.Generator) -> dict[str, NDArray[Any]]:
    declared = signature.inputs
    given: Sequence[Any]
    if make:
        given = made if isinstance(made := make(problem, rng), tuple | list) else [made]
    elif integers := [name for name, each in declared.items() if _is_integer(each.dtype(problem))]:
        raise ValueError(f"{integers[0]} holds integers, which have no default values: set inputs=")
    else:
        given = [rng.standard_normal(each.shape(problem), np.float32) for each in declared.values()]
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
