"""The Hopper form's launches: the product, and before it a copy of operands that are not aligned."""

import struct
from typing import Any, NamedTuple

import pyopencl as cl

from kernelgate.kernels import hopper
from kernelgate.kernels.elements import ACTIVATING, ELEMENTS, FLOAT32, PACKET_BYTES, TICKETS
from kernelgate.kernels.gemm import programs
from kernelgate.kernels.gemm.hopper_tiles import Schedule, Tile
from kernelgate.kernels.gemm.hopper_views import Placement, View, outer_axes, placements, stores_by_map
from kernelgate.kernels.gemm.problem import Product
from kernelgate.planning import DeviceTraits
from kernelgate.planning.limits import ACTIVATIONS
from kernelgate.runtime.launcher import Launch, Launching, Waited
from kernelgate.runtime.programs import KernelSpec, Source

# As many as a compute unit holds.
_COPYING_GROUPS_A_UNIT = 8
# A few rows leave compute units idle, so each of the others needs all the loads in flight that it can hold.
_MOST_STAGES = 16


class HopperLaunches(NamedTuple):
    """A product in the Hopper form."""

    product: Launch
    copy: Launch
    a: Placement
    b: Placement
    partial_bytes: int
    packet_numbers: int
    """An operand is copied unless it starts on a multiple of these."""

    def copy_sizes(self, call: programs.Call) -> tuple[int, int]:
        """In bytes, or 0 for an operand that the copy engine reads where it lies."""
        _, _, a, b, _, packet = self
        a_start, b_start, _, _, blocks = call
        return (
            blocks * a.copy_bytes if a.needs_copy or a_start % packet else 0,
            blocks * b.copy_bytes if b.needs_copy or b_start % packet else 0,
        )

    def enqueue(
        self,
        launcher: Launching,
        buffers: tuple[Any, Any, Any, Any, Any],
        call: programs.Call,
        scalars: bytes,
        waited: Waited,
        copy_sizes: tuple[int, int],
    ) -> cl.Event:
        (a, b, c, _, bias), (a_size, b_size), size = buffers, copy_sizes, self.partial_bytes
        a_copy = launcher.allocate(a_size, "an aligned copy of a") if a_size else None
        b_copy = launcher.allocate(b_size, "an aligned copy of b") if b_size else None
        partials = launcher.allocate(size, "the partial sums") if size else None
        arguments = (
            a,
            b,
            c,
            bias,
            a_copy,
            b_copy,
            partials,
            launcher.workspace,
            programs.pack_call(*call),
            scalars,
        )
        if a_size or b_size:
            launcher.launch(self.copy, arguments, waited)
            waited = None
        return launcher.launch(self.product, arguments, waited)


def hopper_launches(product: Product, device: DeviceTraits, schedule: Schedule) -> HopperLaunches:
    tile = schedule.tile
    kernel = hopper_kernel(product, device, tile)
    (a, b), (inner, outer) = placements(product), outer_axes(product)
    fields = (
        *product[:3],
        ACTIVATIONS.index(product.activation),
        stores_by_map(product),
        inner.size,
        outer.size,
        schedule.whole_tiles,
        schedule.shared_tiles,
        schedule.parts,
        *a.own,
        *b.own,
        *View(product.c_ld, 1, inner.c, outer.c),
        *a.copy,
        *b.copy,
    )
    layout = struct.pack(f"{len(fields)}q", *fields)
    copying_groups = _COPYING_GROUPS_A_UNIT * device.compute_units
    return HopperLaunches(
        Launch(kernel, schedule.groups(device), hopper.group_size(tile.consumers), layout),
        Launch(kernel._replace(name="copy_operands"), copying_groups, device.group_size, layout),
        a,
        b,
        schedule.partial_bytes,
        PACKET_BYTES // product.a.dtype.itemsize,
    )


def hopper_kernel(product: Product, device: DeviceTraits, tile: Tile) -> KernelSpec:
    defines = {
        **hopper.layout_defines(tile.consumers, (tile.rows + tile.columns) * hopper.LINE_BYTES, _MOST_STAGES),
        "COLUMNS": tile.columns,
        "STRIPS": tile.strips,
        "A_RUNS_ALONG_K": int(product.a.runs_along_k),
        "B_RUNS_ALONG_K": int(product.b.runs_along_k),
    }
    shared: tuple[Source | str, ...]
    if product.a.dtype == FLOAT32:
        shared, form = (hopper.GROUPS, hopper.COPIES), ["hopper_transposes", "hopper_floats"]
    else:
        shared, form = (*hopper.WGMMA, hopper.blocks_product(tile.columns)), ["hopper_tensor"]
    files = (
        ELEMENTS,
        ACTIVATING,
        TICKETS,
        programs.COMMON,
        *shared,
        *programs.sources("hopper_operands", *form, "hopper_meeting", "hopper"),
    )
    return KernelSpec(files, programs.options(product, device, defines), "product", "ppppppppbbb")
