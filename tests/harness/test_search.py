"""A whole search, on a simulated machine whose true times are known."""

import itertools
import math
import random
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from kernelgate.analysis import racing
from kernelgate.analysis.searches import Fault, case_searches, fault_of
from kernelgate.cli.reports import search_notes
from kernelgate.harness.measure.runner import Runner
from kernelgate.harness.sources.base import About, Case, DropoutError, Side
from kernelgate.harness.tuning import neighbours, qualifying
from kernelgate.harness.tuning.evidence import Evidence
from kernelgate.harness.tuning.optimiser import Optimiser
from kernelgate.harness.tuning.rulebook import Rulebook
from kernelgate.harness.tuning.track import Track
from kernelgate.harness.workflows import tune
from kernelgate.history.trials import earlier_trials, search_trials
from kernelgate.planning import tuning
from kernelgate.planning.parameters import Configuration
from kernelgate.reports.searches import SearchReport, search_json, tables
from kernelgate.store.database import Database
from kernelgate.store.facts import CaseFacts, ModelCoverage, ModelUse
from kernelgate.store.queries import list_runs
from kernelgate.store.records import Method
from kernelgate.store.trials import Stage, Trial
from kernelgate.store.writing import Writer
from tests.support.results import make_run
from tests.support.sampling import sample
from tests.support.simulated_source import Process, SimulatedSource

NAMES = [f"tiled(a={a}, b={b})" for a in range(5) for b in range(4)]
CHOICES = {"tiled": {"a": list("01234"), "b": list("0123")}}
BEST, TWIN = "tiled(a=3, b=1)", "tiled(a=9, b=1)"
ROWS = 512
LINES = itertools.count(4)


@pytest.fixture(autouse=True)
def _one_process(monkeypatch):
    """Threads would draw the machine's noise in any order, and the real clock would end a race anywhere."""
    monkeypatch.setattr(qualifying, "_MOST_PROCESSES", 1)
    monkeypatch.setattr(qualifying, "_LEAST_RACE_SECONDS", math.inf)
    monkeypatch.setattr(qualifying, "_MOST_RACE_SECONDS", math.inf)


@pytest.fixture
def rounds(monkeypatch):
    """Who plays each fresh round, so far."""
    played, play = [], Runner.play

    def noting(runner, group, *others):
        played.append([each.case.variant for each in group.live])
        return play(runner, group, *others)

    monkeypatch.setattr(Runner, "play", noting)
    return played


def bowl(name, rows):
    if name == "untuned":
        return 1.3
    a, b = (int(value) for _, value in Configuration.parse(name).values)
    return 1 + 0.06 * (abs(a - 3) + abs(b - 1))


class Source(SimulatedSource):
    """`cost` gives a configuration's milliseconds at some rows, a function that draws them, or its fault."""

    def __init__(self, cost, seed, slow_share):
        super().__init__(slow_share)
        self.cost, self.machine.rng, self.loaded = cost, random.Random(seed), []

    @contextmanager
    def load(self, instances):
        yield {each: self._process(each) for each in instances}

    def _process(self, instance):
        rows = int(instance.case.params["case"].rpartition("@")[2])
        name, key = instance.case.variant, {"dtype": "float32", "rows": rows}
        self.loaded.append(name)
        if name == "auto":
            rule = tuning.read_tuning(Path(dict(instance.side.environment)[tuning.VARIABLE])).rule_for(
                "op", key
            )
            name = str(rule.configuration) if rule else "untuned"
        if isinstance(cost := self.cost(name, rows), str):
            raise DropoutError(instance, "skipped" if cost == "unsupported" else "failed", cost)
        luck, of_call = self.machine.rng.gauss(1, 0.005), cost if callable(cost) else lambda own: cost
        process = Process(
            self.machine, lambda own: of_call(own) * 1e-3 * luck * own.rng.gauss(1, 0.01), False
        )
        space = {"key": key, "sizes": [rows], "choices": CHOICES, "candidates": NAMES}
        space |= {"starts": [], "faults": {}, "untuned": None}
        space |= {"defaults": {"tiled": {"a": "0", "b": "1"}}, "twins": {TWIN: BEST}}
        process.describe = {"launches": name, "key": key, "space": space, "soundness": None}.__getitem__
        process.instance = instance
        return process


def search(folder, cost, seed=1, slow_share=0, rules=(), version="1", shapes=(ROWS,), reported=0):
    source, run, written = (
        Source(cost, seed, slow_share),
        make_run(kind="tune", seed=seed, finished_at=None),
        [],
    )
    case = Case(
        benchmark="op.time",
        suite="op",
        params={"variant": "auto"},
        about=About(operation="op"),
        version=version,
        shares_process=True,
        is_described=True,
    )
    with Database(str(folder / "db.sqlite"), writable=True) as database:
        earlier = earlier_trials(database, list_runs(database), run)
        track = Track(source, Side(folder), Writer(database), run, lambda name: None)
        found = tune.Search(track, Rulebook("device", rules), earlier, folder, None, written.append)
        with suppress(KeyboardInterrupt):
            found.run([case.with_params(case=str(rows)) for rows in shapes], time.monotonic() + 1e4)
    result = case_searches(track.trials)[reported]
    return result, written[-1] if written else None, found.tuned, source


def choice_at(found, rows):
    rule = found.rule_for("op", {"dtype": "float32", "rows": rows})
    return str(rule.configuration) if rule else "untuned"


@sample(("seed", "slow_share"), [(1, 0.3), (2, 0), (3, 0.3), (4, 0.5)])
def test_it_finds_the_best_and_extends_it(tmp_path, seed, slow_share):
    result, found, _, _ = search(tmp_path, bowl, seed, slow_share)
    assert result.chosen == BEST
    assert result.speedups[BEST].low < 1.3 < result.speedups[BEST].high
    assert [choice_at(found, rows) for rows in (300, 450, ROWS, 600, 800)] == [
        "untuned",
        *[BEST] * 3,
        "untuned",
    ]
    seen = {each.sizes for each in result.of_stage(Stage.PROBE)} | {str(ROWS)}
    assert result.held_out
    assert not seen & {each.sizes for each in result.held_out}


@sample("seed", range(1, 9))
def test_among_equals_the_built_in_choice_stays(tmp_path, seed):
    result, found, _, _ = search(tmp_path, lambda name, rows: 1, seed, 0.3)
    assert result.chosen == choice_at(found, ROWS) == "untuned"


@sample("seed", range(1, 9))
def test_stalls_in_most_turns_do_not_hide_a_best_that_leads_by_four_percent(tmp_path, seed):
    def cost(name, rows):
        quiet = {BEST: 2, "untuned": 4}.get(name, 2.08)
        return lambda own: quiet * own.rng.choice([1, 1, 1, 1, 1.3, 1.5, 1.5, 1.8, 3, 8])

    assert search(tmp_path, cost, seed)[0].chosen == BEST


def test_a_configuration_that_is_only_sometimes_fast_does_not_win(tmp_path):
    def cost(name, rows):
        return (lambda own: own.rng.choice([0.7, 1.2, 1.2, 1.2])) if name in NAMES[:6] else bowl(name, rows)

    assert search(tmp_path, cost)[0].chosen == BEST


def test_a_configuration_that_fails_in_a_later_turn_drops_out_alone(tmp_path):
    def cost(name, rows):
        def of_call(own):
            if own.calls > 50:
                raise DropoutError(own.instance, "failed", "crashed (Aborted)")
            return 1

        return of_call if name == BEST else bowl(name, rows)

    result, *_ = search(tmp_path, cost)
    assert {name: fault_of(each) for name, each in result.faults.items()} == {BEST: Fault.CRASHED}
    assert bowl(result.chosen, ROWS) == 1.06


@sample(("stall", "seed"), [(10, 1), (4, 2), (30, 3)])
def test_configurations_that_stall_do_not_keep_the_best_mean_out_of_the_final(tmp_path, stall, seed):
    def cost(name, rows):
        if name in NAMES[:12]:
            return lambda own: 0.5 + 2 * stall * (own.calls % 20 == 0)
        return {BEST: 0.75, "untuned": 1.5}.get(name, 0.85)

    assert search(tmp_path, cost, seed)[0].chosen == BEST


def test_a_configuration_that_is_slow_to_warm_up_gets_a_second_look(tmp_path):
    calls = itertools.count()

    def cost(name, rows):
        return (lambda own: 3 if next(calls) < 30 else 0.95) if name == NAMES[0] else bowl(name, rows)

    assert search(tmp_path, cost)[0].chosen == NAMES[0]


def test_when_all_finalists_crash_the_next_best_get_a_final(tmp_path, monkeypatch):
    crashing, play_fresh = set(), Track.play_fresh

    def crash_in_finals(*arguments):
        crashing.update(NAMES[:2])
        play_fresh(*arguments)

    def cost(name, rows):
        return "crashed (Aborted)" if name in crashing else 0.5 if name in NAMES[:2] else bowl(name, rows)

    monkeypatch.setattr(Track, "play_fresh", crash_in_finals)
    assert search(tmp_path, cost)[0].chosen == BEST
    search(tmp_path, cost, seed=2)
    with Database(str(tmp_path / "db.sqlite")) as database:
        latest = max(runs := list_runs(database), key=lambda run: run.started_at)
        (reported,) = case_searches(search_trials(database, runs, latest))
    assert (reported.chosen, reported.faults.keys()) == (BEST, set(NAMES[:2]))


def test_long_calls_get_only_the_finalists_and_held_out_shapes_that_fit(tmp_path):
    result, *_ = search(tmp_path, lambda name, rows: 1.25e5 * bowl(name, rows))
    assert (result.chosen, len(result.final), len(result.held_out)) == (BEST, 3, 1)


def test_the_leader_plays_a_final_that_has_room_for_only_one(tmp_path):
    rules = [earlier_rule(range(ROWS, ROWS + 1), NAMES[9])]
    result, *_ = search(tmp_path, lambda name, rows: 1.6e5 * bowl(name, rows), rules=rules)
    assert (result.chosen, len(result.final)) == (BEST, 2)


@pytest.mark.parametrize(
    ("seconds", "cost", "outcome"),
    [
        (2200, bowl, (BEST, 5, 4)),
        (3000, bowl, (BEST, 3, 3)),
        (3000, lambda name, rows: 1, (None, 3, 3)),
        (4000, bowl, (None, 3, 2)),
    ],
)
def test_a_late_final_sheds_finalists_and_three_rounds_count_only_for_a_win(
    tmp_path, monkeypatch, seconds, cost, outcome
):
    delay, play, monotonic = [0], Runner.play, time.monotonic

    def slowly(*arguments):
        delay[0] += seconds
        return play(*arguments)

    monkeypatch.setattr(Runner, "play", slowly)
    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + delay[0])
    result, *_ = search(tmp_path, cost)
    assert (result.chosen, len(result.final), len(result.final["untuned"].measurement.rounds)) == outcome


@pytest.mark.parametrize(("built_in", "played"), [(1.3, 5), (1.06, 12)])
def test_a_clear_winner_leaves_the_spare_time_to_the_probes(tmp_path, monkeypatch, rounds, built_in, played):
    monotonic = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + 450 * len(rounds))
    result, *_ = search(tmp_path, lambda name, rows: built_in if name == "untuned" else bowl(name, rows))
    assert (result.chosen, len(result.final[BEST].measurement.rounds)) == (BEST, played)


def test_a_finalist_that_was_shed_gets_a_final_when_the_others_crash(tmp_path, monkeypatch, rounds):
    monotonic = time.monotonic

    def cost(name, rows):
        if name in NAMES[:2]:
            return "crashed (Aborted)" if len(rounds) > 1 else 0.5
        return 0.55 if name == NAMES[2] else bowl(name, rows)

    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + 6000 * bool(rounds))
    assert search(tmp_path, cost)[0].chosen == NAMES[2]
    assert [NAMES[2] in each for each in rounds[:2]] == [True, False]


def test_no_held_out_round_starts_that_would_overrun_the_budget(tmp_path, monkeypatch):
    play_fresh = Track.play_fresh

    def slowly(track, *arguments):
        play_fresh(track, *arguments)
        track.round_seconds = 6000

    monkeypatch.setattr(Track, "play_fresh", slowly)
    result, _, tuned, _ = search(tmp_path, bowl)
    assert (result.chosen, result.held_out, len(tuned.too_late)) == (BEST, [], 1)


def test_a_held_out_round_ends_with_the_shape_that_overruns_the_budget(tmp_path, monkeypatch):
    shapes, process, monotonic = set(), Source._process, time.monotonic

    def noting(source, instance):
        shapes.update([instance.case.params["case"]] if instance.case.variant == "auto" else [])
        return process(source, instance)

    monkeypatch.setattr(Source, "_process", noting)
    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + 2e4 * bool(shapes))
    _, _, tuned, _ = search(tmp_path, bowl, shapes=(ROWS, 5000))
    assert (len(shapes), len(tuned.too_late)) == (1, 2)


@sample("seed", range(1, 5))
def test_no_held_out_shape_is_another_tuned_case(tmp_path, seed):
    shapes = (ROWS, 384, 448, 576)
    result, *_ = search(tmp_path, bowl, seed, shapes=shapes)
    assert result.held_out
    assert not {int(each.sizes) for each in result.held_out} & set(shapes)


@pytest.mark.parametrize(
    ("seconds", "ends"), [(100, (60, 80, 90)), (25, (13, 17.5, 20)), (15, (5.4, 7.5, 10))]
)
def test_a_short_budget_leaves_the_held_out_shapes_five_seconds(seconds, ends):
    assert tuple(tune._stage_ends(seconds)) == pytest.approx(ends)


def test_faults_are_recorded_and_the_search_goes_on(tmp_path):
    reasons = [
        "WrongResultError: 1 of 2",
        "CompileError: no",
        "crashed (Aborted)",
        "timed out after 9 s",
        "KeyError",
    ]
    faulty = dict(zip([BEST, *NAMES[:4]], reasons, strict=True))
    result, *_ = search(tmp_path, lambda name, rows: faulty.get(name) or bowl(name, rows))
    assert [fault_of(result.faults[name]) for name in faulty] == list(Fault)[:5]
    assert (result.tried, bowl(result.chosen, ROWS)) == (len(NAMES), 1.06)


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


def wrong_where(is_wrong, reason="WrongResultError: some"):
    return lambda name, rows: reason if name == BEST and is_wrong(rows) else bowl(name, rows)


def configurations(found):
    return {str(rule.configuration) for rule in found.rules}


@pytest.mark.parametrize("remainder", [1, 2, 3])
def test_a_winner_that_a_probe_finds_wrong_gives_way_to_the_next_best(tmp_path, remainder):
    result, found, tuned, _ = search(tmp_path, wrong_where(lambda rows: rows % 4 == remainder))
    assert configurations(found) == {result.chosen} != {BEST}
    assert tuned.barred == {("op", BEST), ("op", TWIN)}
    assert bowl(choice_at(found, 600), 600) == 1.06
    assert result.held_out
    assert not any(BEST in each.samples for each in result.held_out)


def test_a_case_that_a_bar_leaves_without_a_winner_is_reported_with_that_cause(tmp_path, monkeypatch):
    monkeypatch.setattr(tune, "_LEAST_SECONDS_A_CASE", math.inf)
    result, found, _, _ = search(tmp_path, wrong_where(lambda rows: rows % 4 == 1))
    assert (result.chosen, list(found.rules)) == (None, [])
    notes = search_notes.of_unconfirmed([f"op {ROWS}", "op 7"], [], [result], is_interrupted=False)
    barred, late = map("".join, notes)
    assert barred.startswith(f"Not tuned yet: op {ROWS}. The winner was wrong on another shape")
    assert late.startswith("Not tuned yet: op 7. The budget was too short")


@sample("shapes", [(ROWS, 5000), (5000, ROWS), (ROWS, 2000, 3000, 4000, 5000)])
def test_a_configuration_that_is_wrong_on_one_case_wins_no_other(tmp_path, shapes):
    _, found, _, _ = search(tmp_path, wrong_where(lambda rows: rows == 5000), shapes=shapes)
    assert {bowl(choice_at(found, rows), rows) for rows in shapes} == {1.06}
    assert BEST not in configurations(found)


@pytest.mark.parametrize(("version", "is_barred"), [("another-case code", True), ("case edited", False)])
def test_a_wrong_result_bars_in_later_searches_of_the_same_code(tmp_path, version, is_barred):
    search(tmp_path, wrong_where(lambda rows: rows != 5000), version="case code", shapes=[5000])
    _, found, tuned, source = search(tmp_path, bowl, version=version)
    assert (BEST not in configurations(found), BEST not in source.loaded, ("op", BEST) in tuned.barred) == (
        is_barred,
    ) * 3


def test_a_wrong_result_of_auto_on_a_held_out_shape_bars_its_configuration(tmp_path, monkeypatch):
    process = Source._process

    def wrong_once(source, instance):
        if instance.case.variant == "auto" and "auto" not in source.loaded:
            source.loaded.append("auto")
            raise DropoutError(instance, "failed", "WrongResultError: a race")
        return process(source, instance)

    monkeypatch.setattr(Source, "_process", wrong_once)
    result, found, _, _ = search(tmp_path, bowl)
    assert configurations(found) == {result.chosen} != {BEST}


@pytest.fixture
def seldom_wrong_best(monkeypatch):
    process = Source._process

    def seldom_wrong(source, instance):
        def describe(topic):
            if (topic, instance.case.variant) == ("soundness", BEST):
                raise DropoutError(instance, "failed", "WrongResultError: a race")
            return usual(topic)

        usual = (own := process(source, instance)).describe
        own.describe = describe
        return own

    monkeypatch.setattr(Source, "_process", seldom_wrong)


@pytest.mark.parametrize(("best", "finals"), [(1, 1), (0.3, 2)])
def test_a_winner_that_fails_its_repeated_checks_yields_to_the_next(
    tmp_path, seldom_wrong_best, best, finals
):
    result, found, _, _ = search(tmp_path, lambda name, rows: best if name == BEST else bowl(name, rows))
    assert (bowl(choice_at(found, ROWS), ROWS), list(result.faults)) == (1.06, [BEST])
    assert len({each.measurement.params["number"] for each in result.of_stage(Stage.FINAL)}) == finals


def test_a_case_stays_open_if_the_next_best_get_no_final(tmp_path, seldom_wrong_best, monkeypatch):
    once = iter([Track.play_fresh])
    monkeypatch.setattr(Track, "play_fresh", lambda *given: next(once, lambda *_: None)(*given))
    result, found, _, _ = search(tmp_path, lambda name, rows: 0.3 if name == BEST else bowl(name, rows))
    assert (result.chosen, found) == (None, None)


def test_a_ctrl_c_after_a_wrong_probe_leaves_no_rule_for_that_winner(tmp_path):
    def cost(name, rows):
        if rows not in (ROWS, 5000) and rows > 2000:
            raise KeyboardInterrupt
        return wrong_where(lambda rows: rows % 2)(name, rows)

    result, found, _, _ = search(tmp_path, cost, shapes=(ROWS, 5000))
    assert (result.chosen, found.rules) == (None, [])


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
    (tmp_path / "first").mkdir()
    probed = {int(each.sizes) for each in search(tmp_path / "first", bowl)[0].of_stage(Stage.PROBE)} | {ROWS}

    def cost(name, rows):
        return bowl(name, rows) + (name != "untuned" and rows not in probed)

    result, found, tuned, _ = search(tmp_path, cost)
    assert [rows for rows in range(2000) if choice_at(found, rows) != "untuned"] == [ROWS]
    assert len(tuned.withdrawn) == 1
    assert all(usual.cost < auto.cost for usual, auto in (each.gain for each in result.held_out))


def test_it_resumes_from_the_trials_of_the_same_version(tmp_path):
    worst = max(NAMES, key=lambda name: bowl(name, ROWS))

    def cost(name, rows):
        return 9 if name == worst else bowl(name, rows)

    assert worst in search(tmp_path, cost)[3].loaded
    result, _, _, source = search(tmp_path, cost, seed=2)
    assert result.chosen == BEST
    assert max(cost(name, ROWS) for name in set(source.loaded) - {"auto", "untuned"}) < 1.2
    assert worst in search(tmp_path, cost, version="2")[3].loaded


def earlier_rule(sizes, name, remark=""):
    return tuning.Rule(
        "op", {"dtype": "float32", "rows": sizes}, Configuration.parse(name), remark, next(LINES)
    )


def test_only_a_searchs_own_rules_that_cover_a_tuned_shape_go(tmp_path):
    rules = [earlier_rule(sizes, NAMES[0], "tuned near it") for sizes in (range(400, 600), range(2000, 3000))]
    rules.append(earlier_rule(range(500, 9000), NAMES[1]))
    _, found, tuned, _ = search(tmp_path, lambda name, rows: 1, rules=rules)
    assert [choice_at(found, rows) for rows in (450, ROWS, 2500, 8000)] == ["untuned", "untuned", *NAMES[:2]]
    ((note, removed),) = search_notes.of_rules(tuned, rules, found.rules)
    assert (note.startswith("Removed from the file"), removed) == (True, str(rules[0]))


def test_a_range_that_the_user_has_pinned_stays(tmp_path):
    exact, near = search(tmp_path, bowl)[1].rules
    rules = [earlier_rule(each.conditions["rows"], NAMES[0], "near my limit") for each in (exact, near)]
    _, found, tuned, _ = search(tmp_path, bowl, rules=rules, version="2")
    assert [choice_at(found, rows) for rows in (ROWS, 600)] == [BEST, NAMES[0]]
    assert [rule for note, rule in search_notes.of_rules(tuned, rules, found.rules) if "Removed" in note] == [
        str(rules[0])
    ]


def test_a_users_range_comes_before_a_searched_one_that_overlaps_it(tmp_path):
    _, found, _, _ = search(tmp_path, bowl, rules=[earlier_rule(range(590, 610), "untuned", "mine")])
    assert [choice_at(found, rows) for rows in (580, 600, 620)] == [BEST, "untuned", BEST]


def test_the_files_own_configuration_defends_its_shape_in_the_final(tmp_path):
    result, *_ = search(tmp_path, bowl, rules=[earlier_rule(range(ROWS, ROWS + 1), NAMES[3])])
    assert (result.chosen, NAMES[3] in result.final) == (BEST, True)


def reread(folder, found):
    (file := folder / "tuning.txt").write_text(found.text())
    return tuning.read_tuning(file).rules


@pytest.mark.parametrize(("in_final", "kept"), [((0.5, 1.9), True), ((1.4, 1.4), False), ((0.3, 4), False)])
def test_a_rule_goes_only_if_the_final_shows_it_no_faster(tmp_path, rounds, in_final, kept):
    def cost(name, rows):
        return 1.3 if name != BEST else in_final[len(rounds) % 2] if rounds else 1

    rules = [earlier_rule(range(ROWS, ROWS + 1), BEST), earlier_rule(range(400, 600), BEST, "tuned near it")]
    result, found, _, _ = search(tmp_path, cost, rules=rules)
    if kept:
        assert (result.chosen, found) == (None, None)
    else:
        assert (result.chosen, configurations(found)) == ("untuned", {"untuned"})


@pytest.mark.parametrize("in_final", [2, "crashed (Aborted)"])
def test_an_unconfirmed_rival_keeps_no_slower_or_crashing_rule_in_the_file(tmp_path, rounds, in_final):
    def cost(name, rows):
        if not rounds:
            return 1 if name in (BEST, NAMES[0]) else 1.3
        return {BEST: (0.6, 1.7)[len(rounds) % 2], NAMES[0]: in_final}.get(name, 1.3)

    found = search(tmp_path, cost, rules=[earlier_rule(range(ROWS, ROWS + 1), NAMES[0])])[1]
    assert configurations(found) == {"untuned"}


@pytest.mark.parametrize(("in_races", "chosen"), [(1, None), (1.25, "untuned")])
def test_a_noisy_final_leaves_a_case_open_if_the_races_promise_much(tmp_path, rounds, in_races, chosen):
    def cost(name, rows):
        return 1.3 if name != BEST else (0.6, 1.7)[len(rounds) % 2] if rounds else in_races

    result, *_ = search(tmp_path, cost)
    assert (result.chosen, result.speedups[BEST].ratio > 1.1) == (chosen, True)
    choices = tables(SearchReport(make_run(kind="tune"), [result]))[0]
    assert choices.row(result)[-1][0] == BEST


@sample("incumbent", NAMES[:2])
def test_among_equal_winners_the_files_own_stays(tmp_path, incumbent):
    rules = [earlier_rule(range(ROWS, ROWS + 1), incumbent)]
    assert (
        search(tmp_path, lambda name, rows: 1.3 - 0.3 * (name in NAMES[:2]), rules=rules)[0].chosen
        == incumbent
    )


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


def neighbours_rules(name):
    return [
        earlier_rule(range(400, 401), name, "400: 1.300x"),
        earlier_rule(range(270, 600), name, "tuned near 400"),
    ]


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

    def probed(shape):
        (own := folder / str(shape)).mkdir()
        return {int(each.sizes) for each in search(own, bowl, shapes=[shape])[0].of_stage(Stage.PROBE)}

    return max(rows for rows in probed(ROWS) - probed(400) if rows < ROWS)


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
    (first := tmp_path / "first").mkdir()
    rules = [
        earlier_rule(range(500, 501), BEST, "500: 1.300x"),
        earlier_rule(range(500, 514), BEST, "tuned near 500"),
    ]
    held_out = {int(each.sizes) for each in search(first, bowl, rules=rules)[0].held_out}

    def cost(name, rows):
        return 3 if name == BEST and rows in held_out else bowl(name, rows)

    found = search(tmp_path, cost, rules=rules)[1]
    assert [each.remark for each in found.rules if not each.is_exact] == ["tuned near 500"]


def test_ctrl_c_among_held_out_shapes_leaves_no_rule_that_a_probe_barred(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(tune.HeldOut, "measure", interrupt)
    found = search(tmp_path, wrong_where(lambda rows: rows > ROWS), rules=neighbours_rules(BEST))[1]
    assert BEST not in configurations(found)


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
    (first := tmp_path / "first").mkdir()
    lost = min(int(each.sizes) for each in search(first, bowl)[0].held_out)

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
    cut_short = Trial(replace(result.final["untuned"].measurement, reason=None, method=Method("another")))

    def is_tuned(rules, version="1"):
        case = Case(benchmark="", suite="op", params={"case": str(ROWS)}, version=version)
        return Evidence(result.trials, [cut_short]).confirms_rule(case, Rulebook("", rules))

    assert (is_tuned(found.rules), is_tuned(found.rules[1:]), is_tuned(found.rules, "2")) == (
        True,
        False,
        False,
    )


def test_stored_losses_that_leave_no_range_are_probed_again(tmp_path):
    first = search(tmp_path, lambda name, rows: bowl(name, rows) if rows == ROWS else 1)[1]
    assert (choice_at(first, 600), choice_at(search(tmp_path, bowl, seed=2)[1], 600)) == ("untuned", BEST)


@pytest.mark.parametrize("harm", [3, "crashed (Aborted)"])
def test_a_second_search_writes_no_range_over_a_held_out_shape_that_was_harmed(tmp_path, harm):
    (tmp_path / "first").mkdir()
    held_out = {int(each.sizes) for each in search(tmp_path / "first", bowl)[0].held_out}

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


def test_a_rules_configuration_plays_the_final_once_whatever_its_name(tmp_path):
    result, *_ = search(tmp_path, bowl, rules=[earlier_rule(range(ROWS, ROWS + 1), "tiled(a=9)")])
    assert set(result.final) <= {"untuned", *NAMES}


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
    ((note, harmful),) = search_notes.of_rules(tuned, rules, found.rules)
    assert (note.startswith("Warning: your rule did harm"), harmful) == (True, str(rules[0]))


def least_found(values, cost, seed, *, tries, batch):
    """In a space of three parameters that each take those values."""
    points = {f"t(x={x}, y={y}, z={z})": (x, y, z) for x, y, z in itertools.product(values, repeat=3)}
    choices = {"t": {key: list(map(str, values)) for key in "xyz"}}
    optimiser, costs = Optimiser(list(points), choices, [], random.Random(seed)), {}
    while len(costs) < tries:
        costs |= {name: cost(points[name]) for name in optimiser.propose(costs, [], batch)}
    return min(costs.values())


@pytest.mark.parametrize("seed", range(3))
def test_the_optimiser_needs_a_small_part_of_a_smooth_space(seed):
    def cost(point):
        return 1 + 0.03 * sum((math.log2(a) - b) ** 2 for a, b in zip(point, (2, 7, 4), strict=True))

    assert least_found([2**power for power in range(10)], cost, seed, tries=60, batch=6) == 1


@pytest.mark.parametrize("seed", range(3))
def test_the_optimiser_finds_a_lone_dip_beside_the_leader(seed):
    def cost(point):
        return 0.8 if point == (5, 2, 0) else 1 + 0.05 * math.dist(point, (5, 2, 6))

    assert least_found(range(8), cost, seed, tries=108, batch=12) == 0.8


@pytest.mark.parametrize(("build", "left", "processes"), [(0.1, 1000, 8), (1, 1000, 12), (1, 5, 8)])
def test_more_processes_start_only_where_building_is_slow_and_time_is_left(
    monkeypatch, build, left, processes
):
    clock = [0.0]

    def building(qualifier, loader, group, deadline):
        clock[0] += build * (loader == "started")
        return []

    monkeypatch.setattr(qualifying, "_MOST_PROCESSES", 12)
    monkeypatch.setattr(qualifying, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    monkeypatch.setattr(qualifying, "os", SimpleNamespace(sched_getaffinity=lambda _: range(16)))
    monkeypatch.setattr(qualifying, "race", lambda *_: None)
    monkeypatch.setattr(qualifying.Qualifier, "_build", building)
    with qualifying.Qualifier(Source(bowl, 1, 0), "started", 1, random.Random(1)) as qualifier:
        for _ in range(3):
            qualifier.qualify(SimpleNamespace(live=[]), left)
        assert len(qualifier.loaders) == processes


@pytest.mark.parametrize(("megabytes", "threads"), [(12, "1"), (250, "4"), (5000, "16")])
def test_the_processes_share_the_cores_for_their_references(monkeypatch, megabytes, threads):
    monkeypatch.setattr(qualifying, "_MOST_PROCESSES", 12)
    monkeypatch.setattr(qualifying, "_MOST_BYTES", 1e9)
    monkeypatch.setattr(qualifying, "os", SimpleNamespace(sched_getaffinity=lambda _: range(16)))
    cases = [SimpleNamespace(facts=CaseFacts(footprint=each)) for each in (None, megabytes * 10**6)]
    assert qualifying.sharing_cores(Side(Path()), cases).environment == (("OPENBLAS_NUM_THREADS", threads),)


def test_a_search_fits_its_rankings_on_one_thread(tmp_path, monkeypatch):
    threads, fitted = set(), racing._fitted

    def noting(*arguments):
        threads.update(each["num_threads"] for each in threadpool_info())
        return fitted(*arguments)

    monkeypatch.setattr(racing, "_fitted", noting)
    with threadpool_limits(2):
        search(tmp_path, bowl)
    assert threads == {1}


def test_the_winners_checks_and_probes_need_no_new_process(tmp_path, monkeypatch):
    events, process = [], Source._process

    def noting(source, instance):
        events.append("probe" if "@" in instance.case.params["case"] else "own")
        return process(source, instance)

    monkeypatch.setattr(Source, "_process", noting)
    monkeypatch.setattr(Source, "close", lambda source: events.append("close"))
    result, *_ = search(tmp_path, bowl)
    before = events[: events.index("probe")]
    assert before[::-1].index("close") > len(result.final)


@pytest.mark.parametrize("multiple", [64, 48])
def test_no_rule_covers_the_built_in_choices_fast_path(tmp_path, multiple):
    def cost(name, rows):
        return 0.5 if name == "untuned" and rows != ROWS and not rows % multiple else bowl(name, rows)

    _, found, _, _ = search(tmp_path, cost)
    assert [rows for rows in range(0, 2000, 16) if choice_at(found, rows) != "untuned"] == [ROWS]


def test_a_ctrl_c_among_the_probes_leaves_the_earlier_range(tmp_path):
    def cost(name, rows):
        if rows != ROWS:
            raise KeyboardInterrupt
        return bowl(name, rows)

    _, found, _, _ = search(tmp_path, cost, rules=[earlier_rule(range(400, 600), BEST, "tuned near it")])
    assert choice_at(found, 450) == choice_at(found, ROWS) == BEST


@pytest.mark.parametrize(("waited", "is_tried_again"), [(2, True), (9999, False)])
def test_a_hang_is_tried_again_only_with_more_time(tmp_path, waited, is_tried_again):
    search(tmp_path, lambda name, rows: f"timed out after {waited} s" if name == BEST else bowl(name, rows))
    assert (search(tmp_path, bowl)[0].chosen == BEST) is is_tried_again


def test_the_report_gives_the_tuned_cases_share_of_their_model(tmp_path):
    use = ModelUse("net", 3, "op", 5, ModelCoverage(5, 1000, 400, (("Conv", 600),), ()))
    cases = [
        Case(benchmark="op.time", suite="op", params={"case": name}, facts=CaseFacts(use=use, flops=100))
        for name in (str(ROWS), "not reached")
    ]
    (note,) = search_notes.of_models(cases, [search(tmp_path, bowl)[0]])
    assert "".join(note).startswith("net: The timed calls hold 30% of the model's FLOPs.")
