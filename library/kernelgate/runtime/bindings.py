"""Sets a kernel's arguments again, less those that it still holds from the same launch."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pyopencl as cl


class KernelObject:
    """One thread's kernel, and what it is known to hold."""

    __slots__ = ("holder", "kernel", "scalars")

    def __init__(self, kernel: cl.Kernel) -> None:
        self.kernel = kernel
        self.holder: object = None
        """The token of the binding that last set all of its arguments."""
        self.scalars = b""


class Varying(NamedTuple):
    """An argument that differs from call to call."""

    place: int
    """In the call's values. The first of those is its scalars, and the rest are buffers."""


class Binding:
    """The arguments of a captured launch, for one thread."""

    __slots__ = ("_arguments", "_buffers", "_token", "_varying", "kernels")

    def __init__(self, arguments: Sequence[Any]) -> None:
        self._arguments = list(arguments)
        self._varying = [(index, each.place) for index, each in enumerate(arguments) if type(each) is Varying]
        self._buffers = [(index, place) for index, place in self._varying if place]
        self._token = object()  # A kernel outlives the binding, and must not keep its buffers alive.
        self.kernels: list[KernelObject | None] = [None, None]
        """On the queue's device and on the inline one, once the launch has run there."""

    def arguments(self, values: Sequence[Any]) -> list[Any]:
        arguments = self._arguments.copy()
        for index, place in self._varying:
            arguments[index] = values[place]
        return arguments

    def bind(self, own: KernelObject, values: Sequence[Any]) -> None:
        kernel = own.kernel
        if own.holder is self._token and own.scalars == values[0]:
            for index, place in self._buffers:
                kernel.set_arg(index, values[place])
        else:
            own.holder = None
            kernel.set_args(*self.arguments(values))
            own.holder, own.scalars = self._token, values[0]
