import pytest

from kernelgate.planning.decompose import preliminary_axes


# The first three rows are from OpenVINO's decompose_reduce_scalar_output_test.cpp.
@pytest.mark.parametrize("op", ["sum", "prod", "min", "max"])
@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ([1, 256, 1024, 10], (2,)),
        ([4, None, None, 10], (3, 2, 1)),
        ([1, 2, 8, 2], ()),
        ([8, 8], (0,)),
        ([7, 9], ()),
        ([1, 4096, 1], ()),
        ([4096], ()),
        ([None, 3], ()),
        ([None, 4], (1,)),
        ([2, None], (1,)),
    ],
)
def test_reductions_over_all_axes(op, shape, expected):
    assert preliminary_axes(op, shape, range(len(shape))) == expected


def test_only_the_number_of_axes_counts():
    assert preliminary_axes("max", [16, 32], [-1, 0]) == (1,)
    assert preliminary_axes("max", [1, 256, 1024], [1, 2]) == ()
    assert preliminary_axes("max", [4, None, None, 10], [2]) == ()


def test_a_mean_is_left_alone():
    assert preliminary_axes("mean", [64, 64], [0, 1]) == ()
