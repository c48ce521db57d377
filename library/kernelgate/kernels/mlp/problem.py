"""A multilayer perceptron at one batch size."""

from typing import NamedTuple

from kernelgate.kernels.elements import DType


class Network(NamedTuple):
    batch: int
    widths: tuple[int, ...]
    """The input's, then each layer's."""
    x_ld: int
    dtype: DType
    biased: tuple[bool, ...]
    activation: str
