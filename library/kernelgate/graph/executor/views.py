"""Reshapes without a copy, where the strides allow."""

from kernelgate.kernels.broadcasting import Sizes, View, merged_axes
from kernelgate.runtime.arrays import dense_strides


def dense(shape: Sizes) -> View:
    return View(shape, dense_strides(shape))


def is_dense(view: View) -> bool:
    return 0 in view.shape or [stride for _, stride in merged_axes(view.shape, [view.strides])] in ([], [1])


def reshaped(view: View, shape: Sizes) -> View | None:
    if 0 in shape:
        return dense(shape)
    runs = list(merged_axes(view.shape, [view.strides]))
    strides, left, stride = [], 1, 1
    for size in reversed(shape):
        if left == 1 and size > 1:
            left, stride = runs.pop(0)
        if left % size:
            return None
        strides.append(stride)
        left, stride = left // size, stride * size
    return View(shape, tuple(reversed(strides)))
