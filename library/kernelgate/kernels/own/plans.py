"""Gives a user's kernel the arguments of the library's own, and macros that hide each operand's layout."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from kernelgate.kernels.axpy import variants as axpy
from kernelgate.kernels.axpy.problem import Batch
from kernelgate.kernels.broadcasting import merged_axes
from kernelgate.kernels.dot_attention.launches import Fused
from kernelgate.kernels.dot_attention.problem import Attention
from kernelgate.kernels.elements import ELEMENTS, DType, arithmetic_dtype, element_defines
from kernelgate.kernels.gemm import variants as gemm
from kernelgate.kernels.gemm.launches import Launches
from kernelgate.kernels.gemm.problem import Product
from kernelgate.kernels.reduction import passes
from kernelgate.kernels.reduction.problem import Reduction
from kernelgate.planning import DeviceTraits, UnsupportedError
from kernelgate.planning.limits import checked_size, is_integer
from kernelgate.runtime.launcher import Launch, checked_groups
from kernelgate.runtime.programs import KernelSpec, Source, define_options

_OPENING = """kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
void own(OWN_PARAMETERS, long no_geometry) {"""

_Axes = Sequence[tuple[int, int]]
"""The sizes and strides that one index runs through, innermost first."""


class _Kernel(NamedTuple):
    device: DeviceTraits
    body: str
    preamble: str
    groups: int
    group_size: int

    def launch(
        self,
        frame: Sequence[Source],
        signature: str,
        defines: Mapping[str, object],
        sizes: Mapping[str, int],
        offsets: Mapping[str, Sequence[_Axes]],
    ) -> Launch:
        macros = [
            f"#define {name} {size}L" for name, size in {**sizes, "GROUP_SIZE": self.group_size}.items()
        ]
        sources: tuple[Source | str, ...] = (
            ELEMENTS,
            "\n".join([*macros, *map(_offset_macro, offsets, offsets.values())]),
            *frame,
            f'#line 1 "preamble"\n{self.preamble}',
            _OPENING,
            f'#line 1 "body"\n{self.body}\n}}',
        )
        spec = KernelSpec(sources, define_options(defines), "own", f"{signature}b")
        return Launch(spec, self.groups, self.group_size, bytes(8))

    def real_defines(self, dtype: DType) -> dict[str, object]:
        if dtype.kind == "c":
            raise UnsupportedError(f"own_kernel takes no {dtype}")
        return element_defines(dtype, arithmetic_dtype(dtype), dtype, self.device)


def own_kernel(
    problem: Product | Reduction | Attention | Batch,
    device: DeviceTraits,
    body: str,
    *,
    groups: int,
    group_size: int = 1,
    preamble: str = "",
) -> Any:
    """The plan that runs `body`, a kernel's statements, in one launch of `groups` work-groups."""
    for name, text in (("body", body), ("preamble", preamble)):
        if not isinstance(text, str):
            raise TypeError(f"{name} must be OpenCL source, not {text!r}")
    if checked_size(group_size, "group_size") > device.max_group_size:
        raise UnsupportedError(f"group_size is {group_size}; the device's largest is {device.max_group_size}")
    groups = checked_size(checked_groups(groups, "the kernel") if is_integer(groups) else groups, "groups")
    kernel = _Kernel(device, body, preamble, groups, int(group_size))
    match problem:
        case Product():
            return _product(problem, kernel)
        case Reduction():
            return _reduction(problem, kernel)
        case Attention():
            return _attention(problem, kernel)
        case Batch():
            return _updates(problem, kernel)
    raise TypeError("problem must be what a variant of gemm, reduce, attention or axpy is given")


def _product(product: Product, kernel: _Kernel) -> gemm.Plan:
    if product.is_listed:
        raise UnsupportedError("own_kernel needs evenly spaced offsets, one alpha and one beta")
    a, b = product.a, product.b
    offsets = {
        "A": [[(axis.size, axis.a) for axis in product.axes], *_plain(a.across, a.along)],
        "B": [[(axis.size, axis.b) for axis in product.axes], *_plain(b.along, b.across)],
        "C": [[(axis.size, axis.c) for axis in product.axes], *_plain(product.c_ld, 1)],
    }
    sizes = {"MATRICES": product.matrices, "M": product.m, "N": product.n, "K": product.k}
    launch = kernel.launch(_frame("gemm"), "ppppppbb", kernel.real_defines(a.dtype), sizes, offsets)
    return gemm.Plan(Launches((launch,)), product.m)


def _reduction(problem: Reduction, kernel: _Kernel) -> tuple[passes.Pass]:
    def walked(axes: Sequence[int]) -> _Axes:
        sizes, strides = ([values[axis] for axis in axes] for values in (problem.shape, problem.strides))
        return [(size, stride) for size, stride in merged_axes(tuple(sizes), [tuple(strides)])]

    kept = [axis for axis in range(len(problem.shape)) if axis not in problem.axes]
    launch = kernel.launch(
        (passes.COMMON, *_frame("reduce")),
        "plpl",
        passes.operator_defines(problem, kernel.device),
        {"OUTPUTS": problem.outputs, "TERMS": problem.count},
        {"X": [walked(kept), walked(sorted(problem.axes))]},
    )
    return (passes.Pass(launch, 0),)


def _attention(problem: Attention, kernel: _Kernel) -> Fused:
    operands = {"Q": problem.q, "K": problem.k, "V": problem.v, "MASK": problem.mask}
    offsets = {
        name: [list(zip(problem.batch, each.batch, strict=True)), *_plain(each.row, each.column)]
        for name, each in operands.items()
        if each
    }
    sizes = {
        "MATRICES": problem.matrices,
        "M": problem.m,
        "KEYS": problem.keys,
        "WIDTH": problem.width,
        "VALUE_WIDTH": problem.value_width,
    }
    defines = {
        **kernel.real_defines(problem.dtype),
        "SCALE": f"{problem.scale.hex()}f",
        "IS_CAUSAL": int(problem.is_causal),
        "HAS_BOOLEAN_MASK": int(problem.has_boolean_mask),
        "MASK_ELEMENT": "uchar" if problem.has_boolean_mask else "ELEMENT",
    }
    return Fused(kernel.launch(_frame("attention"), "pppppb", defines, sizes, offsets))


def _updates(batch: Batch, kernel: _Kernel) -> axpy.Plan:
    if batch.strides is None:
        raise UnsupportedError("own_kernel needs evenly spaced offsets and one alpha")
    offsets = {"X": _plain(batch.strides[0], batch.x_inc), "Y": _plain(batch.strides[1], batch.y_inc)}
    sizes = {"VECTORS": batch.vectors, "N": batch.n}
    return axpy.Plan(
        "strides", kernel.launch(_frame("axpy"), "plplb", kernel.real_defines(batch.dtype), sizes, offsets)
    )


def _frame(name: str) -> tuple[Source]:
    return (Source(__package__, f"{name}.cl"),)


def _plain(*strides: int) -> list[_Axes]:
    """An index for each stride. The outermost axis needs no size."""
    return [[(0, stride)] for stride in strides]


def _offset_macro(operand: str, indexes: Sequence[_Axes]) -> str:
    names, terms = [f"index_{at}" for at in range(len(indexes))], ["0"]
    for name, axes in zip(names, indexes, strict=True):
        for at, (size, stride) in enumerate(axes):
            inner = max(math.prod(each for each, _ in axes[:at]), 1)
            wrap = f" % {max(size, 1)}L" if at < len(axes) - 1 else ""
            terms.append(f"({name}) / {inner}L{wrap} * {stride}L")
    return f"#define {operand}_OFFSET({', '.join(names)}) ({' + '.join(terms)})"
