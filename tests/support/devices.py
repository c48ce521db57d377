"""Queues that run a chosen form of the kernels on a chosen runtime."""

import contextlib
import dataclasses
import functools

import pyopencl as cl
import pytest

from kernelgate.kernels import OPERATIONS, hopper
from kernelgate.planning import DeviceTraits
from kernelgate.runtime.devices import device_kind, ranked_devices, runtime_name
from kernelgate.runtime.embedded import is_embedded
from kernelgate.runtime.launcher import launcher_for
from tests.support.programs import missing
from tests.support.sampling import variation

_KINDS = {device_kind(device) for device in ranked_devices()}

# "runtime:form". With no GPU, the GPU forms run on the best CPU runtime.
FORMS = ["cpu:cpu", "any:gpu"]
TARGETS = ["embedded:cpu", "embedded:gpu", "system:cpu", "system:gpu"] + ["gpu:gpu"] * ("gpu" in _KINDS)

# A stand-in's optimised GPU forms take longest to compile, so `make test` runs each form on its own kind of
# device, and the CPU forms on the best runtime.
_HAS_SYSTEM_CPU = any(device_kind(device) == "cpu" and not is_embedded(device) for device in ranked_devices())
_SAMPLED = {"cpu:cpu", "system:cpu" if _HAS_SYSTEM_CPU else "embedded:cpu"}
_SAMPLED |= {"any:gpu", "gpu:gpu"} if "gpu" in _KINDS else set()
SAMPLED_FORMS = [each if each in _SAMPLED else variation(each) for each in FORMS]
SAMPLED_TARGETS = [each if each in _SAMPLED else variation(each) for each in TARGETS]

AMPERE = DeviceTraits(
    kind="gpu",
    compute_units=132,
    max_group_size=1024,
    local_bytes=48 << 10,
    has_float64=True,
    has_device_fence=True,
    vector_floats=8,
    has_tensor_cores=True,
)
HOPPER = dataclasses.replace(AMPERE, has_wgmma=True)


def find_device(runtime):
    for device in ranked_devices():
        is_system = runtime == "system" and device_kind(device) == "cpu" and not is_embedded(device)
        if runtime in ("any", device_kind(device)) or is_system or runtime_name(device) == f"{runtime} PoCL":
            return device
    if runtime == "embedded":
        pytest.skip("the embedded PoCL is not installed; it is built for Linux on x86-64 only")
    return missing("a system PoCL (pocl-opencl-icd)")


@functools.cache
def _context(device, apart):
    return cl.Context([device])


_kept_contexts = []


def queue_apart(device):
    """In a new context, which is kept: Intel's runtime frees one that only a queue refers to."""
    _kept_contexts.append(context := cl.Context([device]))
    return cl.CommandQueue(context)


def queue_for(target, apart=False, **traits):
    """A new queue. GPU forms are planned for a few compute units, so small inputs split as large ones do.

    Programs are kept by context, so other tests never get those built on a queue that is `apart`.
    """
    runtime, form = target.split(":")
    device = find_device(runtime)
    queue = cl.CommandQueue(_context(device, apart))
    if device_kind(device) != "gpu":
        # PoCL's atomics order memory between groups, so one of the two runtimes stands in for NVIDIA's.
        fenced = runtime_name(device) == "system PoCL"
        traits = {"kind": form, "compute_units": 3, "has_device_fence": fenced, **traits}
    launcher = launcher_for(queue)
    launcher.traits = dataclasses.replace(launcher.traits, **traits)
    return queue


def hopper_queue(**traits):
    queue = queue_for("any:gpu", **traits)
    if not launcher_for(queue).traits.has_wgmma:
        pytest.skip("this needs an NVIDIA Hopper GPU")
    return queue


def tensor_core_queue(**traits):
    queue = queue_for("any:gpu", **traits)
    if not launcher_for(queue).traits.has_tensor_cores:
        pytest.skip("this needs an NVIDIA GPU with tensor cores")
    return queue


def is_stand_in(queue):
    """Whether it runs the forms of another kind of device."""
    return launcher_for(queue).traits.kind != device_kind(queue.device)


@contextlib.contextmanager
def quick_queue(form, **traits):
    """For tests that need many programs. A stand-in builds them unoptimised, in a fifth of the time."""
    queue = queue_for(form, apart=True, **traits)
    with pytest.MonkeyPatch.context() as patch:
        if is_stand_in(queue):
            patch.setenv("PYOPENCL_BUILD_OPTIONS", "-cl-opt-disable")
        yield queue


def general_variants(operation):
    """Those that run on any device, less `ampere`, which differs from `auto` only where `hopper` runs."""
    return [name for name in OPERATIONS[operation].variants if name not in hopper.VARIANTS]
