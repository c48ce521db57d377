"""The ways to run a batch of matrix products."""

from typing import NamedTuple

from kernelgate.kernels.elements import COMPLEXES, dtype_name
from kernelgate.kernels.gemm.launches import HEIGHTS, Blocks, Launches, plan_hopper, plan_launches
from kernelgate.kernels.gemm.problem import Axis, Product
from kernelgate.kernels.gemm.programs import BATCH_AXES
from kernelgate.kernels.gemm.tiling import Tiling
from kernelgate.kernels.hopper import without_tensor_cores, without_wgmma
from kernelgate.planning import DeviceTraits, Operation, UnsupportedError
from kernelgate.planning.limits import FLOATS, checked_size
from kernelgate.planning.variants import Keying


class Plan(NamedTuple):
    launches: Launches
    rows: int
    reads_table: bool = False
    looped: tuple[Axis, ...] = ()
    """The axes that the host steps through, with the launches at each step."""
    keeps_table: bool = False
    """Whether a call with the same lists finds their table still on the device."""


def _key_values(product: Product) -> tuple[str | int, ...]:
    product = product if product.is_listed else stacked(product)
    a, b = product.a, product.b
    layout = ("N" if a.runs_along_k else "T") + ("T" if b.runs_along_k else "N")
    has_lines = all(1 in (each.across, each.along) for each in (a, b))
    batch = "listed" if product.is_listed else "strided"
    return dtype_name(a.dtype), layout if has_lines else "strided", batch, product.matrices, *product[:3]


_KEYING = Keying(
    {
        "dtype": FLOATS + COMPLEXES,
        "layout": ("NN", "NT", "TN", "TT", "strided"),
        "batch": ("strided", "listed"),
        **dict.fromkeys(("matrices", "m", "n", "k"), int),
    },
    _key_values,
)

GEMM: Operation[Product, DeviceTraits, Plan] = Operation("gemm", baseline="loop", gives=Plan, keying=_KEYING)


@GEMM.variant
def loop(product: Product, device: DeviceTraits) -> Plan:
    """A launch for each matrix."""
    return Plan(plan_launches(product._replace(axes=()), device), product.m, looped=product.axes)


@GEMM.variant
def offsets(product: Product, device: DeviceTraits) -> Plan:
    """One launch that reads each matrix's offsets and scalars from an uploaded table, as CLBlast does."""
    return _by_table(product, device, HEIGHTS)


@GEMM.variant
def strided(product: Product, device: DeviceTraits) -> Plan:
    """One launch that computes the offsets, with nothing to upload."""
    if product.is_listed:
        raise UnsupportedError("variant 'strided' needs evenly spaced offsets, one alpha and one beta")
    return _by_strides(product, device, HEIGHTS)


@GEMM.variant
def tile_16(product: Product, device: DeviceTraits) -> Plan:
    """`auto`, held to blocks of C that are 16 rows high."""
    return tiled(product, device, (16,))


@GEMM.variant
def tile_32(product: Product, device: DeviceTraits) -> Plan:
    """`auto`, held to blocks of C that are 32 rows high."""
    return tiled(product, device, (32,))


@GEMM.variant
def tile_64(product: Product, device: DeviceTraits) -> Plan:
    """`auto`, held to blocks of C that are 64 rows high."""
    return tiled(product, device, (64,))


@GEMM.variant
def tile_128(product: Product, device: DeviceTraits) -> Plan:
    """`auto`, held to blocks of C that are 128 rows high."""
    return tiled(product, device, (128,))


@GEMM.variant
def portable(product: Product, device: DeviceTraits) -> Plan:
    """`auto` in plain OpenCL, as it runs on a device that has no tensor cores."""
    return auto(product, without_tensor_cores(device))


@GEMM.variant
def ampere(product: Product, device: DeviceTraits) -> Plan:
    """`auto` without the Hopper form, as it runs on NVIDIA's other GPUs."""
    return auto(product, without_wgmma(device))


@GEMM.variant
def hopper(product: Product, device: DeviceTraits) -> Plan:
    """The Hopper form, with its tensor copies and wgmma, even where it is slower."""
    product = stacked(product)
    return Plan(plan_hopper(product, device), product.m)


@GEMM.variant
def auto(product: Product, device: DeviceTraits) -> Plan:
    """`offsets` for lists, with the table kept; else `strided`, with the matrices that share a B stacked."""
    return tiled(product, device, HEIGHTS)


def gemm_tiling(
    product: Product,
    device: DeviceTraits,
    rows: int,
    columns: int,
    *,
    item_rows: int | None = None,
    item_columns: int | None = None,
    depth: int | None = None,
    slices: int = 1,
    stages: int = 2,
    parts: int = 1,
) -> Plan:
    """`auto`'s plan, with blocks of C of rows x columns. The keywords shape a GPU's groups."""
    given = Tiling(rows, columns, item_rows, item_columns, depth, slices, stages, parts)
    sizes = {name: checked_size(size, name) for name, size in given._asdict().items() if size is not None}
    return tiled(product, device, given._replace(**sizes))


def tuned_tiling(product: Product, device: DeviceTraits) -> Plan | None:
    """For a layer. A tuning file may also name a user's kernel, which knows no bias and no activation."""
    configuration = GEMM.tuned_configuration(product, device)
    is_tiling = configuration is not None and configuration.variant in GEMM.families
    return GEMM.tuned_plan(product, device) if is_tiling else None


def tiled(product: Product, device: DeviceTraits, blocks: Blocks) -> Plan:
    if product.is_listed:
        return _by_table(product, device, blocks)._replace(keeps_table=True)
    return _by_strides(stacked(product), device, blocks)


def _by_table(product: Product, device: DeviceTraits, blocks: Blocks) -> Plan:
    shares_a, shares_b = (not any(axis[side] for axis in product.axes) for side in (1, 2))
    flat = product._replace(axes=(Axis(product.matrices, not shares_a, not shares_b, 1),), is_listed=True)
    return Plan(plan_launches(flat, device, blocks), product.m, reads_table=True)


def _by_strides(product: Product, device: DeviceTraits, blocks: Blocks) -> Plan:
    inner = product._replace(axes=product.axes[:BATCH_AXES])
    return Plan(plan_launches(inner, device, blocks), product.m, looped=product.axes[BATCH_AXES:])


def stacked(product: Product) -> Product:
    """Takes into the rows each axis along which B stays, and A and C carry on."""
    for axis in product.axes:
        m = product.m
        across, c_ld = (axis.a, axis.c) if m == 1 else (product.a.across, product.c_ld)
        if axis[1:] == (m * across, 0, m * c_ld):
            others = tuple(each for each in product.axes if each is not axis)
            a = product.a._replace(across=across)
            product = product._replace(m=m * axis.size, a=a, c_ld=c_ld, axes=others)
    return product
