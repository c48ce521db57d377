"""What a search keeps after a Ctrl-C, on a simulated machine."""

import pytest

from kernelgate.cli.reports import search_notes
from kernelgate.harness.tuning.track import Track
from kernelgate.harness.workflows import tune
from kernelgate.store.trials import Stage
from tests.support.simulated_search import (
    BEST,
    ROWS,
    bowl,
    choice_at,
    configurations,
    earlier_rule,
    neighbours_rules,
    search,
    shapes_tried,
    wrong_where,
)

pytestmark = pytest.mark.usefixtures("_race_in_one_process")


def test_a_ctrl_c_after_a_wrong_probe_leaves_no_rule_for_that_winner(tmp_path):
    def cost(name, rows):
        if rows not in (ROWS, 5000) and rows > 2000:
            raise KeyboardInterrupt
        return wrong_where(lambda rows: rows % 2)(name, rows)

    result, found, _, _ = search(tmp_path, cost, shapes=(ROWS, 5000))
    assert (result.chosen, found.rules) == (None, [])


def test_ctrl_c_among_held_out_shapes_leaves_no_rule_that_a_probe_barred(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(tune.HeldOut, "measure", interrupt)
    found = search(tmp_path, wrong_where(lambda rows: rows > ROWS), rules=neighbours_rules(BEST))[1]
    assert BEST not in configurations(found)


def test_a_ctrl_c_among_the_probes_leaves_the_earlier_range(tmp_path):
    def cost(name, rows):
        if rows != ROWS:
            raise KeyboardInterrupt
        return bowl(name, rows)

    _, found, _, _ = search(tmp_path, cost, rules=[earlier_rule(range(400, 600), BEST, "tuned near it")])
    assert choice_at(found, 450) == choice_at(found, ROWS) == BEST


def interrupted_after(harm, is_harmed):
    """The first load after `BEST` comes to harm is interrupted."""
    states = []

    def cost(name, rows):
        if states == ["harmed"]:
            states.append("interrupted")
            raise KeyboardInterrupt
        if name == BEST and is_harmed(rows):
            states.append("harmed")
            return harm
        return bowl(name, rows)

    return cost


@pytest.mark.parametrize(("harm", "left"), [("WrongResultError: all", []), ("crashed (Aborted)", [ROWS])])
@pytest.mark.parametrize("stage", [Stage.PROBE, Stage.HELD_OUT])
def test_a_ctrl_c_keeps_a_failure_on_a_nearby_shape(tmp_path, stage, harm, left):
    rules = [earlier_rule(range(300, 800), BEST, "tuned near it")]
    shapes = shapes_tried(tmp_path, stage, rules=rules)
    result, found, _, _ = search(tmp_path, interrupted_after(harm, shapes.__contains__), rules=rules)
    assert [rows for rows in range(2000) if choice_at(found, rows) == BEST] == left
    assert [(each.stage, each.configuration) for each in result.nearby_faults] == [(stage, BEST)]


@pytest.mark.parametrize("stage", [Stage.HEAT, Stage.PROBE, Stage.HELD_OUT])
def test_a_second_ctrl_c_loses_no_wrong_result(tmp_path, monkeypatch, ctrl_c, stage):
    shapes = [ROWS] if stage is Stage.HEAT else shapes_tried(tmp_path, stage)
    store = Track.store

    def store_amid_ctrl_c(track, subject, stage, measurements, shape):
        if any(each.status == "failed" for each in measurements):
            ctrl_c()
        return store(track, subject, stage, measurements, shape)

    monkeypatch.setattr(Track, "store", store_amid_ctrl_c)
    _, _, tuned, _ = search(tmp_path, interrupted_after("WrongResultError: all", shapes.__contains__))
    assert ("op", BEST) in tuned.barred


@pytest.mark.parametrize("stage", [Stage.PROBE, Stage.HELD_OUT])
def test_a_ctrl_c_bars_nothing_on_a_shape_that_the_built_in_choice_gets_wrong_too(tmp_path, stage):
    shapes = shapes_tried(tmp_path, stage)
    winner_first = interrupted_after("WrongResultError: all", shapes.__contains__)
    interruptions = []

    def cost(name, rows):
        if interruptions and rows in shapes:
            return "WrongResultError: all"
        try:
            return winner_first(name, rows)
        except KeyboardInterrupt:
            interruptions.append(rows)
            raise

    result, found, tuned, _ = search(tmp_path, cost)
    assert (len(interruptions), tuned.barred, choice_at(found, ROWS)) == (1, set(), BEST)
    assert {each.configuration for each in result.nearby_faults} == {BEST, "untuned"}


@pytest.mark.parametrize(("is_interrupted", "cause"), [(True, "interrupted"), (False, "too little time")])
def test_the_report_says_why_a_barred_winner_has_no_successor(tmp_path, monkeypatch, is_interrupted, cause):
    monkeypatch.setattr(tune.Search, "_bereft", lambda _: [])
    result = search(tmp_path, wrong_where(lambda rows: rows != ROWS))[0]
    notes = search_notes.of_unconfirmed([f"op {ROWS}"], [], [result], is_interrupted=is_interrupted)
    (note,) = map("".join, notes)
    assert cause in note.partition("The winner was wrong on another shape")[2]


def test_a_ctrl_c_keeps_a_wrong_result_of_the_final(tmp_path, monkeypatch):
    finals, play_finals = [], tune.play_finals
    monkeypatch.setattr(tune, "play_finals", lambda *given: finals.append(1) or play_finals(*given))
    cost = interrupted_after("WrongResultError: a race", lambda _: finals)
    result, found, _, _ = search(tmp_path, cost, rules=neighbours_rules(BEST))
    assert (found.rules, result.faults[BEST].stage) == ([], Stage.FINAL)
