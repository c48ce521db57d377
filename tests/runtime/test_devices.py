import ctypes
import gc
import time
from types import SimpleNamespace

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pytest

from kernelgate.planning import UnsupportedError
from kernelgate.runtime import DeviceError, default_queue, devices
from kernelgate.runtime.embedded import _LLVM_CPU_OFFSET
from kernelgate.runtime.programs import KernelSpec, Source, build_program, create_kernel_for
from kernelgate.runtime.traits import compiled_vector_floats
from tests.support.devices import find_device


def test_the_default_queue_is_made_once():
    assert default_queue() is default_queue()


def test_a_system_runtime_comes_before_the_embedded_one():
    ranked = devices.ranked_devices()
    assert ranked.index(find_device("system")) < ranked.index(find_device("embedded"))


def test_a_device_is_chosen_by_name_number_or_environment(monkeypatch):
    embedded = find_device("embedded")
    assert devices.choose_device(" Embedded ") == embedded
    assert devices.choose_device(str(devices.ranked_devices().index(embedded))) == embedded
    assert devices.choose_device("CPU") == find_device("cpu")
    monkeypatch.setenv("KERNELGATE_DEVICE", "embedded")
    assert default_queue().device == embedded
    monkeypatch.setenv("KERNELGATE_DEVICE", "abacus")
    assert default_queue("embedded").device == embedded


@pytest.mark.parametrize("text", ["abacus", "99", "-9"])
def test_an_unknown_device_lists_the_known(text):
    with pytest.raises(DeviceError, match=f"no OpenCL device matches '{text}'.* 0: "):
        default_queue(text)


def made_up(name, kind, vendor, units, clock=1500, *, is_unified=False, platform="Some OpenCL"):
    return SimpleNamespace(
        name=name,
        type=getattr(cl.device_type, kind),
        vendor_id=vendor,
        max_compute_units=units,
        max_clock_frequency=clock,
        host_unified_memory=is_unified,
        driver_version="1",
        platform=SimpleNamespace(name=platform),
    )


BEST_FIRST = [
    made_up("NVIDIA GeForce RTX 4070 Laptop GPU", "GPU", 0x10DE, 36),
    made_up("Intel(R) Arc(TM) A380 Graphics", "GPU", 0x8086, 128, 2000),
    made_up("NVIDIA GeForce GT 1030", "GPU", 0x10DE, 3),
    made_up("Intel(R) Iris(R) Xe Graphics", "GPU", 0x8086, 96, is_unified=True),
    made_up("13th Gen Intel(R) Core(TM) i7", "CPU", 0x8086, 20),
    made_up("Some FPGA board", "ACCELERATOR", 0x1172, 1),
    made_up("llvmpipe (LLVM 15.0.6, 256 bits)", "GPU", 0, 99, platform="rusticl"),
    made_up("llvmpipe (LLVM 17.0.6, 256 bits)", "CPU", 0, 64, platform="rusticl"),
    made_up("Intel(R) FPGA Emulation Device", "ACCELERATOR", 0x1172, 20),
]


def test_discrete_gpus_come_first_and_emulators_only_by_name(monkeypatch):
    present = BEST_FIRST[::-1]
    monkeypatch.setattr(
        devices, "_platforms", lambda: [SimpleNamespace(name="", get_devices=lambda: present)]
    )
    assert devices.ranked_devices() == BEST_FIRST
    assert devices.choose_device("cpu").name.endswith("i7")
    del present[4:]
    assert devices.choose_device("emulation") is BEST_FIRST[-1]
    for text in (None, "gpu", "cpu"):
        with pytest.raises(DeviceError, match="no OpenCL device"):
            devices.choose_device(text)


def test_the_default_queues_context_outlives_a_collection():
    queue = default_queue()
    gc.collect()
    assert cla.to_device(queue, np.arange(6, dtype="f")).get().sum() == 15


@pytest.mark.parametrize("when_told", [64, 32])
def test_a_kernel_that_allows_only_small_groups_is_built_for_the_size(one_queue, monkeypatch, when_told):
    def required(kernel):
        return real(kernel, cl.kernel_work_group_info.COMPILE_WORK_GROUP_SIZE, one_queue.device)[0]

    real, spec = (
        cl.Kernel.get_work_group_info,
        KernelSpec(("kernel void hungry(global int* x) {}",), "", "hungry", "p"),
    )

    def limited(kernel, name, device):
        is_limit = name == cl.kernel_work_group_info.WORK_GROUP_SIZE
        return (when_told if required(kernel) else 32) if is_limit else real(kernel, name, device)

    monkeypatch.setattr(cl.Kernel, "get_work_group_info", limited)
    monkeypatch.setattr("kernelgate.runtime.programs.is_nvidia", lambda device: False)
    assert required(create_kernel_for(one_queue, spec, 32)) == 0
    if when_told == 64:
        assert required(create_kernel_for(one_queue, spec, 64)) == 64
    else:
        with pytest.raises(UnsupportedError, match=r"hungry needs work-groups of 64, .* at most 32"):
            create_kernel_for(one_queue, spec, 64)


def test_a_missing_linker_is_an_error_and_not_an_abort(monkeypatch, tmp_path):
    embedded = find_device("embedded")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(DeviceError, match="binutils"):
        default_queue("embedded")
    with pytest.raises(DeviceError, match="binutils"):
        build_program(
            cl.Context([embedded]), embedded, (Source("kernelgate.runtime", "vector_width.cl"),), ""
        )


def test_the_compiled_vector_width_is_at_most_the_claimed(queue):
    width = compiled_vector_floats(queue)
    assert width == 8 or width == 16 == queue.device.native_vector_width_float


def test_a_forgotten_define_fails_the_build(one_queue):
    with pytest.raises(cl.RuntimeError, match="no ENCODING_ is defined"):
        build_program(one_queue.context, one_queue.device, (Source("kernelgate.kernels", "elements.cl"),), "")


def test_the_embedded_runtime_compiles_for_a_cpu_it_does_not_know():
    device = find_device("embedded")
    name = ctypes.c_char_p.from_address(device.int_ptr + _LLVM_CPU_OFFSET)
    devices.prepare_compiler(device)
    usual = ctypes.c_void_p.from_address(ctypes.addressof(name)).value
    name.value = b"generic"
    try:
        context, source = cl.Context([device]), (Source("kernelgate.runtime", "vector_width.cl"),)
        assert build_program(context, device, source, f"-DUNCACHED={time.time_ns()}").all_kernels()
        assert name.value != b"generic"
    finally:
        name.value = usual
