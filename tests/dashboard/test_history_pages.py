"""Overview, History, Regressions and Compare."""

import re
import shlex
from datetime import datetime
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pytest

from kernelgate.analysis.estimates import Ratio
from kernelgate.analysis.rules import Scope
from kernelgate.dashboard import data
from kernelgate.reports.numbers import fine_ratio
from kernelgate.store.records import Described
from tests.support.histories import import_folder, real_history, store_nights
from tests.support.pages import Page, command_report, start
from tests.support.results import CPU, contest, store
from tests.support.showcase import store_gate, store_history


@pytest.fixture
def values(file):
    found = store_history(file)
    start(file)
    return found


def ratio_of(judged):
    return Ratio(judged["ratio"], judged["low"], judged["high"] or np.inf)


def follow(page, label):
    link = urlsplit(page.links[label])
    return Page(link.path.removeprefix("./").title(), **dict(parse_qsl(link.query)))


def test_overview_has_the_open_regression_and_the_suites_trend(values):
    page = Page("Overview")
    assert page.answer == "kernelgate needs attention: 1 open regression."
    (line,) = page.charts[0]["data"]
    assert line["y"] == pytest.approx(np.exp(np.log(values / values[:, :1]).mean(axis=0)), abs=1e-4)
    (event,) = page.table("events")
    assert event["cause"].endswith(' "Slow two cases"')
    assert f"Event {event['event']}: open" in follow(page, event["event"]).text


def test_a_case_that_comes_or_is_edited_makes_no_jump_in_the_trend(file):
    values = np.ones((3, 10))
    values[1, 5:], values[2] = 100, 1000

    def case(row, night):
        if row == 2 and night < 7:
            return {"status": "skipped", "rounds": []}
        return {"version": "2"} if row == 1 and night >= 5 else {}

    store_nights(file, values, case=case)
    start(file)
    assert Page("Overview").charts[0]["data"][0]["y"] == [1] * 10


def test_a_steady_project_is_healthy(file):
    store_nights(file, np.ones((2, 10)))
    start(file)
    assert Page("Overview").answer == "kernelgate is healthy: no open regression and no failing case."


def test_a_failure_shows_until_a_later_run_mends_it(file):
    store(file, contest(big={"slow": 2, "a": "failed"}))
    start(file)
    page = Page("Overview")
    assert page.answer.startswith("kernelgate needs attention: 1 failing case.")
    assert [row["reason"] for row in page.table("failures")] == ["it failed"]
    store(file, contest(big={"slow": 2, "a": 1}))
    assert page.reload().table("failures") == []
    assert "a is fastest on the one case: 2.00x" in page.table("leaders")[0]["result"]


def test_a_stored_gate_opens_with_the_command_lines_numbers(db, tmp_path):
    base, head = store_gate(db)
    start(db)
    report = command_report(db, tmp_path, "compare", base.uid, head.uid)
    overview = Page("Overview")
    assert overview.table("gates")[0]["geomean"] == fine_ratio(ratio_of(report["geomean"]))
    page = follow(overview, "regression")
    assert page.answer.startswith("Verdict: regression.")
    assert [(row["case"], row["ratio"]) for row in page.table("cases")] == [
        (each["name"], fine_ratio(ratio_of(each))) for each in report["cases"]
    ]
    assert "big" in page.charts[0]["layout"]["yaxis"]["ticktext"][1]


def test_separate_runs_of_two_gated_commits_link_to_the_gate(file):
    store_gate(file)
    for commit in ("01d", "ba5e", "4ead"):
        store(file, contest(big={"auto": 1e-3}), commit=commit)
    start(file)
    page = Page("Compare")
    assert page.answer.startswith("Verdict: inconclusive.")
    gate = follow(page, "see its verdict")
    assert gate.answer.startswith("Verdict: regression.")
    assert "see its verdict" not in gate.links
    assert "see its verdict" not in Page("Compare").choose("head", "ba5e").links


def test_compare_shows_the_command_that_gives_its_numbers(values, file, tmp_path):
    page = Page("Compare").choose("head", "c020")
    report = command_report(file, tmp_path, *shlex.split(page.commands[-1])[1:])
    assert (report["base"]["commit"], report["head"]["commit"]) == ("c019", "c020")
    assert page.answer.startswith(f"Verdict: {report['verdict']}.")
    assert [row["ratio"] for row in page.table("cases")] == [
        fine_ratio(ratio_of(each)) for each in report["cases"][:10]
    ]
    assert report["cases"][0]["ratio"] == pytest.approx(values[0, 20] / values[0, 19])


def test_two_machines_are_compared(file, tmp_path):
    for name, time in (("old", 1), ("new", 3)):
        store(file, contest(big={"auto": time}), machine=Described(name))
    start(file)
    page = Page("Compare")
    assert page.table("cases")[0]["ratio"] == "3.000x (no interval)"
    assert command_report(file, tmp_path, *shlex.split(page.commands[-1])[1:])["geomean"][
        "ratio"
    ] == pytest.approx(3)


def test_history_opens_on_the_worst_case_with_its_step_and_band(values):
    page = Page("History")
    assert page.answer.startswith("It last changed within c019..c020, where it became 30")
    assert page.outside_links == {"https://example.test/commit/c020"}
    _, band, line, steps = page.charts[0]["data"]
    assert (line["y"], steps["x"]) == (values[0].tolist(), [20])
    assert [y for y in band["y"] if y] == pytest.approx([1e-3] * 4 + [1.3e-3] * 4, rel=0.015)
    assert band["y"][0] < 1e-3 < band["y"][2]


def test_history_marks_breaks_and_failures_and_a_point_has_its_samples(file):
    def case(row, night):
        if night == 3:
            return {"status": "failed", "reason": "it crashed", "rounds": []}
        return {"version": "2" if night >= 6 else "1", "rounds": [[1, 2, 3], [2, 2]]}

    newer = Described(CPU.name, {**CPU.details, "driver": "7.0"})
    store_nights(file, np.ones((1, 12)), lambda night: {"device": newer if night >= 9 else CPU}, case)
    start(file)
    page = Page("History")
    (chart,) = page.charts
    assert [(each["x"], each["text"]) for each in chart["layout"]["annotations"]] == [
        (5.5, "benchmark edited"),
        (8.5, "new driver"),
    ]
    assert chart["data"][-1]["x"] == [3]
    assert "it crashed" in follow(page, "failed").commands
    point = follow(page, "2.00 s")
    assert point.charts[1]["data"][0]["y"] == [1, 2, 3, 2, 2]
    assert "driver 3.1" in point.table("environment")[2]["details"]


def test_events_are_the_command_lines(db, tmp_path):
    store_history(db)
    start(db)
    events = command_report(db, tmp_path, "changes")["events"]
    page = Page("Regressions")
    assert [(row["event"], row["state"].split()[0], row["geomean"]) for row in page.table("events")] == [
        (each["id"], each["state"], f"{each['ratio']:.3f}x") for each in events
    ]
    assert {"open", "recovered"} <= {each["state"] for each in events}
    bisect, acknowledge = page.commands
    assert [bisect] == [each["bisect"] for each in events if each["state"] == "open"]
    assert acknowledge.startswith(
        "kernelgate changes --acknowledge c020 --note TEXT --project kernelgate --db"
    )


def test_new_results_are_searched_without_a_restart(file):
    store_nights(file, np.ones((1, 1)))
    start(file)
    page = Page("Regressions")
    assert "too early" in page.answer
    store_history(file)
    with data.opened("kernelgate") as project:
        project.searched().search.result()
    assert page.reload().answer.startswith("kernelgate needs attention: 1 open regression.")


def test_a_real_history(file, tmp_path):
    import_folder(real_history("openblas"), file)
    start(file)
    opened = command_report(file, tmp_path, "changes", "--open")["events"]
    assert f" {len(opened)} open regression" in Page("Regressions").answer
    assert all(Page(title).charts for title in ("Overview", "Variants", "History", "Compare"))


@pytest.mark.parametrize(
    ("scope", "cases"),
    [
        (Scope(variants=("auto",)), 12),
        (Scope(variants=("v0",)), 6),
        (Scope(bench=(re.compile("elsewhere"),)), 12),
    ],
)
def test_settings_that_name_nothing_in_a_project_leave_it_whole(file, scope, cases):
    store_history(file, case=lambda row, night: {"params": {"n": row // 2, "variant": f"v{row % 2}"}})
    start(file, scope=scope)
    assert [row["cases"] for row in Page("Overview").table("suites")] == [str(cases)]
    assert Page("Compare").table("suites")[0]["cases"] == str(cases)


def test_compare_keeps_to_the_chosen_kind_of_run(file, tmp_path):
    base, head = store_gate(file)
    for kind, slowdown in (("nightly", 3), ("run", 1)):
        for commit, time in ((base.commit, 1), (head.commit, slowdown)):
            store(file, contest(big={"auto": time}), kind=kind, commit=commit)
    start(file)
    page = Page("Compare")
    ratios = {}
    for key, label in page.options("setting").items():
        ratios[label] = page.choose("setting", key).table("cases")[0]["ratio"]
        words = shlex.split(page.commands[-1])
        assert words[-2:] == ["--db", str(file)]
        assert fine_ratio(ratio_of(command_report(file, tmp_path, *words[1:])["geomean"])) == ratios[label]
    assert ratios == {"runs": "1.000x (no interval)", "nightlies": "3.000x (no interval)"}


@pytest.mark.parametrize(
    ("slowdown", "expected"), [(1, "No lasting change"), (2, "It last changed within c019..c020")]
)
def test_a_step_is_drawn_only_on_the_runs_that_show_it(file, slowdown, expected):
    store_history(file)
    quick = np.full((1, 40), 1e-3)
    quick[:, 20:] *= slowdown
    store_nights(file, quick, lambda night: {"kind": "run", "tier": "quick"})
    start(file)
    page = Page("History", **{"p.n": "0"})
    settings = {label: key for key, label in page.options("setting").items()}
    assert page.choose("setting", settings["quick, runs"]).answer.startswith(expected)
    assert "30" in page.choose("setting", settings["full, nightlies"]).answer


@pytest.mark.parametrize(
    ("later", "changes", "failing"),
    [
        ({"big": {"a": 1}}, {"tier": "full"}, 0),
        ({"small": {"a": 1}}, {}, 1),
        ({"small": {"a": 1}}, {"kind": "nightly"}, 0),
        ({"big": {"a": 1}}, {"machine": Described("other")}, 1),
        ({"big": {"a": 1}}, {"machine": Described("other"), "started_at": datetime(2027, 1, 1)}, 0),
    ],
    ids=["passed in another tier", "not run", "removed", "passed elsewhere", "retired"],
)
def test_what_ends_a_failure(file, later, changes, failing):
    store(file, contest(big={"a": "failed"}), tier="quick", commit="c1")
    store(file, contest(**later), **{"tier": "quick", "commit": "c2", **changes})
    start(file)
    assert len(Page("Overview").table("failures")) == failing


@pytest.mark.parametrize(
    ("course", "expected"),
    [
        ([0] * 10 + [5] * 10, "where it became 5.00 s."),
        ([1] * 10 + [2] * 10 + [1], "slower. Its latest run is far from that level, at 1.00 s."),
    ],
)
def test_historys_answer_for_zero_and_for_a_step_that_may_be_over(file, course, expected):
    store_nights(file, np.array([course], float))
    start(file)
    assert Page("History").answer.endswith(expected)


@pytest.mark.parametrize(
    ("kind", "health", "attention"),
    [
        ("pair", "kernelgate is healthy", "Nothing needs attention"),
        (
            "gate",
            "kernelgate has no failing case. With so little history",
            "kernelgate has no failing case. With",
        ),
    ],
)
def test_one_paired_night_is_history_enough_and_a_gate_is_not(file, kind, health, attention):
    store_gate(file, kind=kind, slowdown=1)
    start(file)
    assert Page("Overview").answer.startswith(health)
    assert Page("Regressions").answer.startswith(attention)
