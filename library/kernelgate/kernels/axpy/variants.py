"""The ways to run a batch of vector updates."""

from typing import Literal, NamedTuple

from kernelgate.kernels.axpy.launches import USUAL_SHARES, Shares, batch_launch
from kernelgate.kernels.axpy.problem import Batch
from kernelgate.kernels.elements import COMPLEXES, dtype_name
from kernelgate.planning import DeviceTraits, Operation, UnsupportedError, tunable
from kernelgate.planning.limits import FLOATS
from kernelgate.planning.variants import Keying
from kernelgate.runtime.launcher import Launch


class Plan(NamedTuple):
    feed: Literal["each_vector", "table", "strides"]
    """How the launch learns where the vectors lie."""
    launch: Launch
    keeps_table: bool = False
    """Whether a call with the same lists finds their table still on the device."""


def _key_values(batch: Batch) -> tuple[str | int, ...]:
    layout = "rows" if batch.x_inc == batch.y_inc == 1 else "strided"
    return dtype_name(batch.dtype), layout, "strided" if batch.strides else "listed", batch.vectors, batch.n


_KEYING = Keying(
    {
        "dtype": FLOATS + COMPLEXES,
        "layout": ("rows", "strided"),
        "batch": ("strided", "listed"),
        "vectors": int,
        "n": int,
    },
    _key_values,
)

AXPY: Operation[Batch, DeviceTraits, Plan] = Operation("axpy", baseline="loop", gives=Plan, keying=_KEYING)


@AXPY.variant
def loop(batch: Batch, device: DeviceTraits) -> Plan:
    """A launch for each vector."""
    return Plan("each_vector", batch_launch(batch._replace(vectors=1, strides=(0, 0)), device))


@AXPY.variant
def offsets(batch: Batch, device: DeviceTraits) -> Plan:
    """One launch that reads each vector's offsets and alpha from an uploaded table, as CLBlast does."""
    return Plan("table", batch_launch(batch._replace(strides=None), device))


@AXPY.variant
def strided(batch: Batch, device: DeviceTraits) -> Plan:
    """One launch that computes the offsets, with nothing to upload."""
    if batch.strides is None:
        raise UnsupportedError("variant 'strided' needs evenly spaced offsets and one alpha")
    return Plan("strides", batch_launch(batch, device))


@AXPY.variant
def auto(batch: Batch, device: DeviceTraits) -> Plan:
    """`strided` for evenly spaced vectors, walked in memory order; else `offsets`, with the table kept."""
    return _in_one_launch(batch, device, USUAL_SHARES)


@AXPY.family
@tunable(
    task_bytes=[1 << bits for bits in range(14, 26)],
    one_stream=(True, False),
    where=lambda device: device.kind == "cpu",
)
def cpu_tasks(batch: Batch, device: DeviceTraits, task_bytes: int, one_stream: bool) -> Plan:
    return _in_one_launch(batch, device, Shares(task_bytes, 1 << 62 if one_stream else 0))


@AXPY.family
@tunable(
    group_size=(64, 128, 256, 512, 1024),
    packets_per_item=(1, 2, 4, 8),
    where=lambda device, group_size: device.kind == "gpu" and group_size <= device.max_group_size,
)
def gpu_groups(batch: Batch, device: DeviceTraits, group_size: int, packets_per_item: int) -> Plan:
    return _in_one_launch(batch, device, Shares(group_size=group_size, packets_per_item=packets_per_item))


def _in_one_launch(batch: Batch, device: DeviceTraits, shares: Shares) -> Plan:
    if batch.strides is None:
        return Plan("table", batch_launch(batch, device, shares), keeps_table=True)
    x_stride, y_stride = batch.strides
    if batch.vectors > 1 and (batch.n == 1 or 0 < y_stride < batch.y_inc):
        # Interleaved vectors, such as a matrix's columns: the same update, taken across them.
        x_stride, y_stride = batch.x_inc, batch.y_inc
        batch = Batch(batch.dtype, batch.vectors, batch.n, *batch.strides, (x_stride, y_stride))
    if (x_stride, y_stride) == (batch.n * batch.x_inc, batch.n * batch.y_inc):
        batch = batch._replace(n=batch.n * batch.vectors, vectors=1)
    return Plan("strides", batch_launch(batch, device, shares))
