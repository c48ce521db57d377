import pytest

from kernelgate.analysis.ceilings import Ceilings, find_ceilings
from kernelgate.analysis.naming import by_case
from kernelgate.analysis.targets import Attainment, Target, check_target
from tests.support.results import contest, measured

NO_CEILINGS = Ceilings(None, {})


def verdict(results, goal, peers=("x", "y"), ceilings=NO_CEILINGS):
    cases = list(by_case(results))
    return check_target(
        Target("cpu", "suite", cases, "auto", peers, "host", goal), by_case(results), ceilings
    )


def test_the_fastest_peer_of_each_case_counts():
    results = contest(one={"auto": 1, "x": 2, "y": 9}, two={"auto": 1, "x": 9, "y": 8})
    assert verdict(results, 3.9).measured.ratio == pytest.approx(4)
    assert [verdict(results, goal).attainment for goal in (3.9, 4.1)] == [Attainment.MET, Attainment.MISSED]


def test_a_goal_inside_the_interval_is_neither_met_nor_missed():
    assert (
        verdict(contest(one={"auto": [1, 1, 1], "x": [1, 1.3, 1.1]}), 1, ["x"]).attainment
        == Attainment.UNRESOLVED
    )


def test_a_missing_peer_is_never_a_pass():
    assert verdict(contest(one={"auto": 1, "x": 2, "y": "skipped"}), 1).attainment == Attainment.UNMEASURED


def test_ceilings_are_the_best_rates_seen():
    ceilings = find_ceilings(
        [
            measured("copy", "kernel", [2, 2], bytes=100, flops=0),
            measured("copy", "driver", [1, 1], bytes=100, flops=0),
            measured("multiply-add", "kernel", [1, 1], bytes=0, flops=1000),
            measured("multiply-add", "driver", "skipped", bytes=0, flops=1000),
        ]
    )
    streaming = measured("one", "auto", [4, 4], bytes=300, flops=100)
    assert ceilings.share(streaming) == (pytest.approx(0.75), "copy")
    assert ceilings.share(measured("one", "auto", [4, 4], bytes=1, flops=2000)) == (
        pytest.approx(0.5),
        "compute",
    )
    assert verdict([streaming], 0.9, ["copy"], ceilings).measured.ratio == pytest.approx(0.75)


def test_each_dtype_is_held_against_its_own_arithmetic():
    rates = {"float32": 100, "float64": 50, "bfloat16": 1000}
    runs = [measured(name, "kernel", [1, 1], bytes=0, flops=rate, dtype=name) for name, rate in rates.items()]
    dtypes = ("float32", "complex64", "complex128", "float16")
    assert list(map(find_ceilings(runs).compute_for, dtypes)) == pytest.approx([100, 100, 50, 1000])
    assert find_ceilings(runs[:1]).compute_for("float16") == pytest.approx(100)
    assert find_ceilings(runs[:1]).compute_for("float64") is None


def test_a_goal_for_each_case_is_missed_by_one():
    table = by_case(contest(one={"auto": 1, "x": 8}, two={"auto": 2, "x": 1}))
    result = check_target(
        Target("cpu", "suite", list(table), "auto", ["x"], "host", 0.6, True), table, NO_CEILINGS
    )
    assert (result.measured.ratio, result.attainment) == (pytest.approx(0.5), Attainment.MISSED)
