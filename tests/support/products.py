"""Runs one batch of matrix products between guard zones, and compares it with float64 numpy."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np
from numpy.lib.stride_tricks import as_strided

from kernelgate.kernels import brgemm, gemm_batched, gemm_strided_batched, matmul
from tests.support.checks import random_values
from tests.support.guarded import GUARD, Guarded


def widened(values):
    return values.astype(complex if values.dtype.kind == "c" else float)


def assert_within_rounding(actual, expected, magnitude, dtype):
    """`magnitude` is the sum of the terms' sizes. Sums are float32 at least, and are rounded once."""
    stored = float(ml_dtypes.finfo(dtype).eps)
    allowed = 16 * min(stored, 2**-23) * magnitude + (stored * np.abs(expected) / 2 + 2**-25) * (
        stored > 2**-23
    )
    error = np.abs(widened(actual) - expected)
    assert (error <= allowed).all(), f"{np.count_nonzero(~(error <= allowed))} of {error.size} are wrong"


@dataclass
class Batch:
    m: int
    n: int
    k: int
    count: int = 2
    layout: str = "row"
    a_transp: bool | str = False
    b_transp: bool | str = False
    lds: tuple | None = None
    offset: int = 0
    alpha: complex = 1.0
    beta: complex = 0.0
    dtype: object = np.float32
    guard: int = GUARD

    def __post_init__(self):
        self.shapes = (self.m, self.k), (self.k, self.n), (self.m, self.n)
        self.by_rows = [
            (self.layout == "row") != bool(flag) for flag in (self.a_transp, self.b_transp, False)
        ]
        self.stored = [
            shape if rows else shape[::-1] for shape, rows in zip(self.shapes, self.by_rows, strict=True)
        ]
        self.lds = self.lds or tuple(length for _, length in self.stored)
        self.strides = [lines * ld for (lines, _), ld in zip(self.stored, self.lds, strict=True)]

    @property
    def is_valid(self):
        return all(ld >= length for (_, length), ld in zip(self.stored, self.lds, strict=True))

    def operands(self, queue):
        """Each ends with its last matrix's last element."""
        spare = [
            max(ld - length, 0) * bool(lines)
            for (lines, length), ld in zip(self.stored, self.lds, strict=True)
        ]
        sizes = [
            self.offset + self.count * stride - less for stride, less in zip(self.strides, spare, strict=True)
        ]
        return [
            Guarded(queue, random_values(size, self.dtype, seed), self.guard * (1 + seed))
            for seed, size in enumerate(sizes)
        ]

    def matrices(self, flat, side):
        steps = (self.lds[side], 1) if self.by_rows[side] else (1, self.lds[side])
        strides = [flat.itemsize * step for step in (self.strides[side], *steps)]
        return as_strided(flat[self.offset :], (self.count, *self.shapes[side]), strides)

    def check(self, queue, variant="auto", listed=False):
        """A listed batch takes its matrices backwards, and each has other scalars."""
        a, b, c = self.operands(queue)
        sizes, arrays, forms = (
            (self.m, self.n, self.k),
            (a.array, b.array, c.array),
            (self.a_transp, self.b_transp),
        )
        steps, keywords = np.arange(self.count), {"layout": self.layout, "variant": variant}
        alphas, betas = (scalar + steps * listed for scalar in (self.alpha, self.beta))
        if listed:
            offsets = [self.offset + steps[::-1] * stride for stride in self.strides]
            gemm_batched(
                queue, *sizes, *arrays, alphas[::-1], betas[::-1], *self.lds, *offsets, *forms, **keywords
            )
        else:
            placing = (*self.lds, *self.strides, self.alpha, self.beta, *forms, *[self.offset] * 3)
            gemm_strided_batched(queue, *sizes, self.count, *arrays, *placing, **keywords)
        left, right = (self.matrices(widened(each.host), side) for side, each in enumerate((a, b)))
        left, right = (
            each.conj() if form == "conj" else each for each, form in zip((left, right), forms, strict=True)
        )
        expected, magnitude = widened(c.host), np.zeros(c.host.size)
        old, alphas, betas = self.matrices(expected, 2), alphas[:, None, None], betas[:, None, None]
        self.matrices(magnitude, 2)[:] = abs(alphas) * (abs(left) @ abs(right)) + abs(betas * old)
        old[:] = alphas * (left @ right) + betas * old
        result = c.read()
        assert_within_rounding(result, expected, magnitude, self.dtype)
        return result, magnitude


def check_matmul(
    queue, a_shape, b_shape, a_view=None, b_view=None, variant="auto", dtype=np.float32, guard=GUARD
):
    a, b = (
        Guarded(queue, random_values(shape, dtype, seed), guard)
        for seed, shape in enumerate((a_shape, b_shape))
    )
    left, right = (view(each.host) if view else each.host for each, view in ((a, a_view), (b, b_view)))
    expected = np.asarray(widened(left) @ widened(right))
    out = Guarded(queue, np.full(expected.shape, np.nan, dtype), guard)
    assert matmul(a.view(left), b.view(right), out=out.array, variant=variant) is out.array
    assert_within_rounding(out.read(), expected, abs(widened(left)) @ abs(widened(right)), dtype)


def check_brgemm(
    queue, descriptor, batch, variant="auto", offsets=(0, 0, 0), guard=GUARD, values=random_values
):
    """Returns the result and the reference. Every element is found by the descriptor's own formula."""
    d, group = descriptor, 4 // np.dtype(descriptor.dtype_b).itemsize if descriptor.vnni else 1
    block, row, k, column = np.ogrid[:batch, : d.m, : d.k, : d.n]
    places = (
        (block * d.stride_a + row * d.lda + k)[..., 0] + offsets[0],
        (block * d.stride_b + (k - k % group) * d.ldb + group * column + k % group)[:, 0] + offsets[1],
        (row * d.ldc + column)[0, :, 0] + offsets[2],
    )
    is_integer = np.dtype(d.dtype_a).kind in "iu"
    dtypes, spare = (d.dtype_a, d.dtype_b, np.int32 if is_integer else np.float32), (0, -d.k % group, 0)
    a, b, c = (
        Guarded(queue, values(at.max(initial=0) + 1 + more, dtype, seed), guard)
        for seed, (at, dtype, more) in enumerate(zip(places, dtypes, spare, strict=True))
    )
    starts = dict(zip(("a_offset", "b_offset", "c_offset"), offsets, strict=True))
    brgemm.execute(brgemm.dispatch(d, queue), a.array, b.array, c.array, batch, **starts, variant=variant)
    left, right, expected = widened(a.host)[places[0]], widened(b.host)[places[1]], widened(c.host)
    magnitude = np.zeros(expected.shape)
    magnitude[places[2]] = (abs(left) @ abs(right)).sum(axis=0) + abs(d.beta * expected[places[2]])
    expected[places[2]] = (left @ right).sum(axis=0) + d.beta * expected[places[2]]
    result = c.read()
    if is_integer:
        np.testing.assert_array_equal(result, expected.astype(np.int64).astype(np.int32))
    else:
        assert_within_rounding(result, expected, magnitude, np.float32)
    return result, expected
