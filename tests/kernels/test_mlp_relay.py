"""The MLP's single launch on the tensor cores. Tests that run it skip on other devices."""

import ml_dtypes
import numpy as np
import pyopencl.array as cla
import pytest

from kernelgate.kernels import Mlp
from kernelgate.kernels.mlp import relay
from kernelgate.kernels.mlp.problem import Network
from tests.support.checks import check_mlp, random_layers, random_values
from tests.support.devices import HOPPER, tensor_core_queue

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)


def forms(launches):
    return [each.kernel.sources[-1].name.removesuffix(".cl") for each in launches]


def plan_of(batch, widths, **changes):
    network = Network(batch, widths, widths[0], BFLOAT16, (True,) * (len(widths) - 1), "relu")
    return relay.plan_relay(network._replace(**changes), HOPPER)


def test_only_a_small_network_of_whole_packets_is_relayed():
    widths = (512, 1024, 1024, 5)
    assert len({plan_of(batch, widths).launch.kernel for batch in (16, 128, 512)}) == len(relay.TILES)
    assert plan_of(1024, widths) is plan_of(8, (4096, 8, 8)) is plan_of(8, (8, 12, 8)) is None
    assert plan_of(8, widths, x_ld=516) is plan_of(8, widths, starts_on_packet=False) is None
    assert plan_of(8, widths, dtype=np.dtype("float32")) is None
    assert plan_of(8000, (8,) * 9) is None  # It would need more counters than a queue has.


@pytest.mark.parametrize("dtype", [BFLOAT16, np.dtype(np.float16)], ids=str)
def test_the_relay_with_each_tile(dtype, launches):
    queue = tensor_core_queue()
    for batch, widths, activation, view in [
        (1, (8, 8, 1), "none", lambda x: x),
        (37, (72, 200, 136, 5), "sigmoid", lambda x: x[::-2]),
        (125, (512, 1024, 1000, 8, 255), "relu", lambda x: x),
        (500, (24, 1024, 40, 16, 8, 64, 72, 520, 130), "relu", lambda x: x),
    ]:
        check_mlp(queue, "auto", (batch, widths[0]), widths, activation, view, dtype=dtype, guard=64)
    assert forms(launches) == ["relay"] * 4
    assert len({each.kernel for each in launches}) == len(relay.TILES)
    check_mlp(queue, "auto", (4, 8), (8, 8, 8), dtype=dtype, guard=37)
    assert forms(launches[4:]) == ["gpu_chain"]


def test_a_relay_never_reads_the_layers_of_an_earlier_call():
    queue, widths = tensor_core_queue(), (512, 1024, 1024, 512, 256)
    mlp = Mlp(queue, *([each.astype(BFLOAT16) for each in own] for own in random_layers(widths)))
    inputs = [cla.to_device(queue, random_values((128, 512), BFLOAT16, seed)) for seed in range(3)]
    expected = [mlp(x).get().tobytes() for x in inputs]
    results = [mlp(x) for x in inputs * 300]
    assert [each.get().tobytes() for each in results] == expected * 300
