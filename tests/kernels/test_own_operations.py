"""An operation that a user declares, called as a library function."""

import numpy as np
import pyopencl.array as cla
import pytest

from kernelgate.kernels import own_operation, tunable
from kernelgate.planning import UnsupportedError, plugins
from kernelgate.planning.parameters import space_of
from tests.support.checks import random_values

SOURCE = """
kernel void slide(global const float* x, global const float* taps, global float* y, global float* doubled,
                  long n, int count, float scale) {
    const long row = get_global_id(1), at = get_global_id(0), length = n - count + 1;
    if (at >= length) return;
    float total = 0;
    for (int i = 0; i < count; i++) total += x[row * n + at + i] * taps[i];
    doubled[row * length + at] = scale * total;
}
kernel void halve(global const float* x, global const float* taps, global float* y, global float* doubled) {
    y[get_global_id(0)] = doubled[get_global_id(0)] * HALF;
}
"""


@pytest.fixture(autouse=True)
def _forgotten():
    before = list(plugins.DECLARED)
    yield
    plugins.DECLARED[:] = before


@pytest.fixture
def smooth(tmp_path):
    (tmp_path / "smooth.cl").write_text("\ufeff" + SOURCE)

    @own_operation(
        "(rows, n), (count) -> (rows, out)",
        derived={"out": lambda p: p.n - p.count + 1},
        source=str(tmp_path / "smooth.cl"),
    )
    def smooth(x, taps):
        return np.array([np.correlate(row, taps) for row in x])

    @smooth.variant
    @tunable(group=(4, 8, 1 << 20), where=lambda problem, group: problem.n >= group or group > 8)
    def two_steps(p, device, group=8, name="slide", scalars=None, scratch=None):
        shared = {"defines": {"HALF": "0.5f"}, "scratch_bytes": scratch or 4 * p.rows * p.out}
        scalars = scalars or [p.n, np.int32(p.count), 2.0]
        return [
            smooth.launch(
                name, groups=(-(-p.out // group), p.rows), group_size=group, scalars=scalars, **shared
            ),
            smooth.launch("halve", groups=p.rows * p.out, **shared),
        ]

    return smooth


def operands(queue, rows=3, n=21):
    return [cla.to_device(queue, random_values(shape, np.float32, 1)) for shape in ((rows, n), (4,))]


def test_launches_in_two_dimensions_with_scratch_and_scalars(form_queue, smooth):
    for n, variant in ((21, "auto"), (21, "auto"), (5, "two_steps(group=4)"), (40, "untuned")):
        x, taps = operands(form_queue, n=n)
        expected = smooth.measuring.reference(x.get(), taps.get())
        np.testing.assert_allclose(smooth(x, taps, variant=variant).get(), expected, atol=1e-5)
    out = cla.zeros(form_queue, expected.shape, np.float32)
    assert smooth(x, taps, out=out) is out
    np.testing.assert_allclose(out.get(), expected, atol=1e-5)


def test_auto_is_the_first_variant_that_can_run(one_queue, smooth):
    x, taps = operands(one_queue, n=5)
    with pytest.raises(UnsupportedError, match=r"the constraints of two_steps\(group=8\) rule out"):
        smooth(x, taps, variant="two_steps")
    np.testing.assert_array_equal(smooth(x, taps).get(), smooth(x, taps, variant="two_steps(group=4)").get())
    smooth.variant(lambda p, device: smooth.plan("two_steps(group=4)", p, device), name="narrow")
    assert (smooth.variants, smooth.baseline) == (("two_steps", "narrow", "auto"), "two_steps")
    assert smooth(x, taps).shape == (3, 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x, taps: (x.T, taps), "x must be C-contiguous"),
        (lambda x, taps: (x[1:], taps), "start where its buffer does"),
        (lambda x, taps: (x, x), r"taps must have shape \[count\], not \(3, 21\)"),
        (lambda x, taps: (x, taps.astype(np.int32)), "taps has dtype int32, not float32"),
        (lambda x, taps: (x.get(), taps), "x must be a pyopencl array"),
        (lambda x, taps: (x,), "smooth takes x, taps, not 1"),
    ],
)
def test_arrays_that_its_kernels_would_misread_are_refused(one_queue, smooth, change, message):
    with pytest.raises((TypeError, ValueError), match=message):
        smooth(*change(*operands(one_queue)))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"name": "slid"}, "no kernel 'slid': use .*slide"),
        ({"scalars": [21, 4, 2.0]}, "scalar 2 of the kernel slide does not have 8 bytes"),
        ({"scalars": [21]}, "takes 7 arguments, but is given x, taps, the result, the scratch buffer and 1"),
        ({"scratch": 0.5}, "scratch_bytes must be an integer"),
        ({"group": 1 << 20}, "a work-group has 1048576 items"),
    ],
)
def test_a_wrong_launch_is_explained(one_queue, smooth, given, message):
    smooth.variant(lambda p, device: smooth.planner("two_steps")(p, device, **given), name="wrong")
    with pytest.raises((TypeError, ValueError), match=message):
        smooth(*operands(one_queue), variant="wrong")


@pytest.mark.parametrize(
    ("signature", "keywords", "message"),
    [
        ("(n)", {}, "must be like"),
        ("(n),(n)->(n)", {}, r"2 inputs, but the reference takes \(x\)"),
        ("(n)->(m)", {}, "no input has the size 'm': use n"),
        ("int(n)->(n)", {}, "the dtype 'int': use float32"),
        ("(n)->(n)", {"cases": [(3, 4)]}, r"each case must be \(n\)"),
        ("(n)->(n)", {"dtypes": [np.float32]}, "dtypes must be"),
        ("(n)->(n)", {"tolerance": 1}, "from 0 to below 0.5"),
        ("(n)->(n)", {"flops": 4}, "flops must be a function"),
    ],
)
def test_a_wrong_declaration_is_explained(signature, keywords, message):
    with pytest.raises((TypeError, ValueError), match=message):
        own_operation(signature, **keywords)(lambda x: x)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"grop": (1, 2)}, "no parameter 'grop': it has problem, device, group"),
        ({"group": (1, 2)}, "the default of group, 4, is not among"),
        ({"group": 4}, "must be a list"),
        ({"group": (4, "a b")}, "a number, a bool or a word"),
        ({"group": (4,), "where": lambda p: True}, "where cannot take 'p': use problem, device, group"),
    ],
)
def test_wrong_parameters_are_explained(keywords, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tunable(**keywords)(lambda problem, device, group=4: None)


def test_pruning_admits_just_what_the_constraints_do():
    where = [lambda a, c: (a + c) % 2, lambda problem, b: b < problem, lambda device: device]
    space = space_of(tunable(a=range(4), b=range(4), c=range(4), where=where)(lambda p, d, a, b, c: None))
    expected = [{"a": a, "b": b, "c": c} for a in range(4) for b in range(2) for c in range(4) if (a + c) % 2]
    assert (list(space.admitted(2, True)), list(space.admitted(2, False))) == (expected, [])


def test_auto_passes_over_a_kernel_that_needs_too_much_local_memory(one_queue, tmp_path):
    if one_queue.device.driver_version.startswith("5.0"):
        pytest.skip("PoCL 5.0 does not tell a kernel's local memory, and aborts at the launch")
    (tmp_path / "room.h").write_text("#define ROOM(name) local volatile float name[FLOATS]")
    (tmp_path / "copy.cl").write_text(
        """#include "room.h"
        kernel void copy(global const float* x, global float* y) { ROOM(held); *held = *x; *y = *held; }"""
    )
    copy = own_operation("(1)->(1)", source=str(tmp_path / "copy.cl"))(lambda x: x)
    for name, floats in {"greedy": one_queue.device.local_mem_size, "modest": 1}.items():
        copy.variant(lambda p, d, n=floats: copy.launch("copy", groups=1, defines={"FLOATS": n}), name=name)
    assert copy(cla.to_device(one_queue, np.float32([7]))).get() == 7
    assert {path.name for path in copy.files} == {"copy.cl", "room.h"}


def test_sources_as_users_save_them(one_queue, tmp_path):
    (tmp_path / "once.h").write_text("#pragma once\nfloat next(float x) { return x + 1; }")
    (tmp_path / "add.cl").write_bytes(
        b'#include "once.h"\r\n#include "once.h"\r\n// 3 \xb5s,\x0c or so\r\n'
        b"kernel void add(global const float* x, global float* y) { *y = next(*x); }"
    )
    (tmp_path / "wide.cl").write_text("// Saved as Unicode", "utf-16")
    add = own_operation("(1)->(1)", source=tmp_path / "add.cl")(lambda x: x + 1)
    add.variant(lambda p, d: add.launch("add", groups=1), name="plain")
    assert add(cla.to_device(one_queue, np.float32([7]))).get() == 8
    with pytest.raises(ValueError, match=r"wide\.cl is not UTF-8"):
        own_operation("(1)->(1)", source=[tmp_path / "wide.cl"])(lambda x: x)
