"""The step that gives NVIDIA's OpenCL the instructions of sm_90a, which its compiler has no option for.

A kernel writes each of them as inline PTX behind a comment mark, so that its source builds. The binary of
that build is PTX text. With the marks removed and the target changed, the text is built again.
"""

import re

import pyopencl as cl

from kernelgate.runtime.errors import DeviceError

MARK = "//sm_90a "


class HopperBuildError(DeviceError):
    """The driver does not build a kernel that has Hopper's instructions."""


def build_for_hopper(context: cl.Context, device: cl.Device, source: str, options: str) -> cl.Program:
    try:
        marked = cl.Program(context, source).build(options, devices=[device])
        text = for_hopper(marked.binaries[marked.devices.index(device)].decode())
        program = cl.Program(context, [device], [text.encode()])
        program.build(devices=[device])
    except (cl.Error, UnicodeDecodeError) as error:
        raise HopperBuildError(f"this driver does not build the Hopper kernels: {error}") from error
    return program


def for_hopper(ptx: str) -> str:
    retargeted = re.sub(r"^\.target sm_\w+", ".target sm_90a", ptx.replace(MARK, ""), flags=re.MULTILINE)
    # `setmaxnreg` needs to know what a work-item starts with: all that one group on a compute unit can have.
    return re.sub(r"^\.reqntid .*", r"\g<0>\n.minnctapersm 1", retargeted, flags=re.MULTILINE)
