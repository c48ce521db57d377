"""The launch of a product on a CPU."""

from kernelgate.kernels.elements import CPU_PACKING, CPU_VECTORS, sum_dtype
from kernelgate.kernels.gemm import cpu_blocks
from kernelgate.kernels.gemm.geometry import Grid, grid_launch, product_kernel
from kernelgate.kernels.gemm.problem import Product
from kernelgate.kernels.gemm.programs import COMMON, real_dtype, sources
from kernelgate.kernels.gemm.tiling import CpuTiling, Tiling
from kernelgate.planning import DeviceTraits
from kernelgate.runtime.launcher import Launch
from kernelgate.runtime.programs import KernelSpec, Source


def cpu_launch(
    product: Product, device: DeviceTraits, blocks: tuple[int, ...] | Tiling | CpuTiling
) -> Launch:
    """`blocks` are the heights to choose among, or one block."""
    depth, copies_a = cpu_blocks.block_depth(product), None
    if isinstance(blocks, CpuTiling):
        form, block = cpu_blocks.Form.TILES, cpu_blocks.Block(blocks.rows, blocks.panels)
        depth, copies_a = min(blocks.depth, cpu_blocks.deepest_block(product)), blocks.copies_a
    elif isinstance(blocks, Tiling):
        form, block = cpu_blocks.Form.TILES, blocks.cpu_block(product, device)
    else:
        form = cpu_blocks.choose_form(product)
        block = cpu_blocks.choose_block(product, device, form, blocks)
    dtype, width = product.a.dtype, cpu_blocks.panel_width(product.a.dtype, device)
    fetched, pace = cpu_blocks.prefetching(product, block, device)
    if copies_a is None:
        copies_a = not cpu_blocks.reads_a_in_place(product, block)
    grid = Grid(
        block.rows,
        block.panels * width,
        form=form,
        block_depth=depth,
        reads_a_in_place=product.a.along == 1 and not copies_a,
        columns_in_place=cpu_blocks.columns_in_place(product, device),
        fetched=fetched,
        prefetch_pace=pace,
        bypasses_cache=cpu_blocks.bypasses_cache(product),
    )
    microseconds = cpu_blocks.microseconds(product, device, form)
    if product.b.panel is None:
        product = product._replace(b=product.b._replace(panel=width * product.b.across))
    kernel = cpu_kernel(product, device, *sources("cpu"), has_thin_forms=cpu_blocks.has_thin_forms(dtype))
    return grid_launch(kernel, product, grid, 1, 1)._replace(microseconds=microseconds)


def cpu_kernel(product: Product, device: DeviceTraits, own: Source, *, has_thin_forms: bool) -> KernelSpec:
    """`own` holds a kernel that calls cpu_block.cl."""
    dtype = product.a.dtype
    defines = {
        "LANES": 4 * device.vector_floats // real_dtype(sum_dtype(dtype)).itemsize,
        "TILE_ROWS": cpu_blocks.tile_rows(device),
        "TILE_VECTORS": cpu_blocks.TILE_VECTORS,
        "BLOCK_DEPTH": cpu_blocks.BLOCK_DEPTH,
        "BLOCK_ROWS": cpu_blocks.BLOCK_ROWS,
        "BLOCK_PANELS": cpu_blocks.BLOCK_PANELS,
        "THIN_WIDENING": cpu_blocks.THIN_WIDENING,
        "HAS_THIN_FORMS": int(has_thin_forms),
        "MAY_READ_IN_PLACE": int(dtype == real_dtype(sum_dtype(dtype))),
    }
    shared = sources("cpu_tiles", *["cpu_thin"] * has_thin_forms, "cpu_block")
    return product_kernel(product, device, (CPU_VECTORS, COMMON, CPU_PACKING, *shared, own), defines)
