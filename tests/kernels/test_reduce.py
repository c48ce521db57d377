import ml_dtypes
import numpy as np
import pyopencl.array as cla
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelgate.kernels import OPERATIONS, reduce
from kernelgate.planning import UnsupportedError
from kernelgate.runtime import record_launches
from kernelgate.runtime.programs import build_program
from tests.support.checks import check_reduce, reducible_values
from tests.support.devices import FORMS, queue_apart, queue_for, quick_queue
from tests.support.guarded import Guarded
from tests.support.sampling import sample, variation

VARIANTS = OPERATIONS["reduce"].variants
every_variant = pytest.mark.parametrize("variant", VARIANTS)

SHAPES = [
    ((), None),
    ((7,), None),
    ((93, 7), 0),
    ((93, 7), -1),
    ((3, 1001, 6), None),
    ((3, 1001, 6), 1),
    ((3, 1001, 6), (0, 2)),
    ((5, 4, 3, 7, 2), (1, 3)),
    ((5, 4, 3, 7, 2), ()),
    ((300_007,), None),
    ((2, 150_001), 1),
    ((100_003, 3), 0),
    ((403, 2113), 0),
    ((1003, 5, 131), (0, 2)),
]


@every_variant
@pytest.mark.parametrize("op", [pytest.param("max", marks=pytest.mark.sweep), "sum"])
def test_awkward_shapes(queue, op, variant):
    for shape, axis in SHAPES:
        check_reduce(queue, reducible_values(shape, np.float32, op), op, axis, variant)


SAMPLED_PAIRS = [
    (ml_dtypes.bfloat16, "mean"),
    variation(np.float32, "prod"),
    variation(np.float16, "min"),
    variation(np.int8, "sum"),
]
SWEPT_PAIRS = [
    (np.float32, "min"),
    (np.float32, "mean"),
    (np.float64, "max"),
    (np.float64, "mean"),
    (np.float16, "sum"),
    (ml_dtypes.bfloat16, "max"),
    (np.uint8, "max"),
    (np.int16, "max"),
    (np.uint16, "mean"),
    (np.int32, "prod"),
    (np.uint32, "sum"),
    (np.int64, "max"),
    (np.uint64, "min"),
]


@pytest.mark.parametrize(
    ("dtype", "op"), [*SAMPLED_PAIRS, *(pytest.param(*pair, marks=pytest.mark.sweep) for pair in SWEPT_PAIRS)]
)
@pytest.mark.parametrize("form", FORMS)
def test_dtypes_and_ops(form, dtype, op):
    with quick_queue(form) as queue:
        for variant in VARIANTS:
            for shape, axis in [((3, 50_001), None), ((93, 77), 1), ((93, 77), 0)]:
                check_reduce(queue, reducible_values(shape, dtype, op), op, axis, variant)


@st.composite
def views_and_axes(draw):
    shape = draw(st.lists(st.sampled_from([1, 2, 3, 7, 33]), min_size=1, max_size=3))
    shape.insert(draw(st.integers(0, len(shape))), draw(st.sampled_from([1, 5, 64, 300])))
    rank = len(shape)
    slices = [
        slice(None, None, draw(st.sampled_from([1, 1, -1, 3])))
        if draw(st.booleans())
        else slice(size // 2, None)
        for size in shape
    ]
    order = draw(st.permutations(range(rank)))
    axes = draw(st.none() | st.lists(st.integers(0, rank - 1), unique=True).map(tuple))
    return shape, (lambda array: array[tuple(slices)].transpose(order)), axes


@settings(max_examples=120)
@given(views_and_axes(), st.sampled_from(VARIANTS), st.sampled_from(["max", "sum"]), st.booleans())
def test_any_view_over_any_axes(queue, drawn, variant, op, keepdims):
    shape, view, axes = drawn
    check_reduce(queue, reducible_values(shape, np.float32, op), op, axes, variant, view, keepdims)


@every_variant
def test_broadcast_view(form_queue, variant):
    values = reducible_values((40, 1, 9), np.float32, "sum")
    for axis in (None, 0, 1, 2):
        check_reduce(form_queue, values, "sum", axis, variant, lambda a: np.broadcast_to(a, (40, 11, 9)))


def run(queue, values, *arguments, dtype=np.float32, **keywords):
    return reduce(cla.to_device(queue, np.asarray(values, dtype)), *arguments, **keywords).get()


@every_variant
def test_padding_never_leaks(queue, variant):
    """Zeros as padding would win over negative values. OpenVINO's users met this fault."""
    assert run(queue, [-3] * 17, "max", variant=variant) == -3
    assert run(queue, [-np.inf] * 17, "max", variant=variant) == -np.inf


@every_variant
def test_result_shapes(one_queue, variant):
    """OpenVINO's users met wrong shapes with axes of size 1."""
    assert run(one_queue, np.ones((1, 1, 1)), "sum", (0, 1, 2), variant=variant).shape == ()
    assert run(one_queue, np.ones((1, 960)), "sum", 1, variant=variant).tolist() == [960]
    assert run(one_queue, np.ones((2, 9)), "sum", [1], True, variant=variant).tolist() == [[9], [9]]


@every_variant
def test_empty_inputs_do_what_numpy_does(form_queue, variant):
    """An empty axis gives the identity, where there is one. OpenVINO's users met this fault."""
    empty = np.ones((2, 0))
    assert run(form_queue, empty, "sum", 1, variant=variant).tolist() == [0, 0]
    assert run(form_queue, np.ones((70, 0, 5)), "prod", variant=variant) == 1
    assert np.isnan(run(form_queue, empty, "mean", 1, variant=variant)).all()
    assert run(form_queue, empty, "max", 0, variant=variant).shape == (0,)
    with pytest.raises(ValueError, match="max has no identity"):
        run(form_queue, empty, "max", 1, variant=variant)


@every_variant
@sample("op", ["max", "min"])
def test_nan_wins_wherever_it_stands(form_queue, op, variant):
    """OpenCL's fmax and fmin drop a NaN. pyopencl's users met this fault."""
    assert np.isnan(run(form_queue, [1, np.nan, np.nan], op, variant=variant))
    for position in (0, 1, 31, 70_000, 150_002):
        values = np.arange(150_003.0)
        values[position] = np.nan
        assert np.isnan(run(form_queue, values.reshape(3, -1), op, variant=variant))
        columns = run(form_queue, values.reshape(-1, 21), op, 0, variant=variant)
        assert np.flatnonzero(np.isnan(columns)).tolist() == [position % 21]


@every_variant
def test_half_precision_is_not_rounded_between_steps(form_queue, variant):
    values = np.repeat([[60_000.0], [-60_000.0]], 64, axis=1)
    values[1, 0] = -59_968
    assert run(form_queue, values, "sum", dtype=np.float16, variant=variant) == 32


@every_variant
def test_a_long_float32_sum_keeps_growing(one_queue, variant):
    assert run(one_queue, np.ones(2**24 + 2**20, np.float32), "sum", variant=variant) == 2**24 + 2**20


@pytest.mark.parametrize(
    ("variant", "launches"), [("single_item", 1), ("cascade_static", 2), ("cascade_dynamic", 4)]
)
def test_cascades_launch_a_kernel_for_each_step(one_queue, variant, launches):
    with record_launches(one_queue) as events:
        run(one_queue, np.ones((4, 8, 16, 10)), "sum", variant=variant)
    assert len(events) == launches


@sample("dtype", [np.float32, np.float16])
def test_one_program_serves_all_shapes(form_queue, dtype):
    run(form_queue, [1], "sum", dtype=dtype)
    built = build_program.cache_info().misses
    for shape, axis in SHAPES:
        run(form_queue, np.ones(shape), "sum", axis, dtype=dtype)
    assert build_program.cache_info().misses == built


def test_float64_is_refused_where_the_device_lacks_it():
    queue = queue_for(FORMS[0], has_float64=False)
    with pytest.raises(UnsupportedError, match="needs float64"):
        run(queue, [1, 2], "mean", dtype=np.int32)


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"op": "median"}, ValueError, "op must be one of"),
        ({"axis": 2}, ValueError, "axis 2 is out of bounds"),
        ({"axis": (0, -2)}, ValueError, "repeated axis"),
        ({"axis": 1.0}, TypeError, "axis must be"),
        ({"axis": ""}, TypeError, "axis must be"),
        ({"axis": True}, TypeError, "axis must be"),
        ({"variant": "fastest"}, ValueError, "variant must be one of single_item"),
        ({"wait_for": ["soon"]}, TypeError, "wait_for"),
        ({"axis": 0}, ValueError, r"out must be float32 of shape \(3,\)"),
        ({"x": np.ones((2, 3), np.float32)}, TypeError, "x must be a pyopencl array"),
    ],
)
def test_bad_arguments_are_named_and_nothing_is_written(one_queue, keywords, error, message):
    out = Guarded(one_queue, np.zeros(2, np.float32))
    x = cla.to_device(one_queue, np.ones((2, 3), np.float32))
    with pytest.raises(error, match=message):
        reduce(**{"x": x, "op": "sum", "axis": 1, "out": out.array, **keywords})
    assert out.is_untouched()


def test_unusable_arrays_are_refused(one_queue):
    x = cla.to_device(one_queue, np.ones((4, 4), np.float32))
    with pytest.raises(TypeError, match="x has dtype complex64"):
        reduce(x.view(np.complex64), "sum")
    with pytest.raises(ValueError, match="x has no queue"):
        reduce(x.with_queue(None), "sum")
    with pytest.raises(ValueError, match="out overlaps"):
        reduce(x, "sum", 0, out=x[3])
    with pytest.raises(ValueError, match="out must be C-contiguous"):
        reduce(x, "sum", 0, out=cla.empty(one_queue, 8, np.float32)[::2])
    with pytest.raises(ValueError, match="not whole numbers of elements"):
        reduce(cla.Array(one_queue, (2,), np.float32, data=x.data, strides=(6,)), "sum")
    with pytest.raises(ValueError, match="x starts at byte 2"):
        reduce(cla.Array(one_queue, (2,), np.float32, data=x.data, offset=2), "sum")
    other = queue_apart(one_queue.device)
    with pytest.raises(ValueError, match="out belongs to another OpenCL context"):
        reduce(x, "sum", 0, out=cla.empty(other, 4, np.float32))


def test_the_limit_on_axes_is_stated(one_queue):
    check_reduce(
        one_queue, reducible_values((2,) * 16, np.float32, "sum"), "sum", tuple(range(0, 16, 2)), "auto"
    )
    with pytest.raises(UnsupportedError, match=r"9 reduced axes .* the limit is 8"):
        run(one_queue, np.ones((2,) * 17), "sum", tuple(range(0, 17, 2)))


@pytest.mark.variation
def test_more_elements_than_32_bits_can_count(one_queue):
    ones = cla.to_device(one_queue, np.ones(2**20, np.uint32))
    repeated = cla.Array(one_queue, (2**12 + 1, 2**20), np.uint32, data=ones.data, strides=(0, 4))
    assert reduce(repeated, "sum").get() == 2**32 + 2**20
    endless = cla.Array(one_queue, (2**40, 2), np.uint32, data=ones.data, strides=(0, 4))
    with pytest.raises(UnsupportedError, match="largest allocation"):
        reduce(endless, "sum", 1)


@pytest.mark.parametrize(("columns", "axis"), [(0, None), (slice(3), None), (slice(3), 0), (slice(None), 0)])
def test_long_sums_over_views_stay_accurate(form_queue, columns, axis):
    values = np.full((2**20, 4), 0.1, np.float32)
    result = reduce(cla.to_device(form_queue, values)[:, columns], "sum", axis).get()
    np.testing.assert_allclose(result, values[:, columns].sum(axis, dtype=float), rtol=1e-4)


def test_axes_may_be_numpy_integers(one_queue):
    assert run(one_queue, np.ones((2, 3, 4)), "sum", np.array([0, 2])).tolist() == [8] * 3
    assert run(one_queue, np.ones((2, 3)), "sum", np.int8(1)).tolist() == [3] * 2
