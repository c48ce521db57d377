"""What a batch-reduce kernel computes, and the product that this is to the GEMM core."""

from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from kernelgate.kernels import arguments
from kernelgate.kernels.elements import FLOAT32, DType, dtype_named, require_dtype
from kernelgate.kernels.gemm.problem import Operand, Product
from kernelgate.kernels.gemm.storage import Storage, checked_storage
from kernelgate.planning.integers import ceil_div
from kernelgate.planning.limits import checked_flag

_DTYPES = ("float32", "bfloat16", "float16", "int8", "uint8")
_SIZE_NAMES = ("m", "n", "k", "lda", "ldb", "ldc", "stride_a", "stride_b")
_INT32 = np.iinfo(np.int32)


@dataclass(frozen=True)
class Descriptor:
    """C[m, n] = beta * C + the sum over i of A_i[m, k] @ B_i[k, n].

    All are row-major, and counted in elements. With `vnni`, B's element (k, n) lies at
    (k - k % v) * ldb + v * n + k % v, where v elements fill 4 bytes.
    """

    m: int
    n: int
    k: int
    lda: int
    ldb: int
    ldc: int
    stride_a: int
    stride_b: int
    beta: float = 0
    dtype_a: DTypeLike = "float32"
    dtype_b: DTypeLike = "float32"
    _: KW_ONLY
    vnni: bool = False


class Checked(NamedTuple):
    product: Product
    scalars: bytes
    storages: tuple[Storage, Storage, Storage]


def check(descriptor: Descriptor) -> Checked:
    if not isinstance(descriptor, Descriptor):
        raise TypeError(f"descriptor must be a brgemm.Descriptor, not {type(descriptor).__name__}")
    m, n, k, lda, ldb, ldc, stride_a, stride_b = (
        arguments.count(getattr(descriptor, name), name) for name in _SIZE_NAMES
    )
    a_dtype, b_dtype = _dtype(descriptor.dtype_a, "dtype_a"), _dtype(descriptor.dtype_b, "dtype_b")
    is_integer = a_dtype.itemsize == b_dtype.itemsize == 1
    if a_dtype != b_dtype and not is_integer:
        raise TypeError(f"dtype_b is {b_dtype}, but dtype_a is {a_dtype}: only 8-bit integers may differ")
    group = 4 // b_dtype.itemsize if checked_flag(descriptor.vnni, "vnni") else 1
    checked_storage(k, n, ldb, "ldb")
    storages = (
        checked_storage(m, k, lda, "lda"),
        Storage(ceil_div(k, group), n * group, ldb * group),
        checked_storage(m, n, ldc, "ldc"),
    )
    a = Operand(a_dtype, lda, 1, block=stride_a)
    b = Operand(b_dtype, group, ldb, block=stride_b, interleave=group)
    product = Product(m, n, k, a, b, np.dtype(np.int32) if is_integer else FLOAT32, ldc)
    return Checked(
        product, np.array([1, _beta(descriptor.beta, is_integer)], product.c_dtype).tobytes(), storages
    )


def _beta(given: float, is_integer: bool) -> float:
    beta = float(arguments.scalar(given, "beta", np.dtype(np.float64))) + 0.0  # -0.0 is the same kernel.
    if is_integer and not (beta.is_integer() and _INT32.min <= beta <= _INT32.max):
        raise ValueError(f"beta must be a 32-bit integer when A and B are integers, not {given!r}")
    return beta


def _dtype(given: DTypeLike, name: str) -> DType:
    try:
        dtype = dtype_named(given) if isinstance(given, str) else np.dtype(given)
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be one of {', '.join(_DTYPES)}, not {given!r}") from None
    require_dtype(dtype, _DTYPES, name)
    return dtype
