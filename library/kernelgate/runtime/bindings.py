"""A captured launch's arguments, of which a kernel that has just run it needs only the buffers again."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pyopencl as cl

Grid = tuple[tuple[int, ...], tuple[int, ...]]
"""The work-items along each dimension: in all, and in one work-group."""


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
    """The arguments and the sizes of a captured launch, for one thread."""

    __slots__ = ("_arguments", "_varying", "buffers", "group", "items", "kernels", "token")

    def __init__(self, arguments: Sequence[Any], grid: Grid) -> None:
        self._arguments = list(arguments)
        self._varying = [(index, each.place) for index, each in enumerate(arguments) if type(each) is Varying]
        self.buffers = [(index, place) for index, place in self._varying if place]
        self.items, self.group = grid
        self.token = object()
        """Stands for the binding in a kernel, which outlives it and must not keep its buffers alive."""
        self.kernels: list[KernelObject | None] = [None, None]
        """On the queue's device and on the inline one, once the launch has run there."""

    def arguments(self, values: Sequence[Any]) -> list[Any]:
        arguments = self._arguments.copy()
        for index, place in self._varying:
            arguments[index] = values[place]
        return arguments

    def set_all(self, own: KernelObject, values: Sequence[Any]) -> None:
        own.holder = None
        own.kernel.set_args(*self.arguments(values))
        own.holder, own.scalars = self.token, values[0]
