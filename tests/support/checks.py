"""Runs one call between guard zones and compares it with float64 numpy."""

import itertools

import ml_dtypes
import numpy as np

from kernelgate.graph import Executor, evaluate, shapes
from kernelgate.kernels import Mlp, attention, axpy_batched, axpy_strided_batched, reduce
from tests.support.guarded import GUARD, Guarded


def random_values(shape, dtype, seed=0):
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return rng.integers(limits.min, limits.max, shape, dtype)
    values = rng.standard_normal(shape) + (1j * rng.standard_normal(shape) if dtype.kind == "c" else 0)
    return np.asarray(values).astype(dtype)


def reducible_values(shape, dtype, op, seed=0):
    """Floats whose sums and products are exact in any order, so one lost or doubled element shows."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind in "iu" and op == "prod":
        return np.asarray(random_values(shape, dtype, seed) | 1)  # Odd factors never wrap to zero.
    if dtype.kind in "iu" or op in ("max", "min"):
        return np.asarray(random_values(shape, dtype, seed))
    if op != "prod":
        return np.asarray(rng.choice([-3, -2, -1, 1, 2, 3], shape)).astype(dtype)
    values = np.asarray(rng.choice([-1.0, 1.0], shape))
    if values.size:
        values.flat[rng.integers(values.size, size=8)] = [2, 0.5, 2, 2, -2, 0.5, 4, 3]
    return values.astype(dtype)


def check_reduce(queue, values, op, axis, variant, view=lambda array: array, keepdims=False, guard=GUARD):
    source = Guarded(queue, values, guard)
    host = view(source.host)
    is_integer = values.dtype.kind in "iu"
    expected = np.asarray(
        getattr(np, op)(host if is_integer else host.astype(float), axis, keepdims=keepdims)
    )
    dtype = expected.dtype if is_integer else values.dtype
    out = Guarded(queue, np.full(expected.shape, 99, dtype))
    result = reduce(source.view(host), op, axis, keepdims, out=out.array, variant=variant)
    assert result is out.array
    if op == "mean":
        eps = float(ml_dtypes.finfo(dtype).eps)
        lost_to_rounding = 1e-12 * np.abs(host.astype(float)).max(initial=0)
        tolerance = lost_to_rounding + float(ml_dtypes.finfo(dtype).smallest_subnormal)
        np.testing.assert_allclose(out.read().astype(float), expected, rtol=3 * eps, atol=tolerance)
    else:
        wide = dtype if is_integer else float
        np.testing.assert_array_equal(out.read().astype(wide), expected.astype(dtype).astype(wide))
    assert source.is_untouched()


def check_axpy(queue, dtype, n, x_offsets, y_offsets, alphas, x_inc, y_inc, call, guard=GUARD):
    """`call(x, y)` must make the update that the other arguments describe, and no other."""
    x = Guarded(queue, random_values(max(x_offsets) + (n - 1) * x_inc + 1, dtype, 1), guard)
    y = Guarded(queue, random_values(max(y_offsets) + (n - 1) * y_inc + 1, dtype, 2), guard)
    wide = complex if np.dtype(dtype).kind == "c" else float
    expected, allowed = y.host.astype(wide), np.zeros(y.host.size)
    for x_offset, y_offset, alpha in zip(x_offsets, y_offsets, alphas, strict=True):
        term = alpha * x.host[x_offset::x_inc][:n].astype(wide)
        allowed[y_offset::y_inc][:n] = np.abs(term) + np.abs(expected[y_offset::y_inc][:n])
        expected[y_offset::y_inc][:n] += term
    call(x.array, y.array).wait()
    error = np.abs(y.read().astype(wide) - expected)
    assert (error <= 3 * float(ml_dtypes.finfo(dtype).eps) * allowed).all()
    assert x.is_untouched()


def check_listed_axpy(queue, variant, dtype, n, x_offsets, y_offsets, alphas, x_inc=1, y_inc=1):
    def call(x, y):
        return axpy_batched(queue, n, x, y, alphas, x_offsets, y_offsets, x_inc, y_inc, variant=variant)

    check_axpy(queue, dtype, n, x_offsets, y_offsets, alphas, x_inc, y_inc, call)


def check_strided_axpy(queue, variant, dtype, n, count, strides, offsets=(0, 0), incs=(1, 1), guard=GUARD):
    alpha = 2.42 + 3.14j if np.dtype(dtype).kind == "c" else 3.14

    def call(x, y):
        return axpy_strided_batched(queue, n, count, x, y, alpha, *strides, *offsets, *incs, variant=variant)

    starts = [
        [offset + b * stride for b in range(count)] for offset, stride in zip(offsets, strides, strict=True)
    ]
    check_axpy(queue, dtype, n, *starts, [alpha] * count, *incs, call, guard)


def random_layers(widths, seed=0):
    rng = np.random.default_rng(seed)
    shapes = list(itertools.pairwise(widths))
    weights = [(rng.standard_normal(shape) / np.sqrt(shape[0])).astype(np.float32) for shape in shapes]
    return weights, [rng.standard_normal(n).astype(np.float32) for _, n in shapes]


def mlp_reference(x, weights, biases, activation):
    x = x.astype(float)
    for weight, bias in zip(weights, biases, strict=True):
        x = x @ weight.astype(float) + (0 if bias is None else bias.astype(float))
        x = {"relu": np.maximum(x, 0), "sigmoid": 0.5 + 0.5 * np.tanh(x / 2), "none": x}[activation]
    return x


def check_mlp(
    queue, variant, x_shape, widths, activation="relu", view=lambda array: array, guard=GUARD, dtype="f4"
):
    weights, biases = ([each.astype(dtype) for each in own] for own in random_layers(widths))
    x = Guarded(queue, random_values(x_shape, dtype, 3), guard)
    host = view(x.host)
    expected = mlp_reference(host, weights, biases, activation)
    out = Guarded(queue, np.full(expected.shape, np.nan, dtype))
    Mlp(queue, weights, biases, activation)(x.view(host), out=out.array, variant=variant)
    eps = float(ml_dtypes.finfo(dtype).eps)
    rtol, atol = (0, 2e-5) if np.dtype(dtype) == np.float32 else (eps, 2 * eps)
    np.testing.assert_allclose(out.read().astype(float), expected, rtol=rtol, atol=atol)
    assert x.is_untouched()


def attention_reference(q, k, v, mask=None, scale=None, is_causal=False):
    """As PyTorch's manual defines it."""
    q, k, v = (each.astype(float) for each in (q, k, v))
    if q.ndim == 4 and q.shape[1]:
        k, v = (each.repeat(q.shape[1] // each.shape[1], axis=1) for each in (k, v))
    scores = q @ k.swapaxes(-1, -2) * (scale or q.shape[-1] ** -0.5)
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask.astype(float)
    if is_causal:
        scores = np.where(np.tri(*scores.shape[-2:], dtype=bool), scores, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True, initial=-1e300))
    return weights @ v / np.maximum(weights.sum(-1, keepdims=True), 1e-300)


def check_attention(
    queue, shape, dtype="f4", mask=None, view=lambda array: array, guard=GUARD, key_heads=None, **options
):
    """`shape` is batch, heads, queries, keys, width and v's width. `view` changes the order in memory."""
    batch, heads, m, keys, width, value_width = shape
    sizes = [(heads, m, width), (key_heads or heads, keys, width), (key_heads or heads, keys, value_width)]
    # Larger queries make the weights uneven, so that a wrong one shows.
    values = [
        (random_values((batch, *size), float, seed) * (1 if seed else 3)).astype(dtype)
        for seed, size in enumerate(sizes)
    ]
    stored = [Guarded(queue, view(each), guard) for each in values]
    arrays = [each.view(view(each.host)) for each in stored]
    if mask is not None:
        stored.append(Guarded(queue, mask if mask.dtype == bool else mask.astype(dtype), guard))
        values.append(stored[-1].host)
        arrays.append(stored[-1].array)
    expected = attention_reference(*values, scale=options.get("scale"), is_causal=options.get("is_causal"))
    out = Guarded(queue, np.full(expected.shape, np.nan, dtype), guard)
    assert attention(*arrays, out=out.array, **options) is out.array
    # Unfused, scores of up to 16 are rounded to the dtype.
    roundings = 20 if options.get("variant") == "unfused" else 2
    tolerance = 3e-5 if np.dtype(dtype) == np.float32 else roundings * float(ml_dtypes.finfo(dtype).eps)
    np.testing.assert_allclose(out.read().astype(float), expected, rtol=0, atol=tolerance)
    assert all(each.is_untouched() for each in stored)


def graph_inputs(graph, sizes):
    return {
        name: random_values(shapes.resolve(node.shape, sizes), node.dtype, seed)
        for seed, (name, node) in enumerate(graph.inputs.items())
    }


def graph_checker(queue, graph, guard=GUARD, view=lambda array: array, **options):
    """A function of the dynamic sizes, which runs one executor. `view` changes the order in memory."""
    executor = Executor(queue, graph, **options)

    def check(**sizes):
        values = graph_inputs(graph, sizes)
        stored = {name: Guarded(queue, view(each), guard) for name, each in values.items()}
        results = executor({name: each.view(view(each.host)) for name, each in stored.items()})
        expected = evaluate(graph, values)
        assert results.keys() == expected.keys()
        for name, wanted in expected.items():
            assert (str(results[name].dtype), results[name].shape) == (
                graph.outputs[name].dtype,
                wanted.shape,
            )
            eps = (
                1e-5 if results[name].dtype == np.float32 else float(ml_dtypes.finfo(results[name].dtype).eps)
            )
            tolerance = 8 * eps * np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
            np.testing.assert_allclose(results[name].get().astype(float), wanted, rtol=0, atol=tolerance)
        assert all(each.is_untouched() for each in stored.values())

    check.executor = executor
    return check
