"""The ways to run a multilayer perceptron. A plan lists the kernels that each layer asks the cache for."""

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

from kernelgate.kernels.brgemm.cache import Form, Request
from kernelgate.kernels.elements import PACKET_BYTES, DType, dtype_name
from kernelgate.kernels.gemm import variants as gemm
from kernelgate.kernels.gemm.cpu_blocks import LINE_BYTES
from kernelgate.kernels.gemm.problem import Operand, Product
from kernelgate.kernels.gemm.running import pack_scalars
from kernelgate.kernels.hopper import without_tensor_cores, without_wgmma
from kernelgate.kernels.mlp.cpu_chain import plan_cpu_chain
from kernelgate.kernels.mlp.gpu_chain import plan_gpu_chain
from kernelgate.kernels.mlp.packing import packed_operand
from kernelgate.kernels.mlp.problem import Chain, Network
from kernelgate.kernels.mlp.relay import plan_relay
from kernelgate.planning import DeviceTraits, Operation
from kernelgate.planning.integers import round_up
from kernelgate.planning.limits import SINGLES
from kernelgate.planning.variants import Keying

# The cache never evicts, so batches within an eighth of each other share their kernels.
_BATCH_BITS = 4


class Step(NamedTuple):
    request: Request
    adds_bias: bool


Plan = tuple[tuple[Step, ...], ...] | Chain


def _key_values(network: Network) -> tuple[str | int, ...]:
    widths = network.widths
    weights = sum(k * n for k, n in itertools.pairwise(widths))
    return dtype_name(network.dtype), len(widths) - 1, widths[0], widths[-1], weights, network.batch


_KEYING = Keying(
    {"dtype": SINGLES, **dict.fromkeys(("layers", "inputs", "outputs", "weights", "batch"), int)}, _key_values
)

MLP: Operation[Network, DeviceTraits, Plan] = Operation(
    "mlp", baseline="unfused", gives=tuple, keying=_KEYING
)


@MLP.variant
def unfused(network: Network, device: DeviceTraits) -> Plan:
    """Three launches a layer. The product, the bias and the activation have one each."""

    def steps(product: Product, has_bias: bool) -> Iterator[Step]:
        replaces, updates = (pack_scalars(1, beta, network.dtype) for beta in (0, 1))
        yield Step(Request(product, replaces, device), adds_bias=False)
        in_place = product._replace(k=0)
        if has_bias:
            yield Step(Request(in_place, updates, device), adds_bias=True)
        if network.activation != "none":
            yield Step(
                Request(in_place._replace(activation=network.activation), updates, device), adds_bias=False
            )

    return tuple(map(tuple, map(steps, products(network, device), network.biased)))


@MLP.variant
def fused(network: Network, device: DeviceTraits) -> Plan:
    """One kernel for each layer: the bias and the activation are applied before the sums are stored."""
    return layer_by_layer(network, device, "auto", lambda layer: gemm.tuned_tiling(layer, device))


@MLP.variant
def portable(network: Network, device: DeviceTraits) -> Plan:
    """`fused` in plain OpenCL, as it runs on a device that has no tensor cores."""
    return fused(network, without_tensor_cores(device))


@MLP.variant
def ampere(network: Network, device: DeviceTraits) -> Plan:
    """`auto` without the Hopper form, as it runs on NVIDIA's other GPUs."""
    return auto(network, without_wgmma(device))


@MLP.variant
def hopper(network: Network, device: DeviceTraits) -> Plan:
    """`fused` with every layer in the Hopper form, even where that is slower."""
    return layer_by_layer(network, device, "hopper", lambda layer: None)


@MLP.variant
def auto(network: Network, device: DeviceTraits) -> Plan:
    """One launch for the whole network, where that pays; else `fused`."""
    if device.kind == "cpu":
        return plan_cpu_chain(network, list(products(network, device)), device) or fused(network, device)
    return plan_relay(network, device) or plan_gpu_chain(network, device) or fused(network, device)


def layer_by_layer(
    network: Network, device: DeviceTraits, form: Form, chosen: Callable[[Product], gemm.Plan | None]
) -> Plan:
    """`chosen` may give a layer's plan, in place of the one that the form would."""
    scalars = pack_scalars(1, 0, network.dtype)

    def step(product: Product, has_bias: bool) -> tuple[Step]:
        plan = chosen(layer := product._replace(activation=network.activation))
        return (Step(Request(layer, scalars, device, form, plan.launches if plan else None), has_bias),)

    return tuple(map(step, products(network, device), network.biased))


def products(network: Network, device: DeviceTraits) -> Iterator[Product]:
    rows = round_up(network.batch, 1 << max(network.batch.bit_length() - _BATCH_BITS, 0))
    a_ld, dtype = network.x_ld, network.dtype
    for index in range(len(network.biased)):
        k, n = network.widths[index : index + 2]
        c_ld = n if index == len(network.biased) - 1 else _hidden_ld(n, dtype, device)
        yield Product(rows, n, k, Operand(dtype, a_ld, 1), packed_operand(k, n, dtype, device), dtype, c_ld)
        a_ld = c_ld


def _hidden_ld(n: int, dtype: DType, device: DeviceTraits) -> int:
    if device.kind == "gpu":
        packet = PACKET_BYTES // dtype.itemsize
        return round_up(n, packet) if n > packet else n
    # Rows that are a multiple of eight lines apart would fall in few of the cache's sets.
    line = LINE_BYTES // dtype.itemsize
    return n if n % (8 * line) else n + line
