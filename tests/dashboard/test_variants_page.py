import math
from dataclasses import replace

import numpy as np
import pytest
from markdown_it import MarkdownIt

from kernelgate.analysis.estimates import Ratio
from kernelgate.dashboard import data
from kernelgate.reports import numbers
from kernelgate.store.records import Described
from tests.support.commands import refusal
from tests.support.pages import Page, command_report, start
from tests.support.results import GPU, contest, measured, store
from tests.support.showcase import RESULTS


@pytest.fixture
def stored(file):
    store(file, RESULTS)
    start(file)
    return file


def cells(page):
    """What the heat map says, by its row and its column."""
    (chart,) = page.charts
    rows, columns = (chart["layout"][axis]["ticktext"] for axis in ("yaxis", "xaxis"))
    return {
        (rows[row], columns[column]): (said, layer["z"][row][column], layer["colorscale"][0][1])
        for layer in chart["data"]
        for row, line in enumerate(layer["text"])
        for column, said in enumerate(line)
        if said
    }


def colours(page):
    return {each["name"]: each["marker"]["color"] for each in page.charts[0]["data"] if each["showlegend"]}


@pytest.mark.parametrize("baseline", ["slow", "b"])
def test_the_ranking_is_the_command_lines(db, tmp_path, baseline):
    store(db, RESULTS)
    start(db)
    (report,) = command_report(db, tmp_path, "variants", "--baseline", baseline)["benchmarks"]
    shown = [list(row.values())[:5] for row in Page("Variants", baseline=baseline).table("ranking")]
    assert shown == [
        [
            each["name"],
            numbers.ratio(each["speedup"] and Ratio(**each["speedup"])),
            *(str(each[name]) for name in ("wins", "ties", "unresolved")),
        ]
        for each in report["ranking"]
    ]
    assert len(shown) == 4


def test_wins_ties_skips_and_failures_all_look_different(stored):
    page = Page("Variants")
    assert (
        page.answer
        == "a is fastest in geomean over 2 cases: 3.98x [3.70, 4.27] the speed of the baseline, slow."
    )
    shown = cells(page)
    assert shown["big", "a"][:2] == ("<b>★ 7.93x</b>", pytest.approx(math.log(7.934), abs=1e-3))
    assert [shown[key][0] for key in (("small", "a"), ("big", "b"))] == ["◆ 2.00x", "4.00x"]
    assert [shown[case, "c"][0] for case in ("big", "small")] == ["skipped", "✕ failed"]
    assert len({shown[key][2] for key in (("big", "a"), ("big", "c"), ("small", "c"))}) == 3


def test_a_geomean_over_part_of_the_cases_says_so(file):
    store(file, contest(both={"slow": 2, "a": 1}, lone={"slow": "failed", "a": 3}))
    start(file)
    shown = cells(Page("Variants"))
    assert shown["<b>geomean</b>", "a"][:2] == ("<b>★ 2.00x</b> on 1 of 2", 0)
    assert shown["lone", "a"][0].strip() == "3.00 s"


def test_intervals_lie_on_a_log_scale(stored):
    (chart,) = Page("Variants", view="intervals").charts
    marks = next(each for each in chart["data"] if "error_x" in each)
    assert marks["x"] == pytest.approx([3.983, 7.934, 2], abs=0.005)
    assert marks["x"][1] + marks["error_x"]["array"][1] == pytest.approx(9.116, abs=0.005)
    assert marks["x"][1] - marks["error_x"]["arrayminus"][1] == pytest.approx(6.846, abs=0.005)
    assert chart["layout"]["xaxis"]["type"] == "log"


def test_the_url_holds_the_view(stored):
    page = Page("Variants", view="pair").choose("baseline", "a").choose("a", "b").choose("b", "slow")
    assert page.answer == "b beats slow: 2.83x [2.83, 2.83] in geomean. Cases: 2 won."
    again = Page("Variants", **page.query)
    assert (again.text, again.charts) == (page.text, page.charts)


def test_a_variant_keeps_its_colour_when_others_come_and_go(stored):
    before = colours(Page("Variants", view="intervals"))
    store(
        stored, contest(big={"slow": 9, "new": 1, "b": 2}) + contest("other.time_it", x={"b": 1, "slow": 2})
    )
    start(stored)
    after = colours(Page("Variants", view="intervals"))
    elsewhere = colours(Page("Variants", view="intervals", benchmark="other.time_it"))
    assert before["b"] == after["b"] == elsewhere["b"]
    assert after["new"] not in before.values()


def sized(**times):
    return [
        replace(measured(str(size), name, time), params={"size": size, "variant": name})
        for name, row in times.items()
        for size, time in zip((10, 100, 1000, 10000), row, strict=True)
    ]


def test_a_crossover_is_marked_where_the_lines_meet(file):
    store(file, sized(slow=(1, 10, 400, 4000), wide=(20, 20, 200, 300)))
    start(file)
    page = Page("Variants", view="size")
    assert page.answer == "wide overtakes slow between 100 and 1,000 of size."
    (mark,) = page.charts[0]["layout"]["shapes"]
    assert mark["x0"] == pytest.approx(10**2.5)


def test_equals_have_no_crossover(file):
    noisy = np.exp(np.random.default_rng(1).normal(0, 0.1, (2, 4, 6))).tolist()
    store(file, sized(slow=noisy[0], wide=noisy[1]))
    start(file)
    page = Page("Variants", view="size")
    assert "show no crossover" in page.answer
    assert not page.charts[0]["layout"].get("shapes")


def test_devices_are_ranked_on_the_cases_they_share(stored):
    store(
        stored, contest(big={"slow": 500, "a": 5, "b": 1}, only_here={"slow": 1, "a": 9, "b": 9}), device=GPU
    )
    start(stored)
    page = Page("Variants", view="devices")
    assert page.answer == (
        "The winner differs by testbed, over the 1 case that both have: b on GPU; a on CPU. "
        "b and a change places."
    )
    assert [list(row.values())[:3] for row in page.table("testbeds") if row["variant"] == "b"] == [
        ["GPU", "b", "500x [500, 500]"],
        ["CPU", "b", "4.00x [4.00, 4.00]"],
    ]
    assert [list(row.values()) for row in page.table("unshared")] == [
        ["only_here", "GPU"],
        ["small", "CPU"],
    ]
    assert list(page.table("reversals")[0].values()) == [
        "b",
        "a",
        "5.00x [5.00, 5.00]",
        "0.504x [0.439, 0.584]",
    ]
    assert page.table("winners") == [{"case": "big", "GPU": "b", "CPU": "a", "differs": "yes"}]
    assert "CPU is from Some CPU (PoCL 3.1) on box: full run" in page.text


@pytest.mark.parametrize("axis", ["machine", "environment"])
def test_testbeds_are_ranked_by_the_noise_between_their_runs(file, tmp_path, axis):
    rng = np.random.default_rng(1)
    for night in range(12):
        for name, time in (("old", 2), ("new", 1)):
            results = contest(big={"a": [time * math.exp(rng.normal(0, 0.02))] * 3})
            store(file, results, commit=f"c{night}", **{axis: Described(name)})
        start(file)
        if night == 0:
            assert "the noise is unknown" in Page("Variants", axis=axis).answer
    (report,) = command_report(file, tmp_path, "variants", "--axis", axis, "--baseline", "old")["benchmarks"]
    speedup = Ratio(**report["ranking"][0]["speedup"])
    assert 1.6 < speedup.low < 2 < speedup.high < 2.4
    assert Page("Variants", axis=axis, baseline="old").answer == (
        f"new is fastest on the one case: {numbers.ratio(speedup)} the speed of the baseline, old."
    )


def test_the_markdown_for_a_review_is_a_table_of_the_same_numbers(stored):
    (pasted,) = Page("Variants").commands
    rendered = MarkdownIt("commonmark").enable("table").render(pasted)
    assert "<td><code>a</code></td>\n<td>3.98x [3.70, 4.27]</td>" in rendered
    assert "<td>7.93x [6.85, 9.12] <strong>win</strong></td>" in rendered


def test_a_suite_added_later_appears(stored):
    page = Page("Variants")
    store(stored, contest("gemm.Gemm.time_call", cube={"slow": 3, "tiled": 1}))
    page.reload().choose("benchmark", "gemm.Gemm.time_call")
    assert (
        page.answer == "tiled is fastest on the one case: 3.00x [3.00, 3.00] the speed of the baseline, slow."
    )


def test_no_crossover_is_denied_for_a_variant_with_no_times(file):
    sized = (("slow", "failed"), ("a", 1))
    store(
        file,
        [
            measured(f"n{n}", name, time, bytes=n, flops=0, footprint=n)
            for n in (1, 2)
            for name, time in sized
        ],
    )
    start(file)
    assert "too few sizes in common" in Page("Variants", view="size").answer


def test_a_testbed_that_lacks_the_baseline_is_named(file):
    store(file, contest(big={"slow": "skipped", "a": 1}), device=GPU)
    store(file, contest(big={"slow": 2, "a": 1}))
    start(file)
    assert "slow has no value there" in Page("Variants", view="devices").text


def test_a_machine_keeps_its_colour_when_another_comes(file):
    seen = []
    for names in ("mn", "am"):
        for name in names:
            store(file, contest(big={"a": 1}), machine=Described(name))
        start(file)
        with data.opened("kernelgate") as project:
            seen.append(project.palette.of(("machine",), "mn"))
    assert seen[0] == seen[1]
    assert len(set(seen[0].values())) == 2


@pytest.mark.parametrize(
    ("there", "reason"),
    [
        (contest(other={"slow": 1, "a": 2}), "measured none of the same cases"),
        (contest("else.time_it", big={"slow": 1}), "has not measured this benchmark"),
        ([replace(each, version="2") for each in RESULTS], "measured another version of this benchmark"),
    ],
)
def test_a_device_with_nothing_alike_is_left_out_with_the_reason(file, there, reason):
    store(file, there, device=GPU)
    store(file, RESULTS)
    start(file)
    page = Page("Variants", view="devices")
    assert page.answer.startswith("Only CPU has these cases")
    assert f"GPU is left out, as it {reason}." in page.text
    assert {row["testbed"] for row in page.table("testbeds")} == {"CPU"}


def test_one_run_on_each_device_gives_the_ratio_and_no_tie(file, tmp_path):
    store(file, contest(big={"a": 1}), device=GPU, machine=Described("hopper"))
    store(file, contest(big={"a": 84}))
    start(file)
    assert Page("Variants", axis="device").answer == (
        "Unresolved: Some GPU measured 84.0x the speed of Some CPU on the one case, "
        "but the noise is unknown. "
        "These runs also differ in machine (box, hopper), so the device may not be the cause."
    )
    assert Page("Variants", axis="device", view="pair").answer.startswith(
        "Some GPU against Some CPU is unresolved, as the noise is unknown: 84.0x (no interval)"
    )
    report = command_report(file, tmp_path, "variants", "--axis", "device")
    (ranked,) = report["benchmarks"]
    assert [(each["wins"], each["ties"], each["unresolved"]) for each in ranked["ranking"]] == [(0, 0, 1)] * 2
    assert ranked["outcome"] == ranked["cases"][0]["outcome"] == "unresolved"
    assert "tie:" not in report["text"]


def test_environments_are_ranked_only_on_the_same_hardware(file):
    store(file, contest(big={"a": 1}), device=GPU, environment=Described("py3.12"))
    store(file, contest(big={"a": 20}))
    start(file)
    assert "environment" not in Page("Variants").options("axis")
    assert "on the same machine and device" in refusal(
        "variants", "--axis", "environment", "--db", file, cwd=file.parent
    )
    store(
        file, contest(big={"a": 1}), machine=Described("box", {"cores": 64}), environment=Described("py3.13")
    )
    start(file)
    assert "also differ in machine (cores 64 to 2)" in Page("Variants", axis="environment").answer


def test_across_devices_names_a_faster_rival_that_failed_and_a_device_with_no_values(file, tmp_path):
    usual = {"slow": 10, "auto": 5, "quick": 9}
    store(file, contest(one=usual | {"quick": 1}, two=usual | {"quick": "failed"}), device=GPU)
    store(file, contest(one={"slow": "failed"}), device=replace(GPU, name="Broken GPU"))
    store(file, contest(one=usual, two=usual))
    (report,) = command_report(file, tmp_path, "variants", "--across-devices")["across_devices"]
    assert report["answer"].startswith("auto is fastest of those that ran every case on every testbed")
    assert "On Some GPU, quick lacked some cases, but did not lose on the others." in report["answer"]
    assert [each["reason"] for each in report["left_out"]] == ["has no value on any case"]


def test_devices_are_ranked_on_the_cases_that_both_ran(file, tmp_path):
    store(file, contest(one={"auto": 1}), device=GPU)
    store(file, contest(one={"auto": 100}, two={"auto": 100}))
    report = command_report(file, tmp_path, "variants", "--axis", "device")
    (ranking,) = report["benchmarks"]
    assert (ranking["leaders"][0], ranking["outcome"]) == ("Some GPU", "unresolved")
    assert "Left out, since some device did not run them: two" in report["text"]
