"""The blocks of C that a GPU's work-groups can make, and how each uses local memory."""

from typing import NamedTuple

from kernelgate.kernels.elements import PACKET_BYTES, sum_dtype, uses_tensor_cores
from kernelgate.kernels.gemm.problem import Operand, Product
from kernelgate.planning import DeviceTraits
from kernelgate.planning.integers import power_of_two_at_most

_WARP = 32
# Keeps the rows of sums that a warp writes at once in different banks.
_MEETING_PADDING = 8
# Half of a work-item's 255 registers.
_MOST_SUM_BYTES = 512


class Tile(NamedTuple):
    """A group makes rows x columns of C. Each of its `slices` teams sums `slice_depth` of K at a turn."""

    rows: int
    columns: int
    item_rows: int
    item_columns: int
    """The sums of one work-item, or on tensor cores of one warp."""
    slices: int
    slice_depth: int
    stages: int
    uses_tensor_cores: bool = False

    @property
    def depth(self) -> int:
        return self.slices * self.slice_depth

    @property
    def group_size(self) -> int:
        items = self.rows // self.item_rows * (self.columns // self.item_columns) * self.slices
        return items * _WARP if self.uses_tensor_cores else items

    @property
    def has_whole_warps(self) -> bool:
        """Whether a team's work-items make blocks of 4 x 8, as gpu_doubles.cl needs."""
        return not (self.rows % (4 * self.item_rows) or self.columns % (8 * self.item_columns))

    def line_packets(self, operand: Operand, size: int) -> int:
        return (self.depth if operand.runs_along_k else size) * operand.dtype.itemsize // PACKET_BYTES

    def block_packets(self, operand: Operand, size: int) -> int:
        lines = size if operand.runs_along_k else self.depth
        return lines * (self.line_packets(operand, size) + (not self.uses_tensor_cores))

    def local_bytes(self, product: Product) -> int:
        packets = self.block_packets(product.a, self.rows) + self.block_packets(product.b, self.columns)
        return self.stages * packets * PACKET_BYTES

    def fits(self, product: Product, device: DeviceTraits) -> bool:
        if self.uses_tensor_cores != uses_tensor_cores(product.a.dtype, device):
            return False
        sum_bytes = self.rows * self.columns * self.slices * sum_dtype(product.a.dtype).itemsize
        lines = self.line_packets(product.a, self.rows), self.line_packets(product.b, self.columns)
        return (
            0 < min(lines) <= max(lines) <= self.group_size <= device.max_group_size
            and sum_bytes <= _MOST_SUM_BYTES * self.group_size
            and self.local_bytes(product) < device.local_bytes  # NVIDIA keeps a few bytes for itself.
        )

    def meeting_rows(self, product: Product) -> int:
        """Those of the teams' sums that the ring of blocks has room for."""
        row_bytes = self.slices * (self.columns + _MEETING_PADDING) * sum_dtype(product.a.dtype).itemsize
        room = self.local_bytes(product) // row_bytes
        return room and min(power_of_two_at_most(room), self.rows)

    def defines(self, product: Product) -> dict[str, int]:
        return {
            **{name.upper(): int(value) for name, value in self._asdict().items()},
            "GROUP_SIZE": self.group_size,
            "A_RUNS_ALONG_K": int(product.a.runs_along_k),
            "B_RUNS_ALONG_K": int(product.b.runs_along_k),
            "A_BYTES": PACKET_BYTES * self.block_packets(product.a, self.rows),
            "B_BYTES": PACKET_BYTES * self.block_packets(product.b, self.columns),
            "MEETING_PITCH": self.columns + _MEETING_PADDING,
            "MEETING_ROWS": self.meeting_rows(product),
        }
