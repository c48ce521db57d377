"""The rules that a search writes, keeps and withdraws, on a simulated machine."""

import itertools
import random
import time
from dataclasses import replace

import pytest

from kernelgate.cli.reports import search_notes
from kernelgate.harness.sources.base import Case
from kernelgate.harness.tuning import neighbours, track
from kernelgate.harness.tuning.evidence import Evidence
from kernelgate.harness.tuning.rulebook import Rulebook
from kernelgate.history.trials import earlier_trials
from kernelgate.planning import tuning
from kernelgate.reports.searches import SearchReport, search_json
from kernelgate.store.database import Database
from kernelgate.store.queries import list_runs
from kernelgate.store.records import Method
from kernelgate.store.trials import Stage, Trial
from tests.support.results import make_run
from tests.support.sampling import sample
from tests.support.simulated_search import (
    BEST,
    NAMES,
    ROWS,
    TWIN,
    bowl,
    choice_at,
    configurations,
    earlier_rule,
    neighbours_rules,
    reread,
    search,
    shapes_tried,
    wrong_where,
)

pytestmark = pytest.mark.usefixtures("_race_in_one_process")


def test_a_rule_stops_short_of_where_its_winner_loses(tmp_path):
    _, found, _, _ = search(
        tmp_path, lambda name, rows: bowl(name, rows) + (name != "untuned" and rows < 480)
    )
    assert [choice_at(found, rows) for rows in (479, 700)] == ["untuned", BEST]


@pytest.mark.parametrize(
    ("reason", "fault", "spared"),
    [("WrongResultError: tail", "wrong", ""), ("crashed", "crashes", "untuned")],
)
def test_a_rule_leaves_out_sizes_that_all_get_wrong_or_that_crash(tmp_path, reason, fault, spared):
    def cost(name, rows):
        return reason if name != spared and rows % 8 else bowl(name, rows)

    result, found, _, _ = search(tmp_path, cost, seed=3)
    assert {rows % 8 for rows in range(2000) if choice_at(found, rows) != "untuned"} == {0}
    assert choice_at(found, 600) == result.chosen == BEST
    (case,) = search_json(SearchReport(make_run(kind="tune"), [result]))["cases"]
    assert {(each["fault"], int(each["sizes"]) % 8 > 0) for each in case["nearby_faults"]} == {(fault, True)}


def test_no_range_covers_a_case_that_its_configuration_crashes_on(tmp_path):
    _, found, _, _ = search(tmp_path, wrong_where(lambda rows: rows == 530, "crashed"), shapes=(ROWS, 530))
    assert choice_at(found, ROWS) == BEST
    assert BEST not in {choice_at(found, rows) for rows in range(522, 540)}


@sample("shapes", [(512, 400), (400, 512), (400, 2000, 3000, 4000, 512)])
def test_a_range_hides_no_better_one_of_a_nearby_case(tmp_path, shapes):
    def cost(name, rows):
        return {NAMES[0]: 1, BEST: 0.3 if rows >= 430 else 2}.get(name, 1.3)

    _, found, _, _ = search(tmp_path, cost, shapes=shapes)
    assert {choice_at(found, rows) for rows in range(300, 430)} == {NAMES[0]}
    assert {choice_at(found, rows) for rows in range(453, 700)} == {BEST}


def test_regret_counts_the_winner_of_a_nearby_case(tmp_path):
    def cost(name, rows):
        return {NAMES[0]: 1, BEST: 5 if rows == 400 else 0.25}.get(name, 1.3)

    result, *_ = search(tmp_path, cost, shapes=(400, 800))
    regrets = [each.regret.ratio for each in result.held_out if int(each.sizes) < 534]
    assert regrets == pytest.approx([4] * max(len(regrets), 1), rel=0.05)


def test_a_rule_that_harms_a_held_out_shape_is_withdrawn(tmp_path):
    probed = shapes_tried(tmp_path, Stage.PROBE) | {ROWS}

    def cost(name, rows):
        return bowl(name, rows) + (name != "untuned" and rows not in probed)

    result, found, tuned, _ = search(tmp_path, cost)
    assert [rows for rows in range(2000) if choice_at(found, rows) != "untuned"] == [ROWS]
    assert len(tuned.withdrawn) == 1
    assert all(usual.cost < auto.cost for usual, auto in (each.gain for each in result.held_out))


def test_only_a_searchs_own_rules_that_cover_a_tuned_shape_go(tmp_path):
    rules = [earlier_rule(sizes, NAMES[0], "tuned near it") for sizes in (range(400, 600), range(2000, 3000))]
    rules.append(earlier_rule(range(500, 1500), NAMES[1]))
    _, found, tuned, _ = search(tmp_path, lambda name, rows: 1, rules=rules)
    assert [choice_at(found, rows) for rows in (450, ROWS, 2500, 1000)] == ["untuned", "untuned", *NAMES[:2]]
    ((note, removed),) = search_notes.of_rules(tuned, rules, found.rules)
    assert (note.startswith("Removed from the file"), removed) == (True, str(rules[0]))


def test_a_range_that_a_search_writes_anew_is_not_reported_as_removed(tmp_path):
    rules = [earlier_rule(range(100, 2000), BEST, f"tuned near {ROWS}")]
    _, found, tuned, _ = search(tmp_path, bowl, rules=rules)
    ((note, old),) = search_notes.of_rules(tuned, rules, found.rules)
    assert (note.partition(",")[0], old) == ("Replaced by a new range", str(rules[0]))


def test_a_range_that_the_user_has_pinned_stays(tmp_path):
    exact, near = search(tmp_path, bowl)[1].rules
    rules = [earlier_rule(each.conditions["rows"], NAMES[0], "near my limit") for each in (exact, near)]
    _, found, tuned, _ = search(tmp_path, bowl, rules=rules, version="2")
    assert [choice_at(found, rows) for rows in (ROWS, 600)] == [BEST, NAMES[0]]
    notes = list(search_notes.of_rules(tuned, rules, found.rules))
    assert [each[1] for each in notes if "Removed" in each[0]] == [str(rules[0])]
    assert [f"{each[1]}  # near my limit" for each in notes if "Your range" in each[0]] == [str(rules[1])]


def test_a_users_range_comes_before_a_searched_one_that_overlaps_it(tmp_path):
    rules = [earlier_rule(sizes, "untuned", "mine") for sizes in (range(590, 610), range(5000, 6000))]
    _, found, tuned, _ = search(tmp_path, bowl, rules=rules)
    assert [choice_at(found, rows) for rows in (580, 600, 620)] == [BEST, "untuned", BEST]
    ((_, own, _, hidden),) = search_notes.of_rules(tuned, rules, found.rules)
    assert (f"{own}  # mine", hidden) == (str(rules[0]), str(found.rules[-1]))


def test_a_second_search_keeps_the_range_that_stored_probes_gave(tmp_path):
    def noisy_nearby(name, rows):
        return bowl(name, rows) if rows == ROWS else 1

    earlier, first, _, _ = search(tmp_path, bowl)
    result, second, _, _ = search(tmp_path, noisy_nearby, seed=2, rules=reread(tmp_path, first))
    assert [each[:3] for each in second.rules] == [each[:3] for each in first.rules]
    assert not result.of_stage(Stage.PROBE)
    assert not {each.sizes for each in earlier.of_stage(Stage.PROBE)} & {
        each.sizes for each in result.held_out
    }
    edited = search(tmp_path, noisy_nearby, seed=3, rules=reread(tmp_path, first), version="2")[1]
    assert choice_at(edited, 600) == "untuned"


@pytest.mark.parametrize(("nearby", "stays"), [(1, True), (2, False), ("timed out after 10 s", False)])
def test_when_time_runs_out_an_earlier_range_stays_unless_a_probe_opposes_it(
    tmp_path, monkeypatch, nearby, stays
):
    probed, monotonic = [], time.monotonic

    def cost(name, rows):
        if name != BEST or rows == ROWS:
            return bowl(name, rows)
        probed.append(rows)
        return nearby

    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + 2e4 * bool(probed))
    _, found, _, _ = search(tmp_path, cost, rules=[earlier_rule(range(400, 700), BEST, "tuned near it")])
    assert (choice_at(found, probed[0]) == BEST) is stays


@pytest.mark.parametrize("loser", [NAMES[0], NAMES[12]], ids=["slower", "faster than the built-in"])
def test_a_new_winner_removes_the_old_ones_range_before_any_probe(tmp_path, loser):
    def cost(name, rows):
        if rows != ROWS:
            raise KeyboardInterrupt
        return 3 if name == NAMES[0] else bowl(name, rows)

    rules = [
        earlier_rule(range(ROWS, ROWS + 1), loser, f"{ROWS}: 2.000x"),
        earlier_rule(range(400, 600), loser, f"tuned near {ROWS}"),
    ]
    assert configurations(search(tmp_path, cost, rules=rules)[1]) == {BEST}


@pytest.mark.parametrize(
    ("name", "sizes", "changes"),
    [
        (BEST, [range(270, 600)], []),
        (NAMES[12], [range(270, 453)], ["Shortened"]),
        ("other", [range(270, 453)], ["Shortened"]),
        (NAMES[0], [], ["Left out of the file"]),
        (NAMES[1], [], ["Left out of the file"]),
    ],
    ids=["the winner", "another that gains", "one that cannot run", "a slower one", "one that crashes"],
)
def test_a_neighbours_range_yields_only_as_far_as_it_must(tmp_path, name, sizes, changes):
    def cost(name, rows):
        if name == "other":
            return "unsupported"
        return {NAMES[0]: 3, NAMES[1]: "crashed (Aborted)"}.get(name) or bowl(name, rows)

    _, found, tuned, _ = search(tmp_path, cost, rules=(rules := neighbours_rules(name)))
    assert [each.conditions["rows"] for each in found.rules if each.remark == "tuned near 400"] == sizes
    notes = [each[0].partition(",")[0] for each in search_notes.of_rules(tuned, rules, found.rules)]
    assert [each for each in notes if not each.startswith("Warning")] == changes
    assert [choice_at(found, rows) for rows in (400, ROWS, 700)] == [name, BEST, BEST]


def probed_only_near_512(folder):
    """A shape within the range of the case 400."""
    own, others = (shapes_tried(folder, Stage.PROBE, shapes=[rows]) for rows in (ROWS, 400))
    return max(rows for rows in own - others if rows < ROWS)


@pytest.mark.parametrize("harm", [2, "crashed (Aborted)"])
@pytest.mark.parametrize(
    "runs", [[(400, ROWS)], [(400,), (ROWS,)], [(ROWS,), (400,)], [(400, ROWS)] * 2], ids=str
)
def test_no_range_covers_a_shape_on_which_a_neighbours_probe_lost(tmp_path, harm, runs):
    def cost(name, rows):
        return harm if (name, rows) == (BEST, lost) else bowl(name, rows)

    lost, rules = probed_only_near_512(tmp_path), ()
    for shapes in runs:
        rules = reread(tmp_path, found := search(tmp_path, cost, rules=rules, shapes=shapes)[1])
    assert [choice_at(found, rows) for rows in (400, lost)] == [BEST, "untuned"]


def test_a_neighbours_lost_probe_is_tried_again(tmp_path):
    lost = probed_only_near_512(tmp_path)
    noisy = search(tmp_path, lambda name, rows: 2 if (name, rows) == (BEST, lost) else bowl(name, rows))[1]
    found = search(tmp_path, bowl, shapes=[400])[1]
    assert (choice_at(noisy, lost), choice_at(found, lost)) == ("untuned", BEST)


@pytest.mark.parametrize(("harm", "outcome"), [(3, "was slower"), ("crashed (Aborted)", "failed")])
def test_no_range_covers_another_files_case_on_which_its_configuration_lost(tmp_path, harm, outcome):
    def cost(name, rows):
        return harm if (name, rows) == (BEST, 555) else bowl(name, rows)

    search(tmp_path, cost, shapes=[555])
    _, found, tuned, _ = search(tmp_path, cost)
    assert [choice_at(found, rows) for rows in (ROWS, 555)] == [BEST, "untuned"]
    (note,) = map("".join, search_notes.of_rules(tuned, [], found.rules))
    assert note.startswith(f"Left out of the file, since its configuration {outcome} on 555: op ")


def test_no_range_covers_a_held_out_shape_that_lost_under_no_rule(tmp_path):
    result = search(tmp_path, lambda name, rows: bowl(name, rows) + (name != "untuned" and rows != ROWS))[0]
    lost = max(int(each.sizes) for each in result.held_out)
    assert not any(each.is_tuned for each in result.held_out)
    _, found, tuned, _ = search(tmp_path, bowl, shapes=[lost * 4 // 3])
    assert choice_at(found, lost) == "untuned"
    assert [(cause.stage, cause.sizes) for _, cause in tuned.withdrawn] == [(Stage.HELD_OUT, str(lost))]


def test_a_held_out_loss_leaves_a_neighbours_range_that_does_not_cover_it(tmp_path):
    rules = [
        earlier_rule(range(500, 501), BEST, "500: 1.300x"),
        earlier_rule(range(500, 514), BEST, "tuned near 500"),
    ]
    held_out = shapes_tried(tmp_path, Stage.HELD_OUT, rules=rules)

    def cost(name, rows):
        return 3 if name == BEST and rows in held_out else bowl(name, rows)

    found = search(tmp_path, cost, rules=rules)[1]
    assert [each.remark for each in found.rules if not each.is_exact] == ["tuned near 500"]


@pytest.mark.parametrize("runs", [(400, 800), (800, 400), (400, 800, 400)], ids=str)
def test_where_ranges_overlap_the_nearer_case_decides(tmp_path, runs):
    rulebook = Rulebook("device", [])
    for rows in runs:
        name, keys = BEST if rows == 800 else NAMES[0], (rows, rows * 2 // 3 | 1, rows * 3 // 2)
        keys = [{"dtype": "float32", "rows": each} for each in keys]
        rulebook.settle("op", keys[0], name, f"{rows}: 2.000x")
        rulebook.extend("op", keys, name, f"tuned near {rows}")
        rulebook.retire("op", keys[0])
        rulebook = Rulebook("device", reread(tmp_path, found := rulebook.tuning()))
    assert [choice_at(found, rows) for rows in (540, 565, 566, 590)] == [NAMES[0], NAMES[0], BEST, BEST]


def test_no_range_covers_a_neighbours_held_out_shape_that_was_harmed(tmp_path):
    lost = min(shapes_tried(tmp_path, Stage.HELD_OUT))

    def cost(name, rows):
        return 3 if (name, rows) == (BEST, lost) else bowl(name, rows)

    assert search(tmp_path, cost)[2].withdrawn
    _, found, _, _ = search(tmp_path, cost, shapes=[lost + 10])
    assert [choice_at(found, rows) for rows in (lost + 10, lost)] == [BEST, "untuned"]


@pytest.mark.parametrize("built_in", [0.5, 1.3])
def test_a_case_with_no_new_final_is_tuned_if_the_file_has_its_stored_choice(tmp_path, built_in):
    result, found, _, _ = search(
        tmp_path, lambda name, rows: built_in if name == "untuned" else bowl(name, rows)
    )
    rules = reread(tmp_path, found)
    cut_short = Trial(replace(result.final["untuned"].measurement, reason=None, method=Method("another")))

    def is_tuned(rules, version="1"):
        case = Case(benchmark="", suite="op", params={"case": str(ROWS)}, version=version)
        return Evidence(result.trials, [cut_short]).confirms_rule(case, Rulebook("", rules))

    assert (is_tuned(rules), is_tuned(rules[1:]), is_tuned(rules, "2")) == (True, False, False)


def test_stored_losses_that_leave_no_range_are_probed_again(tmp_path):
    first = search(tmp_path, lambda name, rows: bowl(name, rows) if rows == ROWS else 1)[1]
    assert (choice_at(first, 600), choice_at(search(tmp_path, bowl, seed=2)[1], 600)) == ("untuned", BEST)


@pytest.mark.parametrize("harm", [3, "crashed (Aborted)"])
def test_a_second_search_writes_no_range_over_a_held_out_shape_that_was_harmed(tmp_path, harm):
    held_out = shapes_tried(tmp_path, Stage.HELD_OUT)

    def cost(name, rows):
        return harm if name == BEST and rows in held_out else bowl(name, rows)

    for seed in (1, 2):
        found = search(tmp_path, cost, seed)[1]
        assert {choice_at(found, rows) for rows in held_out} == {"untuned"}


@pytest.mark.parametrize("count", [2, 3, 4, 5])
def test_at_some_corner_each_size_is_above_each_other(count):
    for corners in (found := list(neighbours.corners((256,) * count))):
        for one, other in itertools.permutations(range(count), 2):
            assert any(sizes[one] > sizes[other] for sizes in corners)
    assert len(found) == 2


def test_every_rule_of_a_wrong_configuration_goes_and_one_that_crashes_stays(tmp_path):
    def cost(name, rows):
        return {NAMES[0]: "WrongResultError: all", NAMES[1]: "crashed"}.get(name) or bowl(name, rows)

    rules = [earlier_rule(range(5000, 6000), NAMES[0], "mine"), earlier_rule(range(7000, 8000), NAMES[1])]
    _, found, tuned, _ = search(tmp_path, cost, rules=rules)
    assert [choice_at(found, rows) for rows in (5500, 7500)] == ["untuned", NAMES[1]]
    removed, barred, warning = map("".join, search_notes.of_rules(tuned, rules, found.rules))
    assert removed == f"Left out of the file, since its configuration was wrong on {ROWS}: {rules[0]}"
    assert barred.startswith(f"Barred from every rule, for a wrong result on some shape: op {NAMES[0]}.")
    assert warning.endswith(f"failed on op {ROWS} (crashes), and it is still in the file: {rules[1]}")


@pytest.mark.parametrize("name", ["tiled(a=3)", "tiled(b=1, a=3)", TWIN, "tiled(a=9)"])
def test_a_barred_configuration_goes_under_any_of_its_names(tmp_path, name):
    search(tmp_path, wrong_where(lambda rows: True), shapes=[5000])
    rules = [earlier_rule(sizes, name, "mine") for sizes in (range(ROWS, ROWS + 1), range(7000, 8000))]
    _, found, _, source = search(tmp_path, bowl, rules=rules)
    assert choice_at(found, 7500) == "untuned"
    assert not {name, BEST, TWIN} & {*configurations(found), *source.loaded}


@sample("seed", range(3))
def test_each_range_keeps_its_own_shape_and_covers_none_that_chose_otherwise(seed):
    def key(m, n):
        return {"dtype": "float32", "m": m, "n": n}

    rng, ranges = random.Random(seed), 0
    for _ in range(200):
        cases = [(*rng.choices(range(128, 257, 32), k=2), rng.choice("aab")) for _ in range(5)]
        rulebook = Rulebook("device", [])
        for at, (m, n, name) in enumerate(cases):
            rulebook.settle("op", key(m, n), name, "")
            for low, high in (((m * 2 // 3, n), (m * 3 // 2, n)), ((m - 48, n - 48), (m + 64, n + 64))):
                rulebook.extend("op", [key(m, n), key(*low), key(*high)], name, f"tuned near {at}")
        choices = {(m, n): name for m, n, name in cases}
        for rule in (each for each in rulebook.tuning().rules if each.remark):
            ranges += 1
            assert rule.covers(key(*cases[int(rule.remark[-1])][:2]))
            assert {choices[each] for each in choices if rule.covers(key(*each))} == {str(rule.configuration)}
    assert ranges > 1000


def test_a_users_rule_that_does_harm_stays_with_a_warning(tmp_path):
    def cost(name, rows):
        return bowl(name, rows) + (name != "untuned" and rows != ROWS)

    rules = [earlier_rule(range(1, 9000), NAMES[0], "mine")]
    _, found, tuned, _ = search(tmp_path, cost, rules=rules)
    assert [choice_at(found, rows) for rows in (ROWS, 600)] == [BEST, NAMES[0]]
    (note, harmful), *others = search_notes.of_rules(tuned, rules, found.rules)
    assert [each[0] for each in others] == ["A tuned shape has left your range "]
    assert (note.startswith("Warning: your rule did harm"), harmful) == (True, str(rules[0]))


@pytest.mark.parametrize("multiple", [64, 48])
def test_no_rule_covers_the_built_in_choices_fast_path(tmp_path, multiple):
    def cost(name, rows):
        return 0.5 if name == "untuned" and rows != ROWS and not rows % multiple else bowl(name, rows)

    _, found, _, _ = search(tmp_path, cost)
    assert [rows for rows in range(0, 2000, 16) if choice_at(found, rows) != "untuned"] == [ROWS]


@sample("seed", range(10))
def test_after_any_searches_no_rule_covers_a_shape_that_was_seen_to_lose(tmp_path, seed):
    """Some of the searches start a new file, and some are interrupted."""
    rng, rules, ranges = random.Random(seed), (), 0

    def truth(name, rows):
        fate = random.Random(f"{seed} {name} {rows}").random()
        if name not in (BEST, NAMES[0]):
            return 1.3
        return (
            4
            if fate < 0.03
            else "crashed (Aborted)"
            if fate < 0.06
            else 0.8 + 0.2 * ((name == BEST) == (rows < 600))
        )

    def cost(name, rows):
        if not next(loads, True):
            raise KeyboardInterrupt
        return truth(name, rows)

    for number in range(6):
        loads = iter(range(rng.choice([rng.randrange(60, 300), 10**6]), -1, -1))
        shapes, rules = (
            rng.sample(range(400, 900, 50), rng.randint(1, 2)),
            rules if rng.random() < 0.7 else (),
        )
        found = search(tmp_path, cost, seed=number, rules=rules, shapes=shapes)[1]
        rules = reread(tmp_path, found) if found else rules
        with Database(str(tmp_path / "db.sqlite")) as database:
            trials = earlier_trials(database, list_runs(database), make_run(kind="tune"))
        seen = {(each.configuration, int(each.sizes or each.case[1])) for each in trials}
        lost = [(name, rows) for name, rows in seen if truth(name, rows) in (4, "crashed (Aborted)")]
        file = tuning.Tuning("device", rules)
        assert [(name, rows) for name, rows in lost if choice_at(file, rows) == name] == []
        ranges += sum(not each.is_exact for each in rules)
    assert ranges


def test_a_loss_on_a_case_counts_for_all_that_share_the_plan_there(tmp_path):
    search(tmp_path, lambda name, rows: 3 if name == BEST else bowl(name, rows))
    rules = [earlier_rule(range(400, 600), TWIN, "tuned near 450")]
    assert choice_at(search(tmp_path, bowl, rules=rules, shapes=[5000])[1], ROWS) == "untuned"


@pytest.mark.parametrize("harm", [2, "crashed"])
@pytest.mark.parametrize(
    ("on_case", "nearby", "choice"),
    [({TWIN: BEST}, {}, TWIN), ({}, {TWIN: BEST}, "untuned"), ({}, {BEST: TWIN}, "untuned")],
    ids=["only on the case", "there", "there, as the first"],
)
def test_a_loss_on_a_nearby_shape_counts_for_those_that_share_the_plan_there(
    tmp_path, harm, on_case, nearby, choice
):
    result, found, _, _ = search(
        tmp_path,
        lambda name, rows: 1 if name == TWIN else wrong_where(lambda rows: rows > 550, harm)(name, rows),
        rules=[earlier_rule(range(550, 900), TWIN, "tuned near 700")],
        twins=lambda rows: on_case if rows == ROWS else nearby,
    )
    assert (result.chosen, choice_at(found, 880)) == (BEST, choice)


@pytest.mark.parametrize(("harm", "choice"), [(2, TWIN), ("crashed", "untuned")])
def test_where_planning_is_slow_only_a_failure_is_worth_finding_its_twins(
    tmp_path, monkeypatch, harm, choice
):
    monkeypatch.setattr(track, "_QUICK_PLANNING_SECONDS", 0)
    _, found, _, _ = search(
        tmp_path,
        lambda name, rows: 1 if name == TWIN else wrong_where(lambda rows: rows > 550, harm)(name, rows),
        rules=[earlier_rule(range(550, 900), TWIN, "tuned near 700")],
    )
    assert choice_at(found, 880) == choice


def test_a_wrong_probe_bars_those_that_share_the_plan_on_its_case(tmp_path):
    _, found, _, _ = search(
        tmp_path,
        wrong_where(lambda rows: rows != ROWS),
        rules=[earlier_rule(range(5000, 6000), TWIN, "mine")],
        twins=lambda rows: {TWIN: BEST} if rows == ROWS else {},
    )
    assert choice_at(found, 5500) == "untuned"


@pytest.mark.parametrize("built_in", ["crashed (Aborted)", "WrongResultError: all"])
def test_no_range_covers_a_held_out_shape_on_which_the_built_in_choice_fails_too(tmp_path, built_in):
    held_out = shapes_tried(tmp_path, Stage.HELD_OUT)

    def cost(name, rows):
        fault = built_in if name == "untuned" else "WrongResultError: some"
        return fault if rows in held_out else bowl(name, rows)

    result, found, _, _ = search(tmp_path, cost)
    assert [rows for rows in range(2000) if choice_at(found, rows) != "untuned"] == [ROWS]
    usual = {each.measurement.reason for each in result.nearby_faults if each.configuration == "untuned"}
    assert usual == {built_in}


def test_a_failure_on_a_shape_that_a_users_range_covers_gets_a_warning(tmp_path):
    lost = min(shapes_tried(tmp_path, Stage.PROBE))
    rules = [earlier_rule(sizes, BEST, "mine") for sizes in (range(lost - 1, lost + 1), range(5000, 6000))]
    _, found, tuned, _ = search(tmp_path, wrong_where(lambda rows: rows == lost, "crashed"), rules=rules)
    (warning,) = map("".join, search_notes.of_rules(tuned, rules, found.rules))
    assert warning.endswith(f"on op {ROWS} at {lost} (crashes), and it is still in the file: {rules[0]}")


def test_a_held_out_loss_leaves_the_range_of_another_shape_with_the_same_name(tmp_path):
    rules = [earlier_rule(range(4000, 6000), BEST, f"tuned near {ROWS}")]
    held_out = shapes_tried(tmp_path, Stage.HELD_OUT, rules=rules)
    found = search(
        tmp_path, lambda name, rows: bowl(name, rows) + (name == BEST and rows in held_out), rules=rules
    )[1]
    assert [choice_at(found, rows) for rows in (600, 5000)] == ["untuned", BEST]


def test_the_races_speak_for_a_neighbours_range_whose_configuration_plays_no_final(tmp_path):
    rules = [earlier_rule(range(ROWS, ROWS + 1), "untuned", "mine"), *neighbours_rules(NAMES[1])]
    result, found, _, _ = search(tmp_path, bowl, rules=rules)
    assert NAMES[1] not in result.final
    assert [choice_at(found, rows) for rows in (452, 453)] == [NAMES[1], BEST]


def test_the_report_tells_of_a_withdrawn_rule_once_and_only_if_it_is_gone(tmp_path):
    _, found, tuned, _ = search(tmp_path, wrong_where(lambda rows: True), rules=neighbours_rules(BEST))
    exact, shortened = (rule for rule, _ in tuned.withdrawn)
    whole = shortened._replace(conditions={**shortened.conditions, "rows": range(100, 600)})
    notes = search_notes.of_rules(tuned, [exact, whole], [*found.rules, exact._replace(line=0)])
    assert [each[-1] for each in notes if not each[0].startswith("Barred")] == [str(shortened)]


@pytest.mark.parametrize("shape", [400, 5000], ids=["its own case", "another"])
def test_a_users_fallback_stays_behind_a_searched_range(tmp_path, shape):
    rules = [*neighbours_rules(BEST), earlier_rule(range(1, 2000), NAMES[12], "mine")]
    found = search(tmp_path, bowl, rules=rules, shapes=[shape])[1]
    assert [choice_at(found, rows) for rows in (100, 450)] == [NAMES[12], BEST]


@pytest.mark.parametrize("start", [510, 530])
def test_a_longer_range_takes_no_shape_from_a_users(tmp_path, start):
    rules = [
        earlier_rule(range(500, 520), BEST, "tuned near 512"),
        earlier_rule(range(start, 560), "untuned", "mine"),
    ]
    _, found, tuned, _ = search(tmp_path, bowl, rules=rules)
    assert [choice_at(found, rows) for rows in (515, 550, 600)] == [BEST, "untuned", BEST]
    (note,) = (each for each in search_notes.of_rules(tuned, rules, found.rules) if "Your range" in each[0])
    assert f"{note[1]}  # mine" == str(rules[1])


def test_the_report_tells_of_a_tuned_shape_that_leaves_a_users_range(tmp_path):
    rules = [earlier_rule(range(1, 9000), "untuned", "never")]
    _, found, tuned, _ = search(tmp_path, bowl, rules=rules)
    (note,) = (each for each in search_notes.of_rules(tuned, rules, found.rules) if "has left" in each[0])
    assert (f"{note[1]}  # never", note[3]) == (str(rules[0]), str(found.rules[0]))
