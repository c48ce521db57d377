"""Compiles the GPU forms for GPUs that are not here, with their makers' own back ends."""

import dataclasses
import functools
import itertools
import re
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pytest

from kernelgate import graph
from kernelgate.forest import FOREST, prediction
from kernelgate.forest.problem import Problem
from kernelgate.forest.programs import specialise
from kernelgate.kernels import Mlp, attention, axpy_strided_batched, matmul, reduce
from kernelgate.kernels.broadcasting import View
from kernelgate.kernels.dot_attention import hopper_launches as attention_hopper
from kernelgate.kernels.dot_attention import hopper_tiles as attention_tiles
from kernelgate.kernels.dot_attention.problem import describe
from kernelgate.kernels.gemm import hopper_choice
from kernelgate.kernels.gemm import hopper_launches as gemm_hopper
from kernelgate.kernels.gemm import problem as gemm
from kernelgate.kernels.gemm.hopper_tiles import Schedule
from kernelgate.runtime import ptx
from kernelgate.runtime.launcher import Launcher, launcher_for
from kernelgate.runtime.programs import Source
from tests.support import devices
from tests.support.forests import ADAPTIVE
from tests.support.programs import missing, require_program

pytestmark = pytest.mark.sweep

MAXWELL = dataclasses.replace(
    devices.AMPERE, compute_units=16, has_device_fence=False, has_tensor_cores=False
)
GPUS = {
    "sm_52": MAXWELL,
    "sm_70": dataclasses.replace(MAXWELL, has_device_fence=True),
    "sm_80": devices.AMPERE,
    "gfx1030": dataclasses.replace(MAXWELL, max_group_size=256, local_bytes=64 << 10),
    "tgllp": dataclasses.replace(MAXWELL, max_group_size=512, local_bytes=64 << 10, has_float64=False),
}
# What an older GPU can assemble, a newer one can.
OLDER = {"sm_70": "sm_52", "sm_80": "sm_70"}


def call_everything(queue, has_float64):
    def array(*shape, dtype=np.float32):
        return cla.empty(queue, shape, dtype)

    for dtype in (np.float32, ml_dtypes.bfloat16, *[np.float64] * has_float64):
        matmul(array(512, 512, dtype=dtype), array(512, 512, dtype=dtype))
    for width in (8, 9):
        Mlp(queue, [np.ones((width, width), np.float16)] * 2, None)(array(4, width, dtype=np.float16))
    reduce(array(1 << 20), "sum")
    reduce(array(9, 9, dtype=np.float16), "max", variant="single_item")
    axpy_strided_batched(queue, 512, 8, array(4096), array(4096), 2.0, x_stride=512, y_stride=512)
    for dtype, queries, mask in ((np.float32, 256, None), (np.float16, 1, array(2048, dtype=bool))):
        attention(array(1, 2, queries, 64, dtype=dtype), *[array(1, 2, 2048, 64, dtype=dtype)] * 2, mask)
    x = graph.input("x", (9, 300))
    graph.Executor(queue, graph.Graph(y=graph.softmax(graph.relu(x))))({"x": array(9, 300)})


@functools.cache
def programs_for(gpu):
    """Their sources and options. Nothing is built or launched."""
    queue, specs = devices.queue_for("any:gpu", apart=True), []
    launcher = launcher_for(queue)
    launcher.traits = GPUS[gpu]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            Launcher,
            "launch",
            lambda _, launch, *given: specs.append(launch.kernel) or cl.enqueue_marker(queue),
        )
        patch.setattr(Launcher, "build_ahead", lambda *given: None)
        patch.setattr(Launcher, "kernel", lambda *given: None)
        call_everything(queue, launcher.traits.has_float64)
    size = {"rows": 1000, "columns": 9, "features": 3}
    adaptive = Problem(criterion="squared_error", classes=0, **size, **ADAPTIVE)
    fixed = Problem(criterion="entropy", classes=3, bins=128, **size)
    specs += [
        each.spec
        for each in specialise(launcher, adaptive, FOREST.plan("auto", adaptive, launcher.traits)).values()
    ]
    specs += [specialise(launcher, fixed, FOREST.plan("before", fixed, launcher.traits))["search_wide"].spec]
    return {(spec.sources, spec.options) for spec in specs} | {
        ((Source(prediction.__package__, "prediction.cl"),), "-DWIDTH=1")
    }


def commands_for(gpu, options):
    if gpu == "tgllp":
        return [
            [require_program("ocloc"), "compile", "-q", "-device", gpu, "-file", "k.cl", "-options", options]
        ]
    clang = clang_command("-O1", options)
    if gpu.startswith("gfx"):
        return [[*clang, "--target=amdgcn-amd-amdhsa", f"-mcpu={gpu}", "-nogpulib", "-c"]]
    # The ptxas of CUDA 13 and later knows nothing before sm_75.
    return [ptx_command(clang, gpu), [require_program("ptxas-12"), "-O1", f"-arch={gpu}", "k.ptx"]]


def clang_command(level, options):
    return [
        require_program("clang-15"),
        "-cl-std=CL1.2",
        "-w",
        level,
        "k.cl",
        *options.replace("-D", " -D").split(),
    ]


def ptx_command(clang, gpu):
    if not (library := Path("/usr/lib/clc/nvptx64--nvidiacl.bc")).exists():
        missing("libclc (libclc-15)")
    nvidia = ["--target=nvptx64--nvidiacl", f"-march={gpu}", "-D__NV_CL_C_VERSION=120", "-S", "-o", "k.ptx"]
    passed = ["-mlink-builtin-bitcode", str(library), "-target-feature", "+ptx74"]
    return [*clang, *nvidia, *(word for each in passed for word in ("-Xclang", each))]


def write_source(sources, folder):
    (folder / "k.cl").write_text(
        "\n".join(each if isinstance(each, str) else each.read() for each in sources)
    )


def errors_of(gpu, sources, options, folder):
    write_source(sources, folder)
    for command in commands_for(gpu, options):
        if (done := subprocess.run(command, cwd=folder, capture_output=True, text=True)).returncode:
            return f"{sources[-1]}: {done.stdout}{done.stderr}"[:3000]
    return ""


@pytest.mark.parametrize("gpu", GPUS)
def test_every_gpu_form_compiles(gpu, tmp_path):
    programs = programs_for(gpu) - (programs_for(OLDER[gpu]) if gpu in OLDER else set())
    assert programs
    assert "".join(errors_of(gpu, *each, tmp_path) for each in programs) == ""


def test_the_fence_is_refused_before_sm_70(tmp_path):
    fenced = programs_for("sm_70") - programs_for("sm_52")
    assert any("requires .target sm_70" in errors_of("sm_52", *each, tmp_path) for each in fenced)


def hopper_launches():
    """Each tile of the product, in the operands' orders by turns, and attention's widest for each tile."""
    for index, tile in enumerate(hopper_choice.TILES):
        dtype = np.dtype(("float16", ml_dtypes.bfloat16)[index % 2] if tile.uses_tensor_cores else "float32")
        a, b = (gemm.Operand(dtype, *[(512, 1), (1, 512)][index >> side & 1]) for side in (0, 1))
        product = gemm.Product(512, 512, 512, a, b, dtype if index % 3 else np.dtype("float32"), 512)
        yield gemm_hopper.hopper_launches(product, devices.HOPPER, Schedule(tile, 1)).product
    for width, consumers in ((64, 3), (128, 2), (256, 2), (80, 1)):
        rows = View((999, width), (width, 1))
        problem = describe([rows] * 3, rows.shape, np.dtype("float16"), 1.0, 64)
        tile = attention_tiles.tiles(problem)[consumers - 1]
        yield attention_hopper.hopper_launches(problem, devices.HOPPER, tile, 1).launch


@pytest.mark.parametrize("launch", list(hopper_launches()), ids=itertools.count())
def test_the_hopper_forms_assemble_with_their_products_overlapping(launch, tmp_path):
    write_source(launch.kernel.sources, tmp_path)
    clang = clang_command("-O2", launch.kernel.options)
    subprocess.run(ptx_command(clang, "sm_80"), cwd=tmp_path, check=True)
    # As NVIDIA's own compiler writes it: in a newer version, and with the size of the groups.
    text = re.sub(r"\.version .*", ".version 9.0", (tmp_path / "k.ptx").read_text())
    text = re.sub(
        rf"\.entry {launch.kernel.name}\([^)]*\)", rf"\g<0>\n.reqntid {launch.group_size}, 1, 1", text
    )
    (tmp_path / "k.ptx").write_text(ptx.for_hopper(text))
    command = [require_program("ptxas-13"), "-v", "-arch=sm_90a", "-e", launch.kernel.name, "k.ptx"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    # ptxas says so where it must wait for each wgmma, or ignores `setmaxnreg`.
    assert "Potential Performance Loss" not in done.stderr
    assert int(re.search(r"(\d+) bytes smem", done.stderr)[1]) > 48 << 10
    if launch.group_size > 256:  # The consumers would wait for ever for registers that the group never had.
        assert f"Used {(1 << 16) // launch.group_size // 8 * 8} registers" in done.stderr
