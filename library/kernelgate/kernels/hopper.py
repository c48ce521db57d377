"""What Hopper's kernels share on the host."""

import dataclasses
import functools

from kernelgate.kernels.elements import PACKET_BYTES, TENSOR_CORES, DType, dtype_name
from kernelgate.planning import DeviceTraits
from kernelgate.runtime.launcher import TENSOR_MAPS_A_GROUP, TICKET_COUNTERS
from kernelgate.runtime.programs import Source

GROUPS, COPIES, _PRODUCTS = (
    Source(__package__, f"hopper_{name}.cl") for name in ("groups", "copies", "products")
)
WGMMA = TENSOR_CORES, GROUPS, COPIES, _PRODUCTS
"""All that a kernel on the tensor cores needs."""

VARIANTS = ("ampere", "hopper")
"""The names that are worth measuring only where the device has wgmma."""

CONSUMER_ROWS = 64
WARPS_A_CONSUMER = 4
LINE_BYTES = 128

_WARPGROUP = 128
_LOCAL_BYTES = 227 << 10
# For each consumer warp: its 16 rows of one panel, as floats.
_STAGING_BYTES = 4096
# For aligning the ring, for three maps' drafts, and for three barriers in each of up to 16 stages.
_SPARE_BYTES = 1024 + 3 * 128 + 3 * 8 * 16
_LONGEST_STRIDE = 2**40


def without_wgmma(device: DeviceTraits) -> DeviceTraits:
    return dataclasses.replace(device, has_wgmma=False)


def without_tensor_cores(device: DeviceTraits) -> DeviceTraits:
    return dataclasses.replace(device, has_tensor_cores=False, has_wgmma=False)


def obstacle(dtype: DType, dtypes: tuple[str, ...], device: DeviceTraits) -> str:
    """What a Hopper kernel for those dtypes would need to run here, or nothing."""
    if not device.has_wgmma:
        return "an NVIDIA Hopper GPU, with driver 580 or newer"
    return "" if dtype_name(dtype) in dtypes else f"{' or '.join(dtypes)}, not {dtype}"


def are_mappable(dtype: DType, *strides: int) -> bool:
    """Whether a tensor map takes them."""
    in_bytes = (each * dtype.itemsize for each in strides)
    return all(0 <= each < _LONGEST_STRIDE and not each % PACKET_BYTES for each in in_bytes)


def layout_defines(
    consumers: int, stage_bytes: int, most_stages: int, other_bytes: int = 0
) -> dict[str, int]:
    """The ring takes the local memory that the stagings and a kernel's `other_bytes` leave."""
    fixed_bytes = other_bytes + consumers * WARPS_A_CONSUMER * _STAGING_BYTES + _SPARE_BYTES
    stages = min((_LOCAL_BYTES - fixed_bytes) // stage_bytes, most_stages)
    return {
        "CONSUMERS": consumers,
        "STAGES": stages,
        "STAGE_BYTES": stage_bytes,
        "STAGING_BYTES": _STAGING_BYTES,
        "LOCAL_BYTES": fixed_bytes + stages * stage_bytes,
        "TICKET_COUNTERS": TICKET_COUNTERS,
        "MAPS_A_GROUP": TENSOR_MAPS_A_GROUP,
    }


def group_size(consumers: int) -> int:
    return (consumers + 1) * _WARPGROUP


@functools.cache
def blocks_product(columns: int) -> str:
    """The macro that multiplies two blocks in local memory, into 64 x `columns` sums or in their place."""
    inputs = '"l"(a), "l"(b), "n"((int)(adds)), "n"(!(a_runs_along_k)), "n"(!(b_runs_along_k))'
    head = "multiply_blocks(sums, adds, a, b, a_runs_along_k, b_runs_along_k)"
    return _wgmma(head, columns, "{0}, {1}, {2}, 1, 1, {3}, {4}", inputs)


@functools.cache
def registers_product(columns: int) -> str:
    """The macro that adds the product of four registers and a block whose lines run across K."""
    inputs = '"r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b)'
    return _wgmma(
        "multiply_registers(sums, a, b)", columns, "{{{0}, {1}, {2}, {3}}}, {4}, 1, 1, 1, 1", inputs
    )


def _wgmma(head: str, columns: int, operands: str, inputs: str) -> str:
    """Inline PTX has to name each register of the sums. `operands` has a field for each of five inputs."""
    count = columns // 2
    names = [f"%{index}" for index in range(count + 5)]
    outputs = ", ".join(f'"+f"(sums[{index}])' for index in range(count))
    return (
        f'#define {head} __asm__ volatile(HOPPER "wgmma.mma_async.sync.aligned.m64n{columns}k16.f32." '
        f'PTX_TYPE "." PTX_TYPE " {{{", ".join(names[:count])}}}, {operands.format(*names[count:])};" '
        f": {outputs} : {inputs})"
    )


def overlapped(one: float, other: float) -> float:
    """The time of two things that overlap, though not wholly where they take about as long."""
    return float((one**6 + other**6) ** (1 / 6))
