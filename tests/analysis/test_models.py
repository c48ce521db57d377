import json

import pytest

from kernelgate.analysis.models import model_times
from kernelgate.reports.markdown import markdown
from kernelgate.reports.models import model_blocks, model_json, shown_models
from kernelgate.store.facts import CaseFacts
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


COVERAGE = {
    "calls": 12,
    "flops": 10_000,
    "covered_flops": 2_000,
    "left_out_flops": [["<b>Conv|", 7_000], ["Relu", 600], ["Add", 400]],
    "uncounted_nodes": [],
}


def counted(first=(10, 100), second=(2, 500), time=3, **changes):
    """Each case is its count and its FLOPs. `time` is the second's."""
    calls = first[0] + (second[0] if second else 0)
    use = {"model": "net", "table": "gemm", "calls": calls, "coverage": COVERAGE | changes}
    cases = [("first", *first, 1), *([("second", *second, time)] if second else [])]
    found = [
        measured(name, variant, own, "gemm.Op.time_call", flops=flops, use={**use, "count": count})
        for name, count, flops, own in cases
        for variant in ("auto", "mine")
    ]
    (model,) = shown_models(found, found)
    return markdown(list(model_blocks([model]))), model_json(model)["coverage"]


def test_a_report_states_the_share_and_the_largest_parts_left_out():
    text, coverage = counted()
    assert "The timed calls hold 20% of the model's FLOPs. A share of FLOPs is not a share of time." in text
    assert "The largest parts left out: `<b>Conv|` (70%), `Relu` (6%) and `Add` (4%)." in text
    assert "| `mine` | 12 | 20% |" in text
    assert "whole model" not in text
    assert (coverage["share"], coverage["share_is_upper_bound"]) == (0.2, False)


@pytest.mark.parametrize("change", [{"time": "failed"}, {"second": None}])
def test_a_case_that_failed_or_was_deleted_lowers_the_share(change):
    text, coverage = counted(**change)
    assert "hold 10% of the model's FLOPs" in text
    assert "cases without a time for auto (10%)" in text
    assert (coverage["covered_flops"], coverage["timed_flops"]) == (2000, 1000)


@pytest.mark.parametrize("second", [(3, 500), (2, 400), (2, 600), (1, 5000)])
def test_edited_cases_have_no_share(second):
    text, coverage = counted(second=second)
    assert "is unknown: its cases have been edited" in text
    assert coverage is None


def test_uncounted_nodes_make_the_share_a_bound():
    text, coverage = counted(uncounted_nodes=[["vendor.Big", 2], ["Loop", 1]])
    assert "20% of the FLOPs that could be counted" in text
    assert "may be far lower, as 3 nodes could not be counted: `vendor.Big`, `Loop`." in text
    assert coverage["share_is_upper_bound"]


def test_without_a_stated_share_none_is_claimed():
    (model,) = shown_models(EVERYTHING, EVERYTHING)
    text = markdown(list(model_blocks([model])))
    assert "is unknown: its cases file does not state it" in text
    assert "whole model" not in text
    assert model_json(model)["coverage"] is None


def test_the_stored_form_gains_a_key_only_with_a_share():
    use = {"model": "net", "count": 2, "table": "gemm", "calls": 5}
    assert CaseFacts.from_json({"use": {**use, "coverage": None}}).to_json() == {"use": use}
    stored = {"use": {**use, "coverage": COVERAGE}}
    assert json.loads(json.dumps(CaseFacts.from_json(stored).to_json())) == stored
