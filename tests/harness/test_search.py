"""How a search picks its winners, on a simulated machine."""

import itertools
import math
import random
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from kernelgate.analysis import racing
from kernelgate.analysis.searches import Fault, case_searches, fault_of
from kernelgate.cli.reports import search_notes
from kernelgate.harness.measure.runner import Runner
from kernelgate.harness.sources.base import Case, DropoutError, Side
from kernelgate.harness.tuning import heats, qualifying, spares
from kernelgate.harness.tuning.track import Track
from kernelgate.harness.workflows import tune
from kernelgate.history.trials import search_trials
from kernelgate.reports.searches import SearchReport, headline, tables
from kernelgate.store.database import Database
from kernelgate.store.facts import CaseFacts, ModelCoverage, ModelUse
from kernelgate.store.queries import list_runs
from kernelgate.store.trials import Stage
from tests.support.results import make_run
from tests.support.sampling import sample
from tests.support.simulated_search import (
    BEST,
    NAMES,
    ROWS,
    TWIN,
    Source,
    bowl,
    choice_at,
    configurations,
    earlier_rule,
    search,
    wrong_where,
)

pytestmark = pytest.mark.usefixtures("_race_in_one_process")


@pytest.fixture
def rounds(monkeypatch):
    """Who plays each fresh round, so far."""
    played, play = [], Runner.play

    def noting(runner, group, *others):
        played.append([each.case.variant for each in group.live])
        return play(runner, group, *others)

    monkeypatch.setattr(Runner, "play", noting)
    return played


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
    """Four processes start in 6,000 s of the 10,000, so there is no time for a second start."""
    starts, monotonic = [], time.monotonic
    monkeypatch.setattr(spares, "most_processes", lambda footprint: 4)
    monkeypatch.setattr(spares.Spares, "_start", lambda *_: starts.append(1))
    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + 1500 * len(starts))
    result, _, tuned, _ = search(tmp_path, bowl)
    assert (result.chosen, result.held_out, len(tuned.too_late), len(starts)) == (BEST, [], 1, 4)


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


@pytest.fixture
def slow_batches(monkeypatch):
    """Each batch of qualifying takes 2,500 s, so two start in its usual 4,800 s, and a third in its grace."""
    batches, qualify, monotonic = [], qualifying.Qualifier.qualify, time.monotonic

    def slowly(qualifier, group, deadline):
        qualify(qualifier, group, deadline)
        batches.append(group)

    monkeypatch.setattr(qualifying.Qualifier, "qualify", slowly)
    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + 2500 * len(batches))
    monkeypatch.setattr(heats, "_LEAST_NEWCOMERS", 4)
    return batches


@pytest.mark.parametrize(("least", "second", "tried"), [(3, 1, 12), (2, 1, 8), (2, 0.9, 12)])
def test_qualifying_goes_on_while_it_has_tried_few_or_still_improves(
    tmp_path, monkeypatch, slow_batches, least, second, tried
):
    costs = {"untuned": 1.3}
    monkeypatch.setattr(heats, "_LEAST_BATCHES", least)
    result, *_ = search(tmp_path, lambda name, rows: costs.setdefault(name, second if slow_batches else 1))
    assert (result.tried, result.chosen in NAMES) == (tried, True)


@pytest.mark.parametrize(
    ("batch", "end"), [(4, "The search tried only 12 of 20 on op 512."), (10, "built-in choice, on 1 case.")]
)
def test_the_headline_speaks_only_for_what_was_tried(tmp_path, monkeypatch, slow_batches, batch, end):
    monkeypatch.setattr(heats, "_LEAST_NEWCOMERS", batch)
    result, *_ = search(tmp_path, lambda name, rows: 1 + (name != "untuned"))
    assert "".join(headline(SearchReport(make_run(kind="tune"), [result]))).endswith(end)
    assert bool(list(search_notes.of_untried([result]))) is ("only" in end)


def test_the_report_asks_for_no_run_that_has_only_barred_configurations_left(tmp_path):
    def cost(name, rows):
        return "WrongResultError: some" if name == BEST else 1 + (name != "untuned")

    result, *_ = search(tmp_path, cost, shapes=(512, 5000), reported=1)
    assert (result.chosen, result.configurations - result.tried) == ("untuned", 1)
    assert not list(search_notes.of_untried([result]))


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


def test_it_resumes_from_the_trials_of_the_same_version(tmp_path):
    worst = max(NAMES, key=lambda name: bowl(name, ROWS))

    def cost(name, rows):
        return 9 if name == worst else bowl(name, rows)

    assert worst in search(tmp_path, cost)[3].loaded
    result, _, _, source = search(tmp_path, cost, seed=2)
    assert result.chosen == BEST
    assert max(cost(name, ROWS) for name in set(source.loaded) - {"auto", "untuned"}) < 1.2
    assert worst in search(tmp_path, cost, version="2")[3].loaded


def test_the_files_own_configuration_defends_its_shape_in_the_final(tmp_path):
    result, *_ = search(tmp_path, bowl, rules=[earlier_rule(range(ROWS, ROWS + 1), NAMES[3])])
    assert (result.chosen, NAMES[3] in result.final) == (BEST, True)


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


def test_a_rules_configuration_plays_the_final_once_whatever_its_name(tmp_path):
    result, *_ = search(tmp_path, bowl, rules=[earlier_rule(range(ROWS, ROWS + 1), "tiled(a=9)")])
    assert set(result.final) <= {"untuned", *NAMES}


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
