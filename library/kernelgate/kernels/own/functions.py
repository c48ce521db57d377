"""A user's plain function that stands beside the kernels, and its configurations."""

import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

from kernelgate.kernels.own.signatures import Problem
from kernelgate.planning import DeviceTraits, UnsupportedError
from kernelgate.planning.parameters import Configuration, space_of

ARRAY_KINDS = ("cupy", "numpy", "opencl", "torch")

# A run times every one of them on every case.
_MOST_CONFIGURATIONS = 256


class Function(NamedTuple):
    """A variant or a peer that is called as it is, on arrays of its own kind."""

    name: str
    call: Callable[..., Any]
    arrays: str
    is_peer: bool
    place: str
    """The file and the line that define it."""

    def configurations(self) -> list[str]:
        """Its bare name comes first. That stands for its defaults, so a gate sees a change of those."""
        if not (space := space_of(self.call)).choices:
            return [self.name]
        found = list(itertools.islice(space.possible(), _MOST_CONFIGURATIONS + 1))
        if not 0 < len(found) <= _MOST_CONFIGURATIONS:
            count = f"over {_MOST_CONFIGURATIONS} configurations" if found else "no configuration"
            raise ValueError(f"{self.place}: {self.name} has {count}: change its values, or its where=")
        return [self.name, *(str(Configuration.of(self.name, values)) for values in found)]

    def full_name(self, configuration: str) -> str:
        return str(
            Configuration.of(self.name, space_of(self.call).values_of(Configuration.parse(configuration)))
        )

    def configured(self, configuration: str, problem: Problem, device: DeviceTraits) -> Callable[..., Any]:
        """What takes the inputs alone."""
        space = space_of(self.call)
        if not space.admits(values := space.values_of(Configuration.parse(configuration)), problem, device):
            raise UnsupportedError("its constraints rule out this problem or device")
        return functools.partial(self.call, **values)
