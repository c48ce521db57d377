import ctypes
import subprocess
import sys
import time

import pyopencl as cl
import pytest

from kernelgate.runtime import DeviceError, default_queue, devices
from kernelgate.runtime.embedded import _LLVM_CPU_OFFSET
from kernelgate.runtime.programs import Source, build_program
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


FORKING = """
import multiprocessing
from kernelgate.runtime import default_queue

def open_queue():
    default_queue()

for _ in range(2):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        pool.apply(open_queue)
    print("opened")
    open_queue()
"""


def test_a_fork_works_only_before_opencl_is_opened():
    done = subprocess.run([sys.executable, "-c", FORKING], capture_output=True, text=True, timeout=120)
    assert done.stdout == "opened\n"
    assert "DeviceError: this process was forked from one that had opened OpenCL" in done.stderr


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
