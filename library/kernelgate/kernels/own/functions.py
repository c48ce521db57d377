"""A user's plain function that stands beside the kernels, and its configurations."""

import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

from kernelgate.kernels.own.signatures import Problem
from kernelgate.planning import DeviceTraits
from kernelgate.planning.parameters import Configuration, space_of
from kernelgate.planning.variants import admitted_values

ARRAY_KINDS = ("cupy", "numpy", "opencl", "torch")

# A run times every one of them on every case.
_MOST_CONFIGURATIONS = 256


class Function(NamedTuple):
    """A variant or a peer that is called as it is, on arrays of its own kind."""

    name: str
    call: Callable[..., Any]
    arrays: str
    is_peer: bool

    def configurations(self) -> list[str]:
        """Its defaults come first. Without tunable parameters, its name is its only configuration."""
        space = space_of(self.call)
        found = list(itertools.islice(space.possible(), _MOST_CONFIGURATIONS + 1))
        if not 0 < len(found) <= _MOST_CONFIGURATIONS:
            count = f"over {_MOST_CONFIGURATIONS} configurations" if found else "no configuration"
            raise ValueError(f"the function {self.name} has {count}: change its values, or its where=")
        found.sort(key=lambda values: values != space.defaults)
        return [str(Configuration.of(self.name, values)) for values in found]

    def configured(self, configuration: str, problem: Problem, device: DeviceTraits) -> Callable[..., Any]:
        """What takes the inputs alone."""
        values = admitted_values(self.call, Configuration.parse(configuration), problem, device)
        return functools.partial(self.call, **values)
