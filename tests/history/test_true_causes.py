"""Drift, seasons, signed values, and changes that the code did not make."""

import json

import numpy as np
import pytest

from calibration import detection, histories
from kernelgate.analysis.shapes import find_shape
from kernelgate.reports.changes import EventReport
from kernelgate.store.acknowledgements import save_acknowledgements
from tests.support.branches import Branch
from tests.support.commands import refusal
from tests.support.histories import changes_in, import_folder, reported, store_nights, summary
from tests.support.projects import commit, config, git, write
from tests.support.results import writable
from tests.support.sampling import sample


@pytest.fixture
def file(tmp_path):
    return tmp_path / "db"


def noisy(logs, series=1, noise=0.003, seed=0):
    return np.exp(logs + np.random.default_rng(seed).normal(0, noise, (series, len(logs))))


def ramp(first, last, ratio, nights=200):
    return np.interp(range(nights), (first, last), (0, np.log(ratio)))


def step(at, ratio, nights=200):
    return np.log(ratio) * (np.arange(nights) >= at)


@pytest.mark.parametrize("series", [1, 12])
@pytest.mark.parametrize(("first", "last", "ratio"), [(0, 199, 1.22), (60, 140, 1.08), (170, 199, 0.9)])
def test_steady_drift_is_one_event_with_its_range_and_size(file, series, first, last, ratio):
    store_nights(file, noisy(ramp(first, last, ratio), series))
    (event,) = (changes := changes_in(file)).events
    assert (event.cause, len(event.points), event.ratio) == ("drift", series, pytest.approx(ratio, abs=0.01))
    assert event.span == pytest.approx((first, last), abs=4)
    assert EventReport(changes, [event]).bisect_command(event) is None


def test_a_step_within_a_drift_is_the_commits_and_keeps_its_own_size(file):
    store_nights(file, noisy(ramp(0, 199, 1.3) + step(77, 1.05)))
    drift, jump = changes_in(file).events
    assert (drift.cause, drift.ratio) == ("drift", pytest.approx(1.3, abs=0.01))
    assert (jump.cause, jump.span, jump.ratio) == ("commit", (76, 77), pytest.approx(1.05, abs=0.005))


def test_a_drift_before_a_step_does_not_undo_it(file):
    store_nights(file, noisy(ramp(0, 199, 0.74) + step(185, 1.4)))
    assert [each.span.at for each in changes_in(file).open_events()] == [185]


@pytest.mark.parametrize("series", [1, 8])
@pytest.mark.parametrize(
    ("levels", "counts"),
    [
        ((1, 1.8, 3.6, 7), (6, 14, 2, 10)),
        ((1, 1.9, 3.7), (4, 1, 3)),
        ((1, 1.2, 1.4, 1.6, 2), (30, 1, 1, 1, 30)),
    ],
)
def test_large_steps_close_together_are_each_found(file, series, levels, counts):
    store_nights(file, noisy(np.log(np.repeat(levels, counts)), series, noise=0.002))
    events = changes_in(file).events[::-1]
    assert [each.span.at for each in events] == np.cumsum(counts)[:-1].tolist()
    assert [each.ratio for each in events] == pytest.approx(np.divide(levels[1:], levels[:-1]), rel=0.02)


@pytest.mark.parametrize("nights", [6, 7, 12])
def test_a_short_history_that_only_climbs_is_a_drift(file, nights):
    store_nights(file, noisy(np.log(np.linspace(1, 2, nights))))
    assert [(each.cause, each.ratio) for each in changes_in(file).events] == [
        ("drift", pytest.approx(2, rel=0.1))
    ]


def test_a_creep_that_is_reset_never_goes_further_than_it_did(file):
    store_nights(file, noisy(np.log(1.5) * (np.arange(120) % 30) / 29))
    changes = changes_in(file)
    assert [each.ratio for each in changes.events if each.worse] == pytest.approx([1.5] * 4, rel=0.03)
    assert [each.span.at for each in changes.open_events()] == [119]


def test_steps_under_a_projects_threshold_count_once_they_add_up(tmp_path):
    write(tmp_path, config(regressions_thresholds={".*": 0.1}))
    store_nights(tmp_path / "db", noisy(step(10, 1.08, 50) + step(25, 1.08, 50) - step(40, 1.05, 50)))
    assert [each["id"] for each in reported("changes", "--db", "db", cwd=tmp_path)["events"]] == [
        "c025",
        "c010",
    ]


def test_a_commit_can_undo_a_drift(file):
    store_nights(file, noisy(ramp(20, 120, 1.2) - step(150, 1.2)))
    assert [state for _, state, _ in summary(changes_in(file))] == ["recovered", "improvement"]


def test_an_acknowledged_drift_opens_again_once_it_has_gone_much_further(tmp_path):
    values = noisy(ramp(0, 199, 1.4))
    store_nights(tmp_path / "100", values[:, :100])
    early = changes_in(tmp_path / "100")
    for nights, state in ((120, "acknowledged"), (200, "open")):
        store_nights(file := tmp_path / str(nights), values[:, :nights])
        with writable(str(file)) as database:
            save_acknowledgements(database, early.project, early.acknowledging(early.events[0], note="Known"))
        changes = changes_in(file)
        assert [changes.state_of(each) for each in changes.matching(early.id_of(early.events[0]))] == [state]


def test_a_staircase_of_real_steps_is_no_drift():
    shape = find_shape(np.log(noisy(sum(step(at, 1.03) for at in range(20, 200, 12))))[0], 0.01)
    assert ([each.at for each in shape.steps], list(shape.drifts)) == (list(range(20, 200, 12)), [])


@pytest.mark.parametrize("season", [0.08 * (np.arange(200) % 7 < 2), 0.04 * np.sin(np.arange(200) / 5)])
def test_a_season_hides_no_step_and_makes_none(season):
    shape = find_shape(np.log(noisy(season + step(121, 1.03)))[0], 0.01)
    assert ([each.at for each in shape.steps], list(shape.drifts)) == ([121], [])


def test_a_random_walk_is_blamed_on_no_commit():
    walks = np.random.default_rng(0).normal(0, 0.01, (10, 200)).cumsum(axis=1)
    shapes = [find_shape(walk, 0.01) for walk in walks]
    assert not any(shape.steps for shape in shapes)
    assert [bool(shape.drifts) for shape in shapes] == [abs(walk[-1] - walk[0]) > 0.095 for walk in walks]


def test_a_noisy_stretch_makes_no_changes():
    values = np.random.default_rng(0).normal(0, np.repeat([0.002, 0.03, 0.002], [150, 60, 90]), (10, 300))
    shapes = [find_shape(each, 0.01).with_all_steps() for each in values]
    assert [[*each.steps, *each.drifts] for each in shapes] == [[]] * 10


@pytest.mark.sweep
@pytest.mark.parametrize("shape", histories.SHAPES)
def test_steps_amid_other_shapes_are_found_better_than_by_asv(tmp_path, shape):
    scores = detection.on_seeded([1], tmp_path, shape)
    assert scores["kernelgate"].f1 > scores["asv"].f1


@pytest.mark.parametrize(
    ("old", "new", "fold"), [(0, 4, False), (-2, 2, False), (5, -1, False), (0, 5, True)]
)
def test_a_series_around_zero_has_only_its_real_step(file, old, new, fold):
    values = np.random.default_rng(0).normal(np.repeat([old, new], 150), 1, (4, 300))
    store_nights(file, np.abs(values) if fold else values, case=lambda *_: {"metric": "tracked", "unit": "x"})
    points = [point for event in changes_in(file).events for point in event.points]
    assert [point.span.at for point in points] == pytest.approx([150] * 4, abs=2)
    assert [np.sign(point.size) for point in points] == [np.sign(new - old)] * 4


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ((0.001, 10), (0.004, 1), "benchmark"),
        ((0.004, 1), (0.001, 100), "benchmark"),
        ((0.001, 10), (0.004, 3), "commit"),  # asv's own choice, for samples of 10 ms.
        ((0.001, 10), (0.02, 1), "commit"),
        ((0.001, 10), (0.004, 10), "commit"),
    ],
)
def test_a_number_that_was_set_otherwise_is_the_benchmarks_step(tmp_path, file, old, new, cause):
    for night, wobble in enumerate(noisy(np.zeros(30))[0]):
        value, number = old if night < 15 else new
        row = [
            [value * wobble],
            [],
            "1",
            histories.FIRST_NIGHT_MS + night * histories.DAY_MS,
            *[None] * 5,
            [number],
        ]
        histories.write_result(tmp_path / "results", histories.result_file(night, {"b.time_it": row}))
    import_folder(tmp_path / "results", file)
    (event,) = (changes := changes_in(file)).events
    assert event.cause == cause
    said = "".join(EventReport(changes, ()).cause(event))
    assert (f"went from {old[1]} to {new[1]}" in said) == (cause == "benchmark")


@pytest.mark.parametrize(
    ("digests", "cause", "words"),
    [
        ("ab", "benchmark", "files were edited"),
        ("aa", "machine", "are the same"),
        ((None, "a"), "machine", "or the suite"),
    ],
)
def test_an_edit_to_the_suite_is_told_from_a_change_of_machine(file, digests, cause, words):
    Branch(str(file), *[{"it": 1}] * 12).pair(5, 6)
    branch = Branch(str(file), *[{"it": 1}] * 6, *[{"it": 2}] * 6)
    branch.measure(*range(6), suite_digest=digests[0]).measure(*range(6, 12), suite_digest=digests[1])
    (event,) = changes_in(file).events
    assert (event.cause, words in event.points[0].detail) == (cause, True)


def test_without_a_pair_an_edit_to_the_suite_is_named_beside_the_commit(file):
    store_nights(file, noisy(step(10, 2, 20)), lambda at: {"suite_digest": str(at >= 10)})
    (event,) = (changes := changes_in(file)).events
    assert "".join(EventReport(changes, ()).cause(event)).endswith("or an edit to the suite there")


@sample(
    ("settings", "reported_steps"),
    [
        (
            {"regressions_thresholds": {r"s\.time_it\(0": 0.05, ".*0": "0.1", "time_it": 9}},
            {(0, 30), (1, 10), (1, 30)},
        ),
        ({"regressions_thresholds": {".*@main": 0.001}}, {(n, at) for n in (0, 1) for at in (10, 20, 30)}),
        ({"regressions_first_commits": {r".*\(1\)": None}}, {(0, 10), (0, 30)}),
        ({"regressions_first_commits": {".*": "ninth"}}, {(n, at) for n in (0, 1) for at in (10, 30)}),
        ({"regressions_first_commits": {".*": "ninth", ".*1": "tenth"}}, {(0, 10), (0, 30), (1, 30)}),
    ],
)
def test_asvs_regression_settings_are_honoured(tmp_path, settings, reported_steps):
    repo = tmp_path / "repo"
    commit(repo, config(**settings, branches=["main"]))
    for _ in range(39):
        git(repo, "commit", "--allow-empty", "-m", "Next")
    hashes = git(repo, "rev-list", "--reverse", "HEAD").split()
    git(repo, "tag", "ninth", hashes[9])
    git(repo, "tag", "tenth", hashes[10])
    values = noisy(step(10, 1.07, 40) + step(20, 1.005, 40) + step(30, 1.5, 40), 2, noise=0.0002)
    store_nights(repo / "db", values, lambda at: {"commit": hashes[at]})
    report = reported("changes", "--db", "db", cwd=repo)
    assert {
        (each["params"]["n"], hashes.index(each["commit"])) for each in report["changes"]
    } == reported_steps
    assert ("leave out" in report["text"]) == (len(reported_steps) < 4)


@sample(
    "settings",
    [
        {"regressions_thresholds": {"(": 0.1}},
        {"regressions_thresholds": {"a": "5%"}},
        {"regressions_first_commits": ["a"]},
    ],
)
def test_a_malformed_regression_setting_is_named(tmp_path, file, settings):
    store_nights(file, noisy(np.zeros(3)))
    write(tmp_path, {"asv.conf.json": json.dumps({"version": 1, "repo": ".", **settings})})
    assert f"{next(iter(settings))} cannot" in refusal("changes", "--db", file, cwd=tmp_path)


@pytest.mark.parametrize(
    ("levels", "open_at"),
    [
        ([1, 8, 1.9], [20]),
        ([1, 3, 1.4], [20]),
        ([1, 3, 1.05], []),
        ([1, 2, 1.07, 2.14, 1.07**2], [60]),
        ([1, 2, 1.07, 2, 1, 2, 1.07], []),
    ],
)
def test_a_partial_fix_is_a_recovery_only_while_little_is_left(file, levels, open_at):
    store_nights(file, noisy(np.log(levels).repeat(20)))
    assert [each.span.at for each in changes_in(file).open_events()] == open_at


@pytest.mark.parametrize(("factor", "noise"), [(1.1, 0.01), (1.2, 0.03), (1.5, 0.01)])
def test_a_climb_over_the_last_three_runs_is_reported_once(file, factor, noise):
    store_nights(file, noisy(np.log(factor) * np.maximum(np.arange(60) - 56, 0), noise=noise, seed=1))
    changes = changes_in(file)
    ratios = [event.ratio for event in changes.open_events()] + [each.ratio.ratio for each in changes.doubts]
    assert factor < np.prod(ratios) < 1.1 * factor**3


def test_noise_alone_seldom_looks_like_a_climb(file):
    store_nights(file, noisy(np.zeros(40), series=300, noise=0.1))
    assert changes_in(file).doubts == []


def test_a_first_commit_within_a_drift_shortens_its_range_with_its_size(tmp_path, file):
    store_nights(file, noisy(ramp(0, 59, 1.8, 60)), lambda at: {"commit": f"{at:02}" * 20})
    write(
        tmp_path,
        {
            "asv.conf.json": json.dumps(
                {"version": 1, "repo": ".", "regressions_first_commits": {".*": "49" * 20}}
            )
        },
    )
    report = reported("changes", "--db", file, cwd=tmp_path)
    assert report["events"][0]["ratio"] == pytest.approx(1.8 ** (10 / 59), abs=0.01)
    assert "drift over 10 measured commits" in report["text"]
