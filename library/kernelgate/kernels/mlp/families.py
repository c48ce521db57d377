"""Gives an MLP each of the product's families, with one tiling for all of its layers."""

from typing import Any

from kernelgate.kernels.gemm.families import cpu_tiling, gpu_tiling, hopper_tiling
from kernelgate.kernels.gemm.problem import Product
from kernelgate.kernels.gemm.variants import GEMM
from kernelgate.kernels.mlp.problem import Network
from kernelgate.kernels.mlp.variants import MLP, Plan, layer_by_layer, products
from kernelgate.planning import DeviceTraits
from kernelgate.planning.parameters import Configuration, space_of


def _largest_layer(network: Network, device: DeviceTraits) -> Product:
    return max(products(network, device), key=lambda layer: layer.n * layer.k)


def _add_family(name: str) -> None:
    def planner(network: Network, device: DeviceTraits, **values: Any) -> Plan:
        tiling = str(Configuration.of(name, values))
        return layer_by_layer(network, device, "auto", lambda layer: GEMM.plan(tiling, layer, device))

    planner.__name__ = name
    vars(planner)["space"] = space_of(GEMM.planner(name)).seen_through(_largest_layer)
    MLP.family(planner)


for _family in (cpu_tiling, gpu_tiling, hopper_tiling):
    _add_family(_family.__name__)
