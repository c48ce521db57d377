"""What a heuristic may know about a device."""

from dataclasses import dataclass
from typing import Literal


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
