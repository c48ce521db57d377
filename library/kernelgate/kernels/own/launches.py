"""A launch of a kernel in a user's `.cl` file, and the checks that explain a wrong one."""

import math
import numbers
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from kernelgate.planning import DeviceTraits, UnsupportedError
from kernelgate.planning.limits import checked_size, is_integer
from kernelgate.runtime.launcher import Launch, Launcher, Launching, Waited, checked_groups
from kernelgate.runtime.programs import KernelSpec, build_program

Extent = int | Sequence[int]
"""A size, or one for each of up to three dimensions."""

_DIMENSIONS = 3


class OwnLaunch(NamedTuple):
    """One launch of a user's kernel. It takes the inputs, the result, any scratch buffer, and the scalars."""

    launch: Launch
    scalars: tuple[bytes, ...]
    scratch_bytes: int


def own_launch(
    source: str,
    arrays: int,
    kernel: str,
    groups: Extent,
    group_size: Extent,
    defines: Mapping[str, object],
    scalars: Sequence[Any],
    scratch_bytes: int,
) -> OwnLaunch:
    counts, sizes = _extents(groups, "groups"), _extents(group_size, "group_size")
    if len(sizes) > len(counts):
        raise ValueError(f"group_size has {len(sizes)} dimensions, but groups has {len(counts)}")
    sizes += (1,) * (len(counts) - len(sizes))
    if not isinstance(scalars, tuple | list):
        raise TypeError(f"scalars must be a list of numbers, not {scalars!r}")
    if not (is_integer(scratch_bytes) and scratch_bytes >= 0):
        raise ValueError(f"scratch_bytes must be an integer from 0 up, not {scratch_bytes!r}")
    packed = tuple(map(_packed, scalars))
    macros = "".join(f"#define {name} {_macro(name, value)}\n" for name, value in defines.items())
    signature = "p" * (arrays + bool(scratch_bytes)) + "b" * len(packed)
    grid = tuple(count * size for count, size in zip(counts, sizes, strict=True)), sizes
    launch = Launch(
        KernelSpec((macros, source), "", kernel, signature),
        checked_groups(math.prod(counts), "the kernel"),
        math.prod(sizes),
        b"",
        grid=grid,
    )
    return OwnLaunch(launch, packed, int(scratch_bytes))


def require_fit(plan: Sequence[OwnLaunch], device: DeviceTraits) -> None:
    if (largest := max(each.launch.group_size for each in plan)) > device.max_group_size:
        raise UnsupportedError(
            f"a work-group has {largest} items; the device's largest has {device.max_group_size}"
        )


def check_kernels(launcher: Launcher, plan: Sequence[OwnLaunch], array_names: Sequence[str]) -> None:
    """Builds them. A driver would answer these mistakes with only a code."""
    device = launcher.queue.device
    for launch, scalars, scratch_bytes in plan:
        spec = launch.kernel
        program = build_program(launcher.context, device, spec.sources, spec.options)
        names = str(program.get_info(cl.program_info.KERNEL_NAMES)).split(";")
        if spec.name not in names:
            raise ValueError(f"the source has no kernel {spec.name!r}: use {', '.join(names)}")
        kernel = cl.Kernel(program, spec.name)
        buffers = [*array_names, *(["the scratch buffer"] if scratch_bytes else [])]
        if kernel.num_args != len(spec.signature):
            raise TypeError(
                f"the kernel {spec.name} takes {kernel.num_args} arguments, "
                f"but is given {', '.join(buffers)} and {len(scalars)} scalars"
            )
        for at, scalar in enumerate(scalars):
            try:
                kernel.set_arg(len(buffers) + at, scalar)
            except cl.LogicError:
                raise TypeError(
                    f"scalar {at + 1} of the kernel {spec.name} does not have {len(scalar)} bytes: "
                    "an int is passed as a long and a float as a float, so write np.int32(n) for an int"
                ) from None
        local_bytes = kernel.get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, device)
        if local_bytes > device.local_mem_size:
            raise UnsupportedError(
                f"it needs {local_bytes} local bytes; the device has {device.local_mem_size}"
            )


def enqueue(
    plan: Sequence[OwnLaunch], launcher: Launching, buffers: Sequence[Any], _: bytes, waited: Waited
) -> cl.Event:
    scratch_bytes = max(each.scratch_bytes for each in plan)
    scratch = [launcher.allocate(scratch_bytes, "the scratch buffer")] if scratch_bytes else []
    for launch, scalars, own_bytes in plan:
        event = launcher.launch(launch, (*buffers, *(scratch if own_bytes else ()), *scalars), waited)
        waited = None
    return event


def _extents(given: Extent, name: str) -> tuple[int, ...]:
    sizes = tuple(given) if isinstance(given, tuple | list) else (given,)
    if not 1 <= len(sizes) <= _DIMENSIONS:
        raise ValueError(f"{name} must have 1 to {_DIMENSIONS} dimensions, not {len(sizes)}")
    return tuple(checked_size(size, name) for size in sizes)


def _packed(scalar: object) -> bytes:
    if isinstance(scalar, np.generic):
        return scalar.tobytes()
    if isinstance(scalar, int):
        return np.int64(scalar).tobytes()
    if isinstance(scalar, float):
        return np.float32(scalar).tobytes()
    raise TypeError(f"each of the scalars must be an int, a float or a numpy scalar, not {scalar!r}")


def _macro(name: str, value: object) -> str:
    if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z_]\w*", name)):
        raise ValueError(f"a define needs a name such as GROUP_SIZE, not {name!r}")
    if not isinstance(value, numbers.Real | np.bool_ | str):
        raise TypeError(f"the define {name} must be a number or a text, not {value!r}")
    return str(int(value)) if isinstance(value, bool | np.bool_) else str(value)
