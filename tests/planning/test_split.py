import itertools

import numpy as np
import pytest

from kernelgate.planning import SPLIT_M, idle_share, split_m
from kernelgate.planning.schedule import Task, deal

# From OpenVINO's src/common/snippets/tests/src/utils/split_dim_m.cpp. Its rank-2 shapes have a batch of 1.
FINAL_ROWS = [
    (40, 32, 40, None),
    (65, 32, 40, None),
    (20, 32, 40, (2, 16)),
    (30, 60, 40, (2, 30)),
    (10, 100, 40, (4, 25)),
    (15, 45, 40, (5, 9)),
    (25, 50, 40, (2, 25)),
    (5, 16384, 40, (8, 2048)),
    (5, 16384, 32, (32, 512)),
    (48, 4097, 32, (17, 241)),
    (48, 6600, 32, (200, 33)),
    (12, 128, 16, (4, 32)),
    (16, 384, 60, (12, 32)),
    (16, 384, 24, (12, 32)),
    (1, 32, 40, None),
    (1, 60, 40, (60, 1)),
    (1, 100, 40, (50, 2)),
    (1, 45, 40, (45, 1)),
    (1, 50, 40, (50, 1)),
    (1, 16384, 40, (512, 32)),
    (1, 16384, 32, (32, 512)),
    (1, 4097, 32, None),
]


@pytest.mark.parametrize(("batch", "m", "workers", "expected"), FINAL_ROWS)
def test_upstreams_table(batch, m, workers, expected):
    assert split_m(batch, m, workers, variant="final") == expected


def test_the_draft_meets_eleven_of_the_fourteen_batched_rows():
    assert sum(split_m(*row[:3], variant="draft") == row[3] for row in FINAL_ROWS[:14]) == 11


@pytest.mark.parametrize(
    ("variant", "sizes", "expected"),
    [
        ("none", (1, 4096, 8), None),
        ("final", (1, 1089, 2), (11, 99)),  # The square root is left out.
        ("final", (1, 1155, 56), (35, 33)),  # Fewer tasks than workers.
        ("legacy", (1, 1155, 56), (105, 11)),
        ("legacy", (48, 4097, 32), None),
        ("draft", (48, 4097, 32), (17, 241)),
        ("draft", (5, 3968, 3), None),
        ("draft", (5, 4000, 3), (125, 32)),
        ("draft", (3, 128, 2), (2, 64)),
        ("draft", (3, 126, 2), None),
        ("final", (3, 126, 2), (2, 63)),
        ("max_kernel", (5, 9216, 132), (96, 96)),
        ("max_kernel", (1, 9216, 132), (144, 64)),
        ("max_kernel", (12, 128, 16), (4, 32)),
        ("small_m_guard", (1, 60, 40), None),
        ("small_m_guard", (1, 64, 2), (2, 32)),
        ("auto", (3, 197, 132), (7, 32)),
        ("auto", (1, 4097, 2), (33, 128)),
        ("auto", (6, 4096, 132), (64, 64)),
        ("auto", (8, 4096, 132), (32, 128)),
        ("auto", (1, 16, 132), None),
        ("auto", (1, 4096, 1), None),
    ],
)
def test_where_the_heuristics_differ(variant, sizes, expected):
    assert split_m(*sizes, variant=variant) == expected


@pytest.mark.parametrize(("floor", "expected"), [(16, (256, 16)), (32, (128, 32)), (64, (32, 128))])
def test_the_floor_is_a_parameter(floor, expected):
    assert split_m(5, 4096, 132, variant="final", min_kernel_m=floor) == expected


def test_every_split_covers_m_and_only_auto_is_uneven():
    sizes = (2 ** np.random.default_rng(0).uniform(0, (7, 14, 8), (300, 3))).astype(int)
    for (batch, m, workers), variant, floor in itertools.product(sizes, SPLIT_M.variants, (16, 48, 200)):
        if split := split_m(batch, m, workers, variant=variant, min_kernel_m=floor):
            batch_m, kernel_m = split
            assert 0 < (batch_m - 1) * kernel_m < m <= batch_m * kernel_m
            assert kernel_m >= floor if variant == "auto" else batch_m * kernel_m == m


@pytest.mark.parametrize("sizes", [(3, 197, 8), (1, 197, 132), (1, 197, 197), (12, 67, 500)])
def test_only_auto_splits_a_prime(sizes):
    assert [variant for variant in SPLIT_M.variants if split_m(*sizes, variant=variant)] == ["auto"]


@pytest.mark.parametrize("name", ["batch", "m", "concurrency", "min_kernel_m"])
@pytest.mark.parametrize(
    ("value", "error"),
    [
        (0, ValueError),
        (-3, ValueError),
        (2**61 - 1, ValueError),
        (2.0, TypeError),
        (True, TypeError),
        (np.array([3, 4]), TypeError),
    ],
)
def test_a_bad_size_is_named(name, value, error):
    with pytest.raises(error, match=f"^{name} must be"):
        split_m(**{"batch": 2, "m": 64, "concurrency": 4, name: value})


def test_a_heuristic_that_loses_rows_is_refused(monkeypatch):
    monkeypatch.setitem(SPLIT_M._planners, "short", lambda rows, workers: (2, rows.m // 2))
    with pytest.raises(ValueError, match="'short' gave 2 tasks of 3 rows for an m of 7"):
        split_m(1, 7, 2, variant="short")


def test_tasks_go_to_the_worker_that_is_free_first():
    assert list(deal(2, 5, 2, (2, 4))) == [
        Task(0, 0, 4, 0),
        Task(1, 0, 1, 0),
        Task(1, 1, 4, 1),
        Task(0, 4, 1, 1),
    ]


def test_idle_shares():
    assert idle_share(5, 4096, 4, variant="none") == 3 / 8
    assert idle_share(5, 4096, 4, variant="final") == 0
    assert idle_share(1, 197, 132) == pytest.approx(1 - 197 / (132 * 32))
    with pytest.raises(ValueError, match="the limit is 1,000,000"):
        idle_share(2**20, 4097, 7)
