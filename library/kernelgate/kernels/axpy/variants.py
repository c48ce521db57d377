"""The ways to run a batch of vector updates."""

from typing import Literal, NamedTuple

from kernelgate.kernels.axpy.launches import batch_launch
from kernelgate.kernels.axpy.problem import Batch
from kernelgate.planning import DeviceTraits, Operation, UnsupportedError
from kernelgate.runtime.launcher import Launch


class Plan(NamedTuple):
    feed: Literal["each_vector", "table", "strides"]
    """How the launch learns where the vectors lie."""
    launch: Launch
    keeps_table: bool = False
    """Whether a call with the same lists finds their table still on the device."""


AXPY: Operation[Batch, DeviceTraits, Plan] = Operation("axpy", baseline="loop", gives=Plan)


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
    if batch.strides is None:
        return offsets(batch, device)._replace(keeps_table=True)
    x_stride, y_stride = batch.strides
    if batch.vectors > 1 and (batch.n == 1 or 0 < y_stride < batch.y_inc):
        # Interleaved vectors, such as a matrix's columns: the same update, taken across them.
        x_stride, y_stride = batch.x_inc, batch.y_inc
        batch = Batch(batch.dtype, batch.vectors, batch.n, *batch.strides, (x_stride, y_stride))
    if (x_stride, y_stride) == (batch.n * batch.x_inc, batch.n * batch.y_inc):
        batch = batch._replace(n=batch.n * batch.vectors, vectors=1)
    return strided(batch, device)
