"""A multilayer perceptron at one batch size, and the plan that runs it in one launch."""

from typing import NamedTuple

from kernelgate.kernels.elements import DType
from kernelgate.runtime.launcher import Launch

MOST_LAYERS = 8
"""Of a network that runs in one launch."""


class Network(NamedTuple):
    batch: int
    widths: tuple[int, ...]
    """The input's, then each layer's."""
    x_ld: int
    dtype: DType
    biased: tuple[bool, ...]
    activation: str
    starts_on_packet: bool = True
    """Whether x does."""


class Chain(NamedTuple):
    """The plan of one launch for all layers."""

    launch: Launch
    hidden_bytes: int = 0
    """Of the scratch memory for all layers' outputs but the last, if the kernel takes any."""
    takes_tickets: bool = False
