import pytest

from kernelgate.analysis.models import model_times
from kernelgate.reports.markdown import markdown
from kernelgate.reports.models import model_blocks, shown_models
from tests.support.results import measured


def suite(name, table, calls=17, model="bert", **cases):
    """Each case is its count, and its times by variant."""
    return [
        measured(
            case,
            variant,
            time,
            f"{name}.Op.time_call",
            use={"model": model, "count": count, "table": table, "calls": calls},
        )
        for case, (count, times) in cases.items()
        for variant, time in times.items()
    ]


GEMM = suite(
    "gemm",
    "gemm",
    small=(10, {"auto": 1, "mine": 2, "bad": 1}),
    large=(1, {"auto": 50, "mine": 10, "bad": "failed"}),
)
ATTENTION = suite("attention", "attention", heads=(6, {"auto": 5}))
SPLIT = suite("split", "attention", heads=(6, {"auto": 10, "halves": 5}))
EVERYTHING = [*SPLIT, *GEMM, *ATTENTION, measured("built-in", "auto", 1000)]


def by_name(model, benchmark):
    (found,) = (each for each in model.suites if each.benchmark.startswith(benchmark))
    return {each.name: each for each in found.variants}


def test_times_are_weighted_by_count_and_a_shared_call_counts_once():
    (model,) = shown_models(EVERYTHING, EVERYTHING)
    assert (model.seconds, model.timed_calls, model.seconds_by_table) == (
        90,
        17,
        {"gemm": 60, "attention": 30},
    )
    gemm = by_name(model, "gemm")
    assert [(name, each.seconds) for name, each in gemm.items()] == [
        ("mine", 30),
        ("auto", 60),
        ("bad", None),
    ]
    assert (gemm["mine"].speedup.low, gemm["mine"].model_speedup.ratio) == pytest.approx((2, 90 / 60))
    assert by_name(model, "split")["halves"].model_speedup.ratio == pytest.approx(120 / 90)


def test_the_interval_is_that_of_the_rounds_sums():
    times = {"auto": [19, 23, 21, 29, 20], "mine": [9, 10, 11, 13, 9]}
    (model,) = model_times(
        suite("gemm", "gemm", a=(1, times), b=(2, {"auto": [0.5] * 6, "mine": [0.5] * 6})), 0.05
    )
    speedup = by_name(model, "gemm")["mine"].speedup
    assert (speedup.ratio, speedup.low, speedup.high) == pytest.approx((2.05, 1.88, 2.23), abs=0.005)


def test_a_part_of_a_model_is_not_passed_off_as_the_whole():
    (model,) = shown_models(GEMM, GEMM)
    assert by_name(model, "gemm")["mine"].model_speedup is None
    assert "takes 60.0 s with auto, for only 11 of its 17 listed calls" in markdown(
        list(model_blocks([model]))
    )
    others = [each for each in GEMM if each.params["variant"] != "auto"]
    (model,) = shown_models(others, others)
    assert (model.seconds, model.suites[0].reference) == (None, "mine")


def test_a_report_on_one_suite_still_weighs_the_whole_run():
    other = suite("gemm", "gemm", calls=2, model="<b>@gpt|", own=(2, {"auto": 4}))
    (model,) = shown_models([*EVERYTHING, *other], SPLIT)
    assert (model.seconds, len(model.suites)) == (90, 1)
    assert "`<b>@gpt|` takes 8.00 s" in markdown(list(model_blocks(shown_models([*GEMM, *other], other))))


def test_the_shorter_time_has_the_speed_up_and_noise_gets_no_finding():
    stalled = suite("gemm", "gemm", calls=1, only=(1, {"auto": [1, 1, 1, 1, 9], "mine": [2] * 5}))
    (model,) = shown_models(stalled, stalled)
    (row,) = (line for line in markdown(list(model_blocks([model]))).splitlines() if "`mine`" in line)
    assert "| 2.00 s | 1.30x [" in row
    assert "| unresolved |" in row
