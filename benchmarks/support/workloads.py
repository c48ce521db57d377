"""A case's inputs and calls, and the checks that a call must pass before it is timed."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from .backends import Backend, Call, OpenCl

# Larger temporaries get new pages from the system each time, which can be most of a check's time.
_BLOCK = 8192


class WrongResultError(Exception):
    """A variant's output differs from the reference, so it gets no time."""


class Workload(ABC):
    """One case's inputs and reference. It lives while that case's variants take their turns."""

    written: ClassVar[Collection[str]] = ()
    """The shared arrays that a call is meant to change."""

    def __init__(self) -> None:
        self._copies: dict[tuple[str, Backend], Any] = {}

    def on(self, backend: Backend, name: str, values: NDArray[Any]) -> Any:
        """One copy of an input for each backend, which its variants share."""
        if (name, backend) not in self._copies:
            self._copies[name, backend] = backend.put(values)
        return self._copies[name, backend]

    @abstractmethod
    def library_call(self, backend: OpenCl, variant: str) -> Call: ...

    @abstractmethod
    def verify(self, backend: Backend, call: Call) -> None:
        """Makes the call once, and raises WrongResultError unless it is right."""

    def input_digests(self, backend: Backend) -> dict[str, int]:
        return {
            name: hash(backend.get(copy).tobytes())
            for (name, own), copy in self._copies.items()
            if own is backend and name not in self.written
        }

    def forget(self, backend: Backend) -> None:
        self._copies = {key: copy for key, copy in self._copies.items() if key[1] is not backend}

    def verify_again(self, backend: Any, call: Call, trusted: str) -> None:
        """After an unknown variant's first call: a `trusted` one must still be right, and agree with it."""
        try:
            self.verify(backend, other := self.library_call(backend, trusted))
        except WrongResultError as error:
            raise WrongResultError(f"it writes outside its result, since after it {error}") from error
        self.verify_whole(backend, call, other)

    def verify_whole(self, backend: Backend, call: Call, trusted: Call) -> None:
        """A second call, with every output checked."""
        self.verify(backend, call)


class SampledWorkload(Workload):
    """Its float64 reference has only some rows, so the rest are held against a trusted call's."""

    def output(self, backend: Backend, call: Call) -> NDArray[Any]:
        return backend.get(call())

    @abstractmethod
    def tolerance(self, expected: NDArray[Any]) -> NDArray[Any] | float: ...

    def verify_whole(self, backend: Backend, call: Call, trusted: Call) -> None:
        expected = self.output(backend, trusted)
        expected = expected.astype(np.result_type(expected, np.float32))
        # Each may err by the tolerance, and the worst of all outputs errs more than that of a few rows.
        require_close(self.output(backend, call), expected, 3 * self.tolerance(expected))


def require_close(actual: NDArray[Any], expected: NDArray[Any], tolerance: NDArray[Any] | float) -> None:
    if actual.shape != expected.shape:
        raise WrongResultError(f"the output has shape {actual.shape}, not {expected.shape}")
    if actual.dtype.kind in "iu" and expected.dtype.kind in "iu" and not np.any(tolerance):
        wrong = np.asarray(actual != expected)  # float64 would round 64-bit integers.
    else:
        flat = [each.reshape(-1) for each in np.broadcast_arrays(actual, expected, tolerance)]
        wrong = np.empty(actual.size, bool)
        for start in range(0, actual.size, _BLOCK):
            wrong[start : start + _BLOCK] = _is_far(*(each[start : start + _BLOCK] for each in flat))
        wrong = wrong.reshape(actual.shape)
    if wrong.any():
        digits = "" if expected.dtype.kind in "iu" else ".8g"
        raise WrongResultError(
            f"{wrong.sum()} of {wrong.size} checked outputs are wrong; "
            f"the first is {actual[wrong][0]}, not {expected[wrong][0]:{digits}}"
        )


def _is_far(actual: NDArray[Any], expected: NDArray[Any], tolerance: NDArray[Any]) -> NDArray[np.bool_]:
    wide = actual.astype(np.result_type(expected, np.float64))
    with np.errstate(invalid="ignore"):
        far: NDArray[np.bool_] = ~(np.abs(wide - expected) <= tolerance)
    if far.any():
        far &= (wide != expected) & ~(np.isnan(wide) & np.isnan(expected))
    return far
