"""What is known of a model's values."""

import functools
from dataclasses import dataclass, field
from typing import Any, Protocol

import onnx
from numpy.typing import NDArray
from onnx import helper

from kernelgate.models.dims import Dims, declared_dims
from kernelgate.models.errors import LeftOutError
from kernelgate.models.nodes import Shape


@dataclass(frozen=True)
class Tensor:
    """What is known of one value in a model."""

    type: onnx.TypeProto = field(default_factory=onnx.TypeProto)
    value: NDArray[Any] | None = None
    is_constant: bool = False
    """Whether it is the same in every call with these sizes."""
    is_dynamic: bool = False
    """Whether it comes from an input with an open dimension, so that a runtime works it out in every call."""
    needs: frozenset[str] = frozenset()
    """The open dimensions that keep its shape or its value unknown."""
    cause: str | None = None
    """Why else its shape is unknown."""
    misfits: bool = False
    """Whether that is because the model cannot run at these sizes."""
    is_external: bool = False
    """Whether its value would be known, if the model's external data were read."""
    is_quantised: bool = False
    """Whether it only stands for integers, which a runtime hands straight to the next operator."""

    @functools.cached_property
    def dims(self) -> Dims | None:
        return declared_dims(onnx.ValueInfoProto(type=self.type))

    @property
    def shape(self) -> Shape | None:
        sizes = tuple(dim for dim in self.dims or () if isinstance(dim, int))
        return sizes if sizes == self.dims else None

    @property
    def holds_sizes(self) -> bool:
        """Whether it is a few known integers or truth values, or one known number such as a scale."""
        return self.value is not None and (self.value.dtype.kind in "iub" or self.value.size <= 1)

    @property
    def dtype(self) -> str:
        code = self.type.tensor_type.elem_type
        return helper.tensor_dtype_to_np_dtype(code).name if code else "an unknown dtype"


class Tensors(Protocol):
    """A model's values, by name."""

    def __getitem__(self, name: str, /) -> Tensor: ...


def shape_of(name: str, tensors: Tensors) -> Shape:
    tensor = tensors[name]
    if tensor.shape is None:
        raise LeftOutError(str(tensor.cause))
    return tensor.shape
