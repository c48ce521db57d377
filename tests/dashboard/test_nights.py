"""What the pages and `changes` say after nights that went wrong, or that hold several changes."""

from dataclasses import replace

import pytest

from kernelgate.store.records import BUILD, failure_of
from kernelgate.store.shards import Shard
from tests.support.branches import Branch
from tests.support.pages import Page, command_report, start
from tests.support.showcase import save_comparison

WELL = {"a": 1, "b": 1}


def after_a_good_night(file, *later):
    return Branch(file, WELL, WELL, *later).measure(0).pair(0, 1).measure(1)


def overview(file):
    start(file)
    return Page("Overview")


def test_a_case_that_began_to_skip_needs_attention_and_one_that_always_did_does_not(file):
    branch = Branch(file, *[{"a": 1, "b": b, "c": "skipped"} for b in (1, 1, "skipped", 1)])
    branch.measure(0).pair(0, 1).measure(1)
    assert "is healthy" in overview(file).answer
    branch.pair(1, 2).measure(2)
    assert (page := overview(file)).answer == "kernelgate needs attention: 1 newly skipped case."
    assert [row["case"] for row in page.table("failures")] == ["s.time_b"]
    branch.pair(2, 3).measure(3)
    assert "is healthy" in overview(file).answer


def test_a_case_that_broke_in_a_pair_needs_attention_though_the_run_ended_before_it(file):
    branch = after_a_good_night(file, {"a": 1, "b": "failed"}).pair(1, 2)
    branch.store(2, branch.measurements(2)[:1], finished_at=None)
    assert overview(file).answer == "kernelgate needs attention: 1 failing case."


@pytest.mark.parametrize(
    ("changes", "failing"), [({"is_narrowed": True}, 1), ({"finished_at": None}, 1), ({}, 0)], ids=str
)
def test_only_a_run_of_the_whole_suite_shows_that_a_broken_case_was_removed(file, changes, failing):
    after_a_good_night(file, {"a": 1, "b": "failed"}, {"a": 1}).measure(2).measure(3, **changes)
    assert len(overview(file).table("failures")) == failing


def test_a_slowdown_that_the_pair_left_unresolved_needs_attention_until_it_is_gone(file):
    slow = {"a": 4, "b": 1}
    branch = after_a_good_night(file, slow, slow, WELL).pair(1, 2, noise=0.1, rounds=2).measure(2)
    for _ in range(2):
        assert (page := overview(file)).answer == "kernelgate needs attention: 1 unconfirmed slowdown."
        assert list(page.table("doubts")[0].values())[::2] == [
            "s.time_a",
            "c0de1..c0de2",
            "unconfirmed slowdown",
        ]
        assert Page("Regressions").answer == page.answer
        assert "that slowdown is unconfirmed" in Page("History", benchmark="s.time_a").answer
        branch.pair(2, 3).measure(3)
    branch.pair(3, 4).measure(4)
    assert "is healthy" in overview(file).answer


def test_a_noisy_pair_is_not_good_health(file):
    after_a_good_night(file, WELL).pair(1, 2, noise=0.05, rounds=3).measure(2)
    assert overview(file).answer.startswith("kernelgate may have a regression")


@pytest.mark.parametrize(
    ("name", "on_history", "on_the_others"),
    [
        (
            BUILD,
            "The latest commit, c0de2, does not build or import",
            "a tip that does not build or import (c0de2)",
        ),
        (
            "s",
            "At the latest commit, c0de2, this benchmark's suite cannot",
            "1 suite that cannot be loaded (s)",
        ),
    ],
)
def test_a_tip_that_does_not_build_or_import_is_the_answer_on_every_page(
    file, name, on_history, on_the_others
):
    branch = after_a_good_night(file, WELL, WELL)
    branch.store(2, [failure_of(name, "no such file")])
    assert (
        overview(file).answer == Page("Regressions").answer == f"kernelgate needs attention: {on_the_others}."
    )
    assert Page("History").answer.startswith(on_history)
    branch.measure(3, is_narrowed=True)
    assert "is healthy" in overview(file).answer


def test_a_tip_that_does_not_build_mends_no_case(file):
    after_a_good_night(file, {"a": 1, "b": "failed"}).measure(2).store(3, [failure_of(BUILD, "no")])
    assert [row["case"] for row in overview(file).table("failures")] == ["the build", "s.time_b"]


def test_history_names_the_range_until_its_commits_are_measured_and_the_old_id_still_works(file, tmp_path):
    branch = Branch(file, {"a": 1}, *[{"a": 3}] * 3).measure(0).pair(0, 3).measure(3)
    start(file)
    assert Page("History").answer.startswith("It last changed within c0de0..c0de3, where it became 3.0")
    assert Page("History").table("changes")[0]["commits"] == "c0de0..c0de3"
    branch.measure(1, 2)
    assert "of c0de3," in overview(file).text.partition("Last run")[2]
    assert Page("History").answer.startswith("It last changed most likely at c0de1")
    page = Page("Regressions", event="c0de3")
    assert (page.query["event"], "is not here" in page.text) == ("c0de1", False)
    assert "narrowed the event c0de3, which is now c0de1" in page.text
    (event,) = command_report(file, tmp_path, "changes", "--acknowledge", "c0de3", "--note", "Meant")[
        "events"
    ]
    assert (event["id"], event["state"]) == ("c0de1", "acknowledged")


def test_two_slow_commits_of_one_night_are_two_events_with_a_note_each(file, tmp_path):
    Branch(file, {"a": 1}, {"a": 2}, {"a": 2}, {"a": 8}).measure(0).pair(0, 3).measure(1, 2, 3)
    command_report(file, tmp_path, "changes", "--acknowledge", "c0de1", "--note", "Meant")
    events = command_report(file, tmp_path, "changes")["events"]
    assert [(each["id"], each["ratio"], each["state"], each["good"], each["bad"]) for each in events] == [
        ("c0de3", pytest.approx(4, rel=0.02), "open", "c0de1", "c0de3"),
        ("c0de1", pytest.approx(2, rel=0.02), "acknowledged", "c0de0", "c0de1"),
    ]
    start(file)
    assert [row["commits"] for row in Page("History").table("changes")] == ["c0de2..c0de3", "c0de0..c0de1"]


def test_compare_keeps_to_the_branch_after_a_force_push_and_marks_what_left_it(file):
    branch = Branch(file, *[WELL] * 4).measure(0).measure(1, 3).measure(2)
    branch.describe(3, is_dropped=True)
    start(file)
    page = Page("Compare")
    assert "Base: c0de1 (Subject 1). Head: c0de2 (Subject 2)." in page.text
    assert page.options("head")["c0de3"] == "c0de3 (left the branch): Subject 3"
    assert "Head: c0de3 (Subject 3), which has left the branch." in page.choose("head", "c0de3").text


@pytest.mark.parametrize(
    ("pairs", "noise", "base", "head"),
    [
        ([(0, 1), (1, 2), (2, 3)], 0.1, 0, 3),
        ([(0, 3)], 0.1, 0, 3),
        ([(0, 1), (1, 2), (2, 3)], 0.1, 1, 2),
        ([(0, 3)], 0.003, 0, 2),
        ([], 0.003, 0, 3),
    ],
)
def test_compare_sees_a_clean_step_in_a_short_history(file, pairs, noise, base, head):
    branch = Branch(file, {"a": 1}, {"a": 1}, {"a": 3}, {"a": 3}, noise=noise)
    for at in range(4):
        branch.measure(at)
    for pair in pairs:
        branch.pair(*pair)
    start(file)
    page = Page("Compare", base=f"c0de{base}", head=f"c0de{head}")
    assert page.answer.startswith("Verdict: regression.")
    assert float(page.table("cases")[0]["ratio"].partition("x")[0]) == pytest.approx(3, rel=0.02)


@pytest.mark.parametrize(
    ("costs", "base", "head", "verdict"),
    [
        ((1, 3, 3), 0, 1, "regression"),
        ((1, 3, 3), 1, 2, "inconclusive"),
        ((1, 1, 3), 0, 1, "inconclusive"),
        ((1, 1, 3), 1, 2, "regression"),
        ((1, 1.7, 3), 0, 1, "inconclusive"),
    ],
)
def test_compare_uses_a_wider_pair_only_where_its_whole_change_lies(file, costs, base, head, verdict):
    Branch(file, *({"a": cost} for cost in costs)).measure(0).pair(0, 2).measure(1, 2)
    start(file)
    page = Page("Compare", base=f"c0de{base}", head=f"c0de{head}")
    assert page.answer.startswith(f"Verdict: {verdict}.")
    is_pointed_to = "a nightly's pair over some of these commits found a regression" in page.text
    assert is_pointed_to == (verdict == "inconclusive")


def test_pairs_of_some_cases_give_no_pass_for_the_others(file):
    branch = Branch(file, {"a": 1}, {"a": 1}).pair(0, 1)
    for at, cost in enumerate((1, 5)):
        (a,) = branch.measurements(at)
        branch.store(at, [a, replace(a, benchmark="s.time_b", rounds=[[cost]])])
    start(file)
    assert Page("Compare").answer.startswith("Verdict: inconclusive.")


SLOW, BROKEN = {"a": 4, "b": 1}, {"a": "failed", "b": 1}


@pytest.mark.parametrize(
    "nights",
    [
        lambda file: after_a_good_night(file, BROKEN, SLOW).pair(1, 2).measure(2).pair(2, 3).measure(3),
        lambda file: after_a_good_night(file, BROKEN, *[SLOW] * 9).pair(1, 2).measure(*range(2, 12)),
        lambda file: after_a_good_night(file, {"b": 1}, SLOW).pair(1, 2).pair(2, 3).measure(2, 3),
        lambda file: Branch(file, *[WELL] * 6, SLOW).measure(*range(7)),
    ],
    ids=["mended slower", "mended slower long ago", "left out of its pair", "the first night's tip"],
)
def test_a_slowdown_that_no_pair_measured_needs_attention(file, nights):
    nights(file)
    page = overview(file)
    assert page.answer == "kernelgate needs attention: 1 unconfirmed slowdown."
    (row,) = page.table("doubts")
    assert (row["case"], float(row["ratio"].partition("x")[0])) == ("s.time_a", pytest.approx(4, rel=0.02))


def test_a_slow_run_is_no_slowdown_where_a_pair_or_a_later_run_shows_none(file):
    branch = Branch(file, *[WELL] * 8).measure(*range(6)).pair(5, 6)
    branch.store(6, Branch(file, SLOW).measurements(0))
    assert "is healthy" in overview(file).answer
    branch.store(7, Branch(file, {"a": 1, "b": 4}).measurements(0))
    assert [row["case"] for row in overview(file).table("doubts")] == ["s.time_b"]
    branch.measure(7)
    assert "is healthy" in overview(file).answer


def test_a_geomean_that_a_pair_left_unresolved_is_in_doubt_until_it_is_gone(file):
    slow = {"a": 1.2, "b": 1.2}
    branch = after_a_good_night(file, slow, slow, WELL).pair(1, 2, noise=0.05, rounds=2).measure(2)
    branch.pair(2, 3).measure(3)
    assert (page := overview(file)).answer.startswith("kernelgate may have a regression")
    assert "the geomean of time" in [row["case"] for row in page.table("doubts")]
    branch.pair(3, 4).measure(4)
    assert "is healthy" in overview(file).answer


def test_one_nights_many_commits_do_not_hide_a_case_that_began_to_skip(file):
    after_a_good_night(file, *[{"a": 1, "b": "skipped"}] * 31).pair(1, 32).measure(*range(2, 33))
    assert overview(file).answer == "kernelgate needs attention: 1 newly skipped case."


def test_history_tells_of_an_unconfirmed_slowdown_after_an_earlier_step(file):
    branch = Branch(file, WELL, {"a": 0.5, "b": 1}, {"a": 2, "b": 1}).measure(0).pair(0, 1).measure(1)
    branch.pair(1, 2, noise=0.1, rounds=2).measure(2)
    start(file)
    assert "c0de1..c0de2, but that slowdown is unconfirmed. It last changed" in Page("History").answer


@pytest.mark.parametrize("choice", [("--bench", "time_b"), ("--threshold", "50%")])
def test_options_that_hide_a_regression_do_not_make_the_project_healthy(file, tmp_path, choice):
    after_a_good_night(file, {"a": 1.4, "b": 1}).pair(1, 2).measure(2)
    (health,) = command_report(file, tmp_path, "changes", *choice)["health"]
    assert health["answer"] == "kernelgate has no open regression and no failing case among those chosen."


def test_ratios_from_several_nights_stand_beside_no_times(file):
    branch = Branch(file, {"a": 1}, {"a": 1.4}, {"a": 1.4}).measure(0).pair(0, 1).measure(1)
    branch.costs = [{"a": 0.7}] * 3  # A faster machine.
    branch.pair(1, 2).measure(2)
    start(file)
    (row,) = Page("Compare", base="c0de0", head="c0de2").table("cases")
    assert list(row) == ["case", "ratio", "finding"]
    assert float(row["ratio"].partition("x")[0]) == pytest.approx(1.4, rel=0.02)


def test_a_sharded_pair_has_its_most_severe_shards_verdict(file):
    branch = Branch(file, WELL, {"a": 2, "b": 1})
    for at in range(2):  # The shard that passes ends last.
        sides = [branch.measurements(commit)[at : at + 1] for commit in range(2)]
        runs = [
            branch.store(commit, side, kind="pair", tier="gate", shard=Shard(at + 1, 2))
            for commit, side in enumerate(sides)
        ]
        save_comparison(file, *runs, *sides)
    page = overview(file)
    assert "Last gate: regression" in page.text
    (row,) = page.table("gates")
    assert float(row["geomean"].partition("x")[0]) == pytest.approx(2, rel=0.01)
    assert row["geomean"].endswith("in shard 1/2")
    (label,) = (page := Page("Compare")).options("gate").values()
    assert label.startswith("regression")
    assert "regression" in page.answer
