"""Attention as two products and a softmax, with every score in memory."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pyopencl as cl

from kernelgate.kernels.broadcasting import View
from kernelgate.kernels.dot_attention import programs
from kernelgate.kernels.dot_attention.problem import Attention
from kernelgate.kernels.elementwise import launches as elementwise
from kernelgate.kernels.gemm import feeding
from kernelgate.kernels.gemm.problem import Axis, Operand, Product
from kernelgate.kernels.gemm.running import pack_scalars
from kernelgate.kernels.gemm.variants import GEMM, Plan
from kernelgate.planning import DeviceTraits
from kernelgate.planning.expressions import Argument, Expression
from kernelgate.runtime.arrays import dense_strides
from kernelgate.runtime.launcher import Launch, Launching, Waited
from kernelgate.runtime.programs import KernelSpec

_MASKED = Expression("add", (Argument(0), Argument(1)))
_CPU_EXCLUSION_ROWS = 64


class Unfused(NamedTuple):
    scoring: tuple[Product, Plan]
    scale: bytes
    softmax: Launch
    weighing: tuple[Product, Plan]
    scores_bytes: int
    exclusion: Launch | None
    """Of the keys that a boolean mask or causality hides, before the softmax."""
    has_boolean_mask: bool

    @property
    def kernels(self) -> list[KernelSpec]:
        products = (self.scoring[1], self.weighing[1])
        return [self.softmax.kernel, *(kernel for plan in products for kernel in plan.launches.kernels)]

    def enqueue(
        self, launcher: Launching, buffers: Sequence[Any], starts: Sequence[int], waited: Waited
    ) -> cl.Event:
        """`buffers` and `starts` are those of q, k, v, any mask, and the result."""
        (q, k, v, *mask, out), (q_at, k_at, v_at, *mask_at, out_at) = buffers, starts
        scores = launcher.allocate(self.scores_bytes, "the scores of variant 'unfused'")
        feeding.run_strided(launcher, *self.scoring, (q, k, scores), (q_at, k_at, 0), self.scale, waited)
        if self.exclusion:
            keeps, keeps_at = (mask.pop(), mask_at.pop()) if self.has_boolean_mask else (None, 0)
            launcher.launch(self.exclusion, (keeps, scores, programs.pack_call(0, 0, 0, keeps_at, 0)))
        elementwise.enqueue(launcher, self.softmax, (scores, *mask, scores), (0, *mask_at, 0), None)
        plain = pack_scalars(1, 0, self.weighing[0].c_dtype)
        return feeding.run_strided(launcher, *self.weighing, (scores, v, out), (0, v_at, out_at), plain, None)


def plan_unfused(problem: Attention, device: DeviceTraits) -> Unfused:
    """For a problem with keys."""
    dtype, m, keys, width, value_width, scale, batch, _, q, k, v = problem[:11]
    mask = None if problem.has_boolean_mask else problem.mask
    shape = (*reversed(batch), m, keys)
    scores, out = dense_strides(shape), dense_strides((*shape[:-1], value_width))
    scoring = Product(
        m,
        keys,
        width,
        Operand(dtype, q.row, q.column),
        Operand(dtype, k.row, k.column),
        dtype,
        keys,
        tuple(map(Axis, batch, q.batch, k.batch, scores[-3::-1])),
    )
    weighing = Product(
        m,
        value_width,
        keys,
        Operand(dtype, keys, 1),
        Operand(dtype, v.column, v.row),
        dtype,
        value_width,
        tuple(map(Axis, batch, scores[-3::-1], v.batch, out[-3::-1])),
    )
    views = [View(shape, scores), *([View(shape, (*reversed(mask.batch), *mask[:2]))] if mask else [])]
    rows = elementwise.Rows(
        _MASKED if mask else elementwise.COPY, tuple(views), shape, dtype, is_softmax=True
    )
    return Unfused(
        (scoring, GEMM.plan("auto", scoring, device)),
        pack_scalars(scale, 0, dtype),
        elementwise.plan_rows(rows, device),
        (weighing, GEMM.plan("auto", weighing, device)),
        problem.matrices * m * keys * dtype.itemsize,
        _exclusion(problem, device) if problem.is_causal or problem.has_boolean_mask else None,
        problem.has_boolean_mask,
    )


def _exclusion(problem: Attention, device: DeviceTraits) -> Launch:
    kernel = programs.kernel_for(problem, device, programs.sources("exclusion"), {})
    rows, group_size = (_CPU_EXCLUSION_ROWS, 1) if device.kind == "cpu" else (1, device.group_size)
    return programs.launch_for(
        problem._replace(kernel_m=rows), kernel._replace(name="exclude", signature="ppbb"), group_size
    )
