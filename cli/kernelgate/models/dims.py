"""Matches the sizes that a user gives to the dimensions that a model leaves open."""

import re
from collections.abc import Collection, Mapping, Sequence

import onnx

from kernelgate.models.errors import ModelError
from kernelgate.planning.limits import LARGEST_SIZE

Dims = tuple[int | str, ...]


def declared_dims(value: onnx.ValueInfoProto) -> Dims | None:
    """None when even the rank is unknown. A dimension with neither a size nor a name is called `x[0]`."""
    if not value.type.tensor_type.HasField("shape"):
        return None
    return tuple(
        dim.dim_value
        if dim.HasField("dim_value") and dim.dim_value >= 0
        else _name(dim.dim_param, value.name, at)
        for at, dim in enumerate(value.type.tensor_type.shape.dim)
    )


def _name(given: str, tensor: str, axis: int) -> str:
    return given if given not in ("", "?") else f"{tensor}[{axis}]"


def open_dims(graph: onnx.GraphProto) -> list[str]:
    """Those of its inputs, in order."""
    weights = {each.name for each in graph.initializer}
    dims = (dim for each in graph.input if each.name not in weights for dim in declared_dims(each) or ())
    return list(dict.fromkeys(dim for dim in dims if isinstance(dim, str)))


def read_dims(typed: Sequence[str], names: Collection[str]) -> dict[str, int]:
    """Takes texts of NAME=SIZE. The start of a name will do where only one has it."""
    sizes: dict[str, int] = {}
    for text in typed:
        given, _, size = (part.strip() for part in text.rpartition("="))
        if not (given and re.fullmatch("[0-9]{1,10}", size) and int(size) <= LARGEST_SIZE):
            raise ModelError(f"--dim {text!r} must be like batch=1, with a size from 0 to {LARGEST_SIZE:,}")
        if sizes.setdefault(name := _meant(given, names), int(size)) != int(size):
            raise ModelError(f"--dim gives {name} both {sizes[name]} and {size}: keep one")
    return {name: sizes[name] for name in names if name in sizes}


def _meant(given: str, names: Collection[str]) -> str:
    folded = given.casefold()
    for matching in (
        [name for name in names if name == given],
        [name for name in names if name.casefold() == folded],
        [name for name in names if name.casefold().startswith(folded)],
    ):
        if len(matching) > 1:
            raise ModelError(f"--dim {given} could mean {' or '.join(matching)}: give the whole name")
        if matching:
            return matching[0]
    remedy = f"use {', '.join(names)}" if names else "its inputs have none, so drop it"
    raise ModelError(f"--dim {given} is no open dimension of the model: {remedy}")


def filled(dims: Dims, sizes: Mapping[str, int]) -> Dims:
    return tuple(sizes.get(dim, dim) if isinstance(dim, str) else dim for dim in dims)
