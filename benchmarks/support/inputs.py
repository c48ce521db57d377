"""Seeded inputs. Large ones are generated once, and mapped from the user's cache folder after that."""

import hashlib
import math
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from numpy.typing import NDArray

from . import listing

_LARGE_ELEMENTS = 1 << 20


def normal(shape: tuple[int, ...], seed: int, scale: float = 1.0) -> NDArray[np.float32]:
    """Zero-mean values, which the caller must not change."""

    def generate() -> NDArray[np.float32]:
        return np.random.default_rng(seed).standard_normal(shape, np.float32) * np.float32(scale)

    return (
        cached(("normal", shape, seed, scale), generate) if math.prod(shape) > _LARGE_ELEMENTS else generate()
    )


def typed_normal(shape: tuple[int, ...], dtype: np.dtype[Any], seed: int, scale: float = 1.0) -> NDArray[Any]:
    """`normal`, in any real or complex dtype."""
    if dtype.kind == "c":
        return normal((*shape, 2), seed, scale).view(np.complex64)[..., 0].astype(dtype, copy=False)
    if dtype.itemsize == 2 and math.prod(shape) > _LARGE_ELEMENTS:
        key = (dtype.name, shape, seed, scale)
        return cached(key, lambda: normal(shape, seed, scale).astype(dtype).view(np.uint16)).view(dtype)
    return normal(shape, seed, scale).astype(dtype, copy=False)


def widened(values: NDArray[Any]) -> NDArray[Any]:
    """For numpy, whose BLAS has no 16-bit floats."""
    return values.astype(np.float32) if values.itemsize == 2 else values


def sampled_rows(count: int, wanted: int = 16) -> NDArray[np.intp]:
    """The first row, the last, and a seeded few between."""
    return np.unique([0, count - 1, *np.random.default_rng(count).integers(count, size=wanted - 2)])


def cached(key: object, generate: Callable[[], NDArray[Any]]) -> NDArray[Any]:
    folder = listing.SCRATCH or platformdirs.user_cache_path("kernelgate", ensure_exists=True)
    # numpy may change what a seed gives between versions.
    path = folder / f"{hashlib.sha256(repr((key, np.__version__)).encode()).hexdigest()[:24]}.npy"
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            np.save(draft := Path(scratch, path.name), generate())
            draft.replace(path)
    return np.asarray(np.load(path, mmap_mode="r"))
