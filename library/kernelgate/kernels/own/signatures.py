"""The signature of a user's operation, and the problems that it describes."""

import keyword
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from kernelgate.kernels.elements import INTEGERS, DType, dtype_name, dtype_named
from kernelgate.planning.limits import FLOATS

DTYPES = (*FLOATS, *INTEGERS)

_ARRAY = r"(\w*)\(([\w,]*)\)"
_EXAMPLE = '"(rows,width),(width)->(rows,width)"'


class Problem:
    """The sizes of one call, as attributes under the signature's names, and its `dtype`."""

    dtype: DType

    def __init__(self, dtype: DType, sizes: Mapping[str, int]) -> None:
        vars(self).update(sizes, dtype=dtype)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> int: ...

    def __repr__(self) -> str:
        return f"Problem({', '.join(f'{name}={value}' for name, value in vars(self).items())})"


class ArrayType(NamedTuple):
    """One array of a signature."""

    dims: tuple[str | int, ...]
    fixed_dtype: DType | None
    """None if it has the problem's."""

    def shape(self, problem: Problem) -> tuple[int, ...]:
        return tuple(dim if isinstance(dim, int) else getattr(problem, dim) for dim in self.dims)

    def dtype(self, problem: Problem) -> DType:
        return problem.dtype if self.fixed_dtype is None else self.fixed_dtype


class Signature(NamedTuple):
    """The arrays that an operation takes, by name, and the one that it gives."""

    inputs: Mapping[str, ArrayType]
    result: ArrayType

    @classmethod
    def parse(cls, text: str, names: Sequence[str]) -> Self:
        """`text` is as for numpy's generalised ufuncs. `names` are the inputs'."""
        bare = "".join(text.split()) if isinstance(text, str) else ""
        if not re.fullmatch(rf"{_ARRAY}(,{_ARRAY})*->{_ARRAY}", bare):
            raise ValueError(f"the signature must be like {_EXAMPLE}, with one result, not {text!r}")
        *inputs, result = (_array_type(*each) for each in re.findall(_ARRAY, bare))
        if len(inputs) != len(names):
            raise ValueError(
                f"the signature has {len(inputs)} inputs, but the reference takes ({', '.join(names)})"
            )
        return cls(dict(zip(names, inputs, strict=True)), result)

    @property
    def sizes(self) -> list[str]:
        """Those that the inputs give, in the order in which they first appear."""
        dims = (dim for each in self.inputs.values() for dim in each.dims)
        return list(dict.fromkeys(dim for dim in dims if isinstance(dim, str)))

    def sizes_of(self, arrays: Sequence[Any]) -> dict[str, int]:
        """Refuses arrays whose shapes do not fit the signature."""
        sizes: dict[str, int] = {}
        for (name, declared), array in zip(self.inputs.items(), arrays, strict=True):
            fits = len(array.shape) == len(declared.dims) and all(
                size == (dim if isinstance(dim, int) else sizes.setdefault(dim, int(size)))
                for dim, size in zip(declared.dims, array.shape, strict=True)
            )
            if not fits:
                wanted = (f"{dim}={sizes[dim]}" if dim in sizes else str(dim) for dim in declared.dims)
                raise ValueError(f"{name} must have shape [{', '.join(wanted)}], not {array.shape}")
        return sizes

    def dtype_of(self, arrays: Sequence[Any], allowed: Sequence[str]) -> DType:
        """Refuses arrays whose dtypes do not fit the signature."""
        typed = list(zip(self.inputs, self.inputs.values(), arrays, strict=True))
        shared = [array.dtype for _, declared, array in typed if declared.fixed_dtype is None]
        dtype = shared[0] if shared and dtype_name(shared[0]) in allowed else dtype_named(allowed[0])
        for name, declared, array in typed:
            wanted = dtype if declared.fixed_dtype is None else declared.fixed_dtype
            if array.dtype != wanted:
                raise TypeError(
                    f"{name} has dtype {array.dtype}, not {wanted}; the dtypes are {', '.join(allowed)}"
                )
        return dtype


def _array_type(dtype: str, dims: str) -> ArrayType:
    if dtype and dtype not in DTYPES:
        raise ValueError(f"the signature has the dtype {dtype!r}: use {', '.join(DTYPES)}")
    names = dims.removesuffix(",").split(",") if dims else []
    for name in names:
        if not (name.isdecimal() or name.isidentifier()) or keyword.iskeyword(name) or name == "dtype":
            raise ValueError(f"the signature cannot call a size {name!r}")
    sizes = tuple(int(name) if name.isdecimal() else name for name in names)
    return ArrayType(sizes, dtype_named(dtype) if dtype else None)
