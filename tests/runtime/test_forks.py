"""A forked child works if its parent had not opened OpenCL, and otherwise gets an error. It never hangs."""

import subprocess
import sys

import pytest

from tests.support.sampling import variation

PROGRAM = """
import os, sys
import numpy as np, pyopencl as cl, pyopencl.array as cla

def own_array():
    global context
    context = cl.Context(cl.get_platforms()[0].get_devices())
    return cla.to_device(cl.CommandQueue(context), np.ones(9, np.float32))

def default_array():
    from kernelgate.runtime import default_queue, forks
    forks._PROBE_SECONDS = 2
    return cla.to_device(default_queue(), np.ones(9, np.float32))

def total(x):
    from kernelgate.kernels import reduce
    from kernelgate.runtime import forks
    forks._PROBE_SECONDS = 2
    return reduce(x, "sum").get()

exec(sys.argv[1])
if not os.fork():
    import signal
    signal.alarm(100)
    try:
        print(eval(sys.argv[2]), flush=True)
    except RuntimeError as error:
        print(type(error).__name__, error, flush=True)
    os._exit(0)
os.wait()
"""
REFUSED = "DeviceError this process was forked from one that had opened OpenCL"


@pytest.mark.parametrize(
    ("parent", "child", "said"),
    [
        ("total(x := default_array())", "total(x)", REFUSED),
        ("import kernelgate.kernels", "total(default_array())", "9.0"),
        variation("default_array()", "default_array()", REFUSED),
        variation("total(own_array())", "default_array()", REFUSED),
        variation("own_array()", "default_array()", REFUSED),
        variation("x = own_array()", "total(x)", REFUSED),
        variation("", "total(own_array())", "9.0"),
    ],
)
def test_a_fork(parent, child, said):
    done = subprocess.run([sys.executable, "-c", PROGRAM, parent, child], capture_output=True, text=True)
    assert done.stdout.startswith(said), done.stderr
