"""The ways to run a multilayer perceptron. A plan lists each layer's launches."""

from collections.abc import Callable
from typing import NamedTuple

from kernelgate.kernels.brgemm.launches import Epilogue, Product, epilogue_launch, product_launch
from kernelgate.planning import DeviceTraits, Operation
from kernelgate.planning.integers import round_up
from kernelgate.runtime.launcher import Launch

# Hidden rows start on a 64-byte line, and an odd number of lines apart, so they spread over the cache's sets.
_LINE_FLOATS = 16


class Network(NamedTuple):
    batch: int
    widths: tuple[int, ...]
    """The input's, then each layer's."""
    x_ld: int
    biased: tuple[bool, ...]
    activation: str


class LayerPlan(NamedTuple):
    launches: tuple[Launch, ...]
    output_bytes: int


Plan = tuple[LayerPlan, ...]

MLP: Operation[Network, Plan] = Operation("mlp", baseline="unfused")


@MLP.variant
def unfused(network: Network, device: DeviceTraits) -> Plan:
    """The product, the bias and the activation as a launch each."""

    def launches(product: Product, epilogue: Epilogue) -> tuple[Launch, ...]:
        steps = (Epilogue(adds_bias=epilogue.adds_bias), Epilogue(activation=epilogue.activation))
        return (
            product_launch(product, Epilogue(), device),
            *(epilogue_launch(product, step, device) for step in steps if step != Epilogue()),
        )

    return _layer_by_layer(network, device, launches)


@MLP.variant
def fused(network: Network, device: DeviceTraits) -> Plan:
    """One launch for each layer: the bias and the activation are applied before the sums are stored."""
    return _layer_by_layer(
        network, device, lambda product, epilogue: (product_launch(product, epilogue, device),)
    )


@MLP.variant
def auto(network: Network, device: DeviceTraits) -> Plan:
    """`fused`, which does the same arithmetic with fewer launches and less traffic."""
    return fused(network, device)


def _layer_by_layer(
    network: Network, device: DeviceTraits, launches: Callable[[Product, Epilogue], tuple[Launch, ...]]
) -> Plan:
    layers, a_ld = [], network.x_ld
    for index, has_bias in enumerate(network.biased):
        k, n = network.widths[index : index + 2]
        c_ld = n if index == len(network.biased) - 1 else _hidden_ld(n, device)
        product = Product(network.batch, n, k, a_ld, c_ld)
        layers.append(
            LayerPlan(launches(product, Epilogue(has_bias, network.activation)), 4 * network.batch * c_ld)
        )
        a_ld = c_ld
    return tuple(layers)


def _hidden_ld(n: int, device: DeviceTraits) -> int:
    return round_up(n, _LINE_FLOATS) | _LINE_FLOATS if device.kind == "cpu" else round_up(n, 4)
