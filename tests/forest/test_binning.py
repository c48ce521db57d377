import numpy as np
import pyopencl.array as cla
import pytest

from kernelgate.forest.quantiles import find_quantiles, quantile_places
from kernelgate.runtime.programs import KernelSpec, Source, create_kernel
from tests.support import plain_forest

SEARCH = """
kernel void search(global const float* quantiles, global const float* values, global uint* bins, long count) {
    size_t at = get_global_id(0);
    bins[2 * at] = lower_bound(quantiles, count, values[at]);
    bins[2 * at + 1] = generic_lower_bound(quantiles, count, values[at]);
}"""
SPEC = KernelSpec((Source("kernelgate.forest", "lower_bound.cl"), SEARCH), "-DSPACE=global", "search", "pppl")

# Rows and bins of cuML's quantile test, in cpp/test/sg/rf_test.cu.
UPSTREAM_SIZES = [(1000, 16), (1130, 32), (1752, 67), (2307, 99), (5000, 128)]


def searched(queue, quantiles, values):
    """Both searches' bins, which must be numpy's."""
    quantiles, values = np.asarray(quantiles, np.float32), np.asarray(values, np.float32)
    bins = cla.empty(queue, (len(values), 2), np.uint32)
    buffers = [cla.to_device(queue, each).data for each in (quantiles, values)]
    create_kernel(queue, SPEC)(queue, (len(values),), (1,), *buffers, bins.data, len(quantiles))
    own, generic = bins.get().T
    expected = np.minimum(np.searchsorted(quantiles, values, "left"), len(quantiles) - 1)
    np.testing.assert_array_equal(own, expected)
    np.testing.assert_array_equal(generic, expected)
    return own


def test_lower_bound_is_searchsorted_at_every_length(queue):
    rng = np.random.default_rng(0)
    for count in [*range(1, 70), 127, 128, 129, 255, 256, 257, 1000, 70_000]:
        quantiles = np.sort(rng.integers(-count, count, count)).astype(np.float32)  # With duplicates.
        around = [np.nextafter(quantiles, np.float32(end)) for end in (-np.inf, np.inf)]
        searched(queue, quantiles, np.concatenate([quantiles, *around, [-1e9, 1e9, -0.0]]))


def test_lower_bound_at_the_ends_of_float32(queue):
    most, least = np.finfo(np.float32).max, np.finfo(np.float32).smallest_subnormal
    ends = [-most, -1, -least, 0, least, 2 * least, 1, most]
    searched(queue, ends, [*ends, -0.0])
    searched(queue, [3, 3, 3, 3], [2, 3, 4])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("rows", "bins"), UPSTREAM_SIZES)
def test_each_bin_holds_its_share_of_the_rows(one_queue, rows, bins, dtype):
    values = np.random.default_rng(rows).normal(0, 2, rows).astype(dtype)
    (quantiles,) = find_quantiles(values[:, None], bins)
    counts = np.bincount(searched(one_queue, quantiles, values), minlength=bins)
    assert set(counts) <= {-(-rows // bins), -(-rows // bins) - 1}


@pytest.mark.parametrize(
    ("bins", "expected", "counts"),
    [(3, [2, 6, 9], [3, 4, 3]), (4, [2, 4, 7, 9], [3, 2, 3, 2]), (1, [9], [10])],
)
def test_quantiles_of_ten_values_count_every_row(one_queue, bins, expected, counts):
    values = np.random.default_rng(0).permutation(10)
    (quantiles,) = find_quantiles(values[:, None], bins)
    assert quantiles.tolist() == expected
    assert np.bincount(searched(one_queue, quantiles, values)).tolist() == counts


def test_the_last_quantile_is_always_the_maximum():
    for rows in [*range(1, 300), 2**31 - 1]:
        assert all(quantile_places(rows, bins)[-1] == rows - 1 for bins in range(1, min(rows, 300) + 1))


def test_long_columns_get_their_own_quantiles_and_no_negative_zero():
    table = np.random.default_rng(0).standard_normal((20_000, 5), np.float32) * np.float32([1, 2, 3, 4, 0])
    before = table.copy()
    quantiles = find_quantiles(table, 4)
    np.testing.assert_array_equal(quantiles, np.sort(table, axis=0)[4999::5000].T)
    assert not np.signbit(quantiles[4]).any()
    np.testing.assert_array_equal(table, before)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0] + [1] * 99, [0, 1, 1, 1]),
        ([0] * 94 + [1, 2, 3, 4, 5, 6], [0, 2, 4, 6]),
        ([1, 2, 3, 4] + [5] * 50 + [9] * 50, [2, 4, 5, 9]),
    ],
)
def test_a_common_value_takes_one_bin(values, expected):
    assert find_quantiles(np.array(values)[:, None], 4).tolist() == [expected]


def test_no_bin_is_wasted_on_skewed_counts():
    rng = np.random.default_rng(0)
    for bins in rng.integers(1, 60, 200).tolist():
        values = np.float32(rng.choice([-1, 1]) * rng.zipf(rng.uniform(1.2, 3), 500))
        (quantiles,) = find_quantiles(values[:, None], bins)
        assert len(set(quantiles)) == min(bins, len(set(values)))
        assert np.unique(quantiles).tolist() == plain_forest.quantiles(values, bins)
        assert (np.diff(quantiles) >= 0).all()
