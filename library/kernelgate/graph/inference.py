"""Each operation's rule: checks its operands and attributes, and gives the result's shape and dtype."""

import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from kernelgate.graph import shapes
from kernelgate.graph.shapes import Dim, Shape
from kernelgate.planning.expressions import Term
from kernelgate.planning.limits import (
    ACTIVATIONS,
    MOST_AXES,
    REDUCTIONS,
    SINGLES,
    WIDEST_ATTENTION,
    checked_flag,
    checked_scale,
    checked_size,
    heads_nest,
    is_integer,
)
from kernelgate.planning.split import MIN_KERNEL_M, SPLIT_M

ACTIVATION_OPS = ACTIVATIONS[1:]
UNARY = ("negative", "exp", *ACTIVATION_OPS)
BINARY = ("add", "subtract", "multiply", "divide", "maximum", "minimum")
ELEMENTWISE = UNARY + BINARY


class Typed(Protocol):
    @property
    def shape(self) -> Shape: ...
    @property
    def dtype(self) -> str: ...


Inferred = tuple[Shape, dict[str, Any]]
"""The result's shape, and the attributes in their one spelling."""


def infer(
    op: str, inputs: Sequence[Typed], attributes: Mapping[str, Any]
) -> tuple[Shape, str, dict[str, Any]]:
    dtypes = [each.dtype for each in inputs]
    if op == "attention" and dtypes[3:] == ["bool"]:
        dtypes.pop()
    if "bool" in dtypes and op not in ("reshape", "transpose"):
        raise ValueError("a boolean node can only be reshaped, transposed, or the mask of `attention`")
    if len(set(dtypes)) > 1:
        raise ValueError("their dtypes differ")
    shape, checked = _RULES[op](*(each.shape for each in inputs), **attributes)
    if len(shape) > MOST_AXES:
        raise ValueError(f"the result has {len(shape)} axes; the limit is {MOST_AXES}")
    return shape, inputs[0].dtype if inputs else checked["dtype"], checked


def is_number(value: object) -> bool:
    is_bfloat16 = isinstance(value, np.generic) and value.dtype.name == "bfloat16"
    return is_bfloat16 or (isinstance(value, numbers.Real) and not isinstance(value, bool))


def _dtype(dtype: Any) -> str:
    name = dtype if isinstance(dtype, str) and dtype in SINGLES else str(np.dtype(dtype))
    if name not in (*SINGLES, "bool"):
        raise ValueError(f"the dtype must be one of {', '.join(SINGLES)}, or bool for a mask, not {name}")
    return name


def _listed(values: Any, what: str) -> tuple[Any, ...]:
    if not isinstance(values, tuple | list | range | np.ndarray):
        raise ValueError(f"{what} must be a list or a tuple, not {values!r}")
    return tuple(values)


def _dim(dim: Any, may_be_product: bool) -> Dim:
    if is_integer(dim) and dim >= 0:
        return int(dim)
    if isinstance(dim, str) and dim.isidentifier():
        return dim
    parts = [part.strip() for part in dim.split("*")] if isinstance(dim, str) and may_be_product else [""]
    if not all(part.isidentifier() or part.isdecimal() for part in parts):
        raise ValueError(f"a dimension is a size from 0 up, or a name such as 'tokens', not {dim!r}")
    return shapes.product(parts)


def _axes(axes: Any, rank: int, what: str) -> tuple[int, ...]:
    listed = (axes,) if is_integer(axes) else _listed(axes, what)
    if not all(is_integer(axis) and -rank <= axis < rank for axis in listed):
        raise ValueError(f"{what} must name axes of a result that has {rank}, not {axes!r}")
    return normalize_axis_tuple(listed, rank, what)


def _input(*, shape: Any, dtype: Any) -> Inferred:
    dims = tuple(_dim(dim, may_be_product=False) for dim in _listed(shape, "shape"))
    return dims, {"shape": dims, "dtype": _dtype(dtype)}


def _constant(*, value: Any, dtype: Any = None) -> Inferred:
    if not isinstance(value, np.ndarray | np.generic):
        raise ValueError(f"value must be a numpy array, not {type(value).__name__}")
    name = _dtype(value.dtype)
    frozen = np.frombuffer(value.tobytes(), value.dtype).reshape(value.shape)
    return frozen.shape, {"value": frozen, "dtype": name}


def _scalar(*, value: float, dtype: str) -> Inferred:
    if math.isnan(value):
        raise ValueError("a number must not be NaN")
    return (), {"value": float(value), "dtype": dtype}


def _elementwise(*operands: Shape) -> Inferred:
    if (shape := shapes.broadcast(operands)) is None:
        raise ValueError("their shapes do not broadcast")
    return shape, {}


def _fused(*operands: Shape, expression: Term) -> Inferred:
    return _elementwise(*operands)[0], {"expression": expression}


def _softmax(*operands: Shape, axis: Any, expression: Term | None = None) -> Inferred:
    shape = _elementwise(*operands)[0]
    if not is_integer(axis):
        raise ValueError(f"axis must be an integer, not {axis!r}")
    prologue = {} if expression is None else {"expression": expression}
    return shape, {"axis": _axes(axis, len(shape), "axis")[0], **prologue}


def _reduce(x: Shape, *, op: str, axes: Any, keepdims: bool) -> Inferred:
    if op not in REDUCTIONS:
        raise ValueError(f"op must be one of {', '.join(REDUCTIONS)}, not {op!r}")
    axes = tuple(range(len(x))) if axes is None else tuple(sorted(_axes(axes, len(x), "axes")))
    if op in ("max", "min") and any(x[axis] == 0 for axis in axes):
        raise ValueError(f"{op} has no identity, so it cannot reduce an empty axis")
    shape = tuple(1 if axis in axes else dim for axis, dim in enumerate(x) if keepdims or axis not in axes)
    return shape, {"op": op, "axes": axes, "keepdims": bool(keepdims)}


def _transpose(x: Shape, *, order: Any) -> Inferred:
    order = _axes(_listed(order, "order"), len(x), "order")
    if len(order) != len(x):
        raise ValueError(f"order must name each of the {len(x)} axes once, not {shapes.show(order)}")
    return tuple(x[axis] for axis in order), {"order": order}


def _reshape(x: Shape, *, shape: Any) -> Inferred:
    asked = _listed(shape, "shape")
    if asked.count(-1) > 1:
        raise ValueError(f"shape may hold one -1, but is {shapes.show(asked)}")
    given = {axis: _dim(dim, may_be_product=True) for axis, dim in enumerate(asked) if dim != -1}
    rest = shapes.quotient(shapes.product(x), shapes.product(given.values()))
    dims = tuple(given.get(axis, rest or 0) for axis in range(len(asked)))
    if (rest is None and -1 in asked) or shapes.product(dims) != shapes.product(x):
        raise ValueError(f"its {shapes.product(x)} elements do not make shape {shapes.show(asked)}")
    if unknown := shapes.factors(dims)[1].keys() - shapes.factors(x)[1].keys():
        raise ValueError(f"its shape has no dimension {min(unknown)!r}")
    return dims, {"shape": dims}


def _matmul(a: Shape, b: Shape) -> Inferred:
    if min(len(a), len(b)) < 2:
        raise ValueError("each needs at least two axes: reshape a vector to one row or column")
    if a[-1] != b[-2]:
        raise ValueError(f"the first has {a[-1]} columns, but the second has {b[-2]} rows")
    return (*_elementwise(a[:-2], b[:-2])[0], a[-2], b[-1]), {}


def _linear(a: Shape, b: Shape, bias: Shape | None = None, *, activation: str) -> Inferred:
    shape = _matmul(a, b)[0]
    if bias is not None and not is_bias(bias, shape):
        raise ValueError(f"the bias must be one row of {shape[-1]}")
    if activation not in ACTIVATIONS:
        raise ValueError(f"activation must be one of {', '.join(ACTIVATIONS)}, not {activation!r}")
    return shape, {"activation": activation}


def is_bias(bias: Shape, shape: Shape) -> bool:
    return len(bias) <= len(shape) and bias[-1:] == shape[-1:] and set(bias[:-1]) <= {1}


def _attention(
    q: Shape,
    k: Shape,
    v: Shape,
    mask: Shape = (),
    *,
    scale: float | None,
    is_causal: bool = False,
    split: str | None = None,
    concurrency: int | None = None,
    min_kernel_m: int = MIN_KERNEL_M,
) -> Inferred:
    """k is as the first product takes it: [..., width, keys]."""
    if min(map(len, (q, k, v))) < 2:
        raise ValueError("q, k and v each need at least two axes")
    if not all(isinstance(width, int) and 1 <= width <= WIDEST_ATTENTION for width in (q[-1], v[-1])):
        raise ValueError(f"the widths must be sizes from 1 to {WIDEST_ATTENTION}, not {q[-1]} and {v[-1]}")
    k, v = _with_all_heads(q, k, v)
    scores = _matmul(q, k)[0]
    if (masked := _elementwise(scores, mask)[0])[-2:] != scores[-2:]:
        raise ValueError(f"the mask does not fit scores of shape {shapes.show(scores)}")
    settings: dict[str, Any] = {"scale": int(q[-1]) ** -0.5 if scale is None else checked_scale(scale)}
    if checked_flag(is_causal, "is_causal"):
        settings["is_causal"] = True
    if split is not None:
        SPLIT_M.check(split, "split")
        given = {} if concurrency is None else {"concurrency": checked_size(concurrency, "concurrency")}
        settings |= {"split": split, **given, "min_kernel_m": checked_size(min_kernel_m, "min_kernel_m")}
    return _matmul(masked, v)[0], settings


def _with_all_heads(q: Shape, k: Shape, v: Shape) -> tuple[Shape, Shape]:
    """k and v, as if each of q's heads had its own."""
    heads, k_heads, v_heads = ((1, *each)[-3] for each in (q, k, v))
    if heads == 1 or {k_heads, v_heads} <= {1, heads}:
        return k, v
    if not (
        isinstance(heads, int)
        and isinstance(k_heads, int)
        and isinstance(v_heads, int)
        and heads_nest(heads, k_heads, v_heads)
    ):
        raise ValueError(
            f"k has {k_heads} heads and v {v_heads}: each must divide q's {heads}, and one the other"
        )
    return (*k[:-3], heads, *k[-2:]), (*v[:-3], heads, *v[-2:])


_RULES: Mapping[str, Callable[..., Inferred]] = {
    "input": _input,
    "constant": _constant,
    "scalar": _scalar,
    **dict.fromkeys(UNARY, lambda x: (x, {})),
    **dict.fromkeys(BINARY, lambda a, b: _elementwise(a, b)),
    "fused": _fused,
    "softmax": _softmax,
    "reduce": _reduce,
    "transpose": _transpose,
    "reshape": _reshape,
    "matmul": _matmul,
    "linear": _linear,
    "attention": _attention,
}
OPS = tuple(_RULES)
