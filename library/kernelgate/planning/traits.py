"""What a heuristic may know about a device."""

from dataclasses import dataclass
from typing import Literal

from kernelgate.planning.integers import power_of_two_at_most

# Eight warps: enough to hide latency, and few enough for any GPU's registers.
_GROUP_SIZE = 256


@dataclass(frozen=True, kw_only=True)
class DeviceTraits:
    kind: Literal["cpu", "gpu"]
    compute_units: int
    max_group_size: int
    local_bytes: int
    has_float64: bool
    has_device_fence: bool
    """Whether a kernel can order memory between the work-groups of one launch."""
    vector_floats: int
    """Floats in the widest register that the CPU compiler really uses."""
    has_tensor_cores: bool = False
    """Whether inline PTX reaches them, and asynchronous copies, as on NVIDIA's Ampere and later."""
    has_wgmma: bool = False
    """Whether it also reaches Hopper's warpgroup products, tensor copies (TMA) and larger local memory."""
    name: str = ""
    """What a tuning file knows the device by."""

    def __hash__(self) -> int:
        """Every call looks its plan up by this, and a process has few devices."""
        return self.compute_units

    @property
    def group_size(self) -> int:
        """The size of work-group for a GPU kernel with no reason to choose another."""
        return min(_GROUP_SIZE, power_of_two_at_most(self.max_group_size))
