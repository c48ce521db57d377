"""The ways to run a multilayer perceptron. A plan lists the kernels that each layer asks the cache for."""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

from kernelgate.kernels.brgemm.cache import Form, Request
from kernelgate.kernels.elements import PACKET_BYTES, DType
from kernelgate.kernels.gemm.cpu_blocks import LINE_BYTES
from kernelgate.kernels.gemm.problem import Operand, Product
from kernelgate.kernels.gemm.running import pack_scalars
from kernelgate.kernels.mlp.cpu_chain import plan_cpu_chain
from kernelgate.kernels.mlp.gpu_chain import plan_gpu_chain
from kernelgate.kernels.mlp.packing import packed_operand
from kernelgate.kernels.mlp.problem import Chain, Network
from kernelgate.kernels.mlp.relay import plan_relay
from kernelgate.planning import DeviceTraits, Operation
from kernelgate.planning.integers import round_up

# The cache never evicts, so batches within an eighth of each other share their kernels.
_BATCH_BITS = 4


class Step(NamedTuple):
    request: Request
    adds_bias: bool


Plan = tuple[tuple[Step, ...], ...] | Chain

MLP: Operation[Network, DeviceTraits, Plan] = Operation("mlp", baseline="unfused", gives=tuple)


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

    return tuple(map(tuple, map(steps, _products(network, device), network.biased)))


@MLP.variant
def fused(network: Network, device: DeviceTraits) -> Plan:
    """One kernel for each layer: the bias and the activation are applied before the sums are stored."""
    return _fused(network, device, "auto")


@MLP.variant
def portable(network: Network, device: DeviceTraits) -> Plan:
    """`fused` in plain OpenCL, as it runs on a device that has no tensor cores."""
    return fused(network, dataclasses.replace(device, has_tensor_cores=False, has_wgmma=False))


@MLP.variant
def ampere(network: Network, device: DeviceTraits) -> Plan:
    """`auto` without the Hopper form, as it runs on NVIDIA's other GPUs."""
    return auto(network, dataclasses.replace(device, has_wgmma=False))


@MLP.variant
def hopper(network: Network, device: DeviceTraits) -> Plan:
    """`fused` with every layer in the Hopper form, even where that is slower."""
    return _fused(network, device, "hopper")


@MLP.variant
def auto(network: Network, device: DeviceTraits) -> Plan:
    """One launch for the whole network, where that pays; else `fused`."""
    if device.kind == "cpu":
        return plan_cpu_chain(network, list(_products(network, device)), device) or fused(network, device)
    return plan_relay(network, device) or plan_gpu_chain(network, device) or fused(network, device)


def _fused(network: Network, device: DeviceTraits, form: Form) -> Plan:
    scalars = pack_scalars(1, 0, network.dtype)
    return tuple(
        (Step(Request(product._replace(activation=network.activation), scalars, device, form), has_bias),)
        for product, has_bias in zip(_products(network, device), network.biased, strict=True)
    )


def _products(network: Network, device: DeviceTraits) -> Iterator[Product]:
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
