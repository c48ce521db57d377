"""Stored histories in, events out."""

from datetime import datetime, timedelta

import numpy as np
import pytest

from calibration import detection
from calibration.histories import seeded
from kernelgate.reports.changes import EventReport
from kernelgate.store.facts import CaseFacts, ModelUse
from kernelgate.store.records import Described
from tests.support.commands import kernelgate, refusal
from tests.support.histories import changes_in, real_history, reported, store_nights, summary
from tests.support.results import CPU
from tests.support.sampling import sample


def quiet(series=30, nights=60, seed=1):
    """With 3% of shared noise, and outliers."""
    return seeded(seed, series, nights, most_steps=0).values


@pytest.fixture
def file(tmp_path):
    return tmp_path / "db"


@pytest.mark.sweep
def test_planted_steps_are_found_better_than_by_asv(tmp_path):
    scores = detection.on_seeded([1, 2], tmp_path)
    assert detection.GOAL <= scores["kernelgate"].f1 > scores["asv"].f1


def test_and_so_are_those_planted_in_a_real_history(tmp_path):
    scores = detection.on_real(real_history("openblas"), 1, tmp_path)
    assert all(ours.f1 > asvs.f1 for ours, asvs in zip(scores["kernelgate"], scores["asv"], strict=True))


def test_scoring_counts_each_step_once_and_minds_its_sign():
    found, planted = {"s": [(10, 1), (11, 1), (30, -1), (50, 1)]}, {"s": [(12, 1), (30, 1)]}
    assert detection.score(found, planted, {"s": [(49, 1)]}) == detection.Score(right=1, wrong=2, missed=1)


@pytest.mark.parametrize("series", [1, 4, 30])
def test_slow_nights_are_noise(file, series):
    values = quiet(series)
    values[:, [20, 40, 41, 59]] *= 1.3
    store_nights(file, values)
    assert summary(changes_in(file)) == []


@pytest.mark.parametrize("nights", [3, 12])
def test_a_slow_night_that_measured_many_commits_is_noise(file, nights):
    rng = np.random.default_rng(1)
    common = rng.normal(0, 0.03, nights) + 0.2 * (np.arange(nights) == nights // 2)
    values = np.exp(np.repeat(common, 8) + rng.normal(0, 0.005, (30, 8 * nights)))
    store_nights(file, values, lambda at: {"started_at": datetime(2026, 1, 1) + timedelta(at // 8, 60 * at)})
    assert summary(changes_in(file)) == []


@sample("hours_apart", [24, 0.1])
def test_a_lasting_step_of_the_whole_suite_is_one_event(file, hours_apart):
    values = quiet(200)
    values[:, 35:] *= 1.15
    store_nights(
        file, values, lambda at: {"started_at": datetime(2026, 1, 1) + timedelta(hours=hours_apart * at)}
    )
    assert summary(changes := changes_in(file)) == [("c035", "open", 200)]
    assert changes.events[0].ratio == pytest.approx(1.15, abs=0.02)


def test_a_slow_night_among_runs_round_the_clock_is_noise(file):
    values = np.exp(np.random.default_rng(1).normal(0, 0.005, (20, 120)))
    values[:, 60:65] *= 1.15
    store_nights(file, values, lambda at: {"started_at": datetime(2026, 1, 1) + timedelta(hours=2 * at)})
    assert summary(changes_in(file)) == []


@sample("series", [3, 20])
@pytest.mark.parametrize(("ratio", "is_event"), [(1.5, True), (0.3, True), (1.04, False), (0.8, False)])
def test_a_step_after_a_first_night_of_many_commits_must_be_more_than_its_noise(
    file, series, ratio, is_event
):
    rng = np.random.default_rng(1)
    values = np.exp(rng.normal(0, 0.005, (series, 80)))
    values[:, 40:] *= ratio * np.exp(rng.normal(0, 0.02, 40))
    store_nights(
        file, values, lambda at: {"started_at": datetime(2026, 1, 1) + timedelta(at * (at >= 40), at)}
    )
    assert [(name, cases) for name, _, cases in summary(changes_in(file))] == [("c040", series)] * is_event


def test_a_large_case_keeps_its_event_open_though_the_rest_recovered_or_were_acknowledged(file):
    values = quiet(nights=90)
    values[:12, 30:60] *= 1.15
    values[12, 30:] *= 3
    store_nights(file, values)
    assert summary(changes_in(file))[0] == ("c030", "open", 13)
    for cases, state in ((r"\((\d|1[01])\)", "open"), (r"\(12\)", "acknowledged")):
        kernelgate(
            "changes",
            "--db",
            file,
            "--bench",
            cases,
            "--acknowledge",
            "c030",
            "--note",
            "Meant",
            cwd=file.parent,
        )
        assert summary(changes_in(file))[0] == ("c030", state, 13)


@pytest.mark.parametrize(
    ("facts", "options", "ending"),
    [
        ({}, (), "$'"),
        ({"use": ModelUse("m", 1, "t", 1)}, (), "$' --cases FILE"),
        ({"use": ModelUse("m", 1, "t", 1)}, ("--cases", "a"), "$' --cases a"),
    ],
)
def test_bisecting_a_users_case_needs_their_file(file, facts, options, ending):
    values = quiet(4)
    values[0, 30:] *= 2
    store_nights(file, values, case=lambda row, night: {} if row else {"facts": CaseFacts(**facts)})
    changes = changes_in(file)
    assert EventReport(changes, changes.events, options).bisect_command(changes.events[0]).endswith(ending)


def test_a_mistyped_case_is_refused_and_a_quiet_one_is_not(file, tmp_path):
    store_nights(file, quiet(2, 12))
    assert "matches no stored case" in refusal("changes", "--db", file, "--bench", "time_ti", cwd=tmp_path)
    assert "0 events" in kernelgate("changes", "--db", file, "--bench", "time_it", cwd=tmp_path).stdout


def test_a_step_of_most_cases_does_not_make_the_rest_look_faster(file):
    values = quiet()
    values[:20, 30:] *= 1.15
    store_nights(file, values)
    assert summary(changes_in(file)) == [("c030", "open", 20)]


def test_steps_are_grouped_by_commit_and_recover(db):
    values = quiet()
    values[:5, 15:30] *= 1.2
    values[5:12, 16:] *= 1.1
    values[12, 45:] *= 1.2
    store_nights(db, values)
    changes = changes_in(db)
    assert summary(changes) == [
        ("c015", "recovered", 5),
        ("c016", "open", 7),
        ("c030", "improvement", 5),
        ("c045", "open", 1),
    ]
    assert changes.commits[changes.events[-1].recovered_at].hash == "c030"
    assert [event.ratio for event in changes.events] == pytest.approx([1.2, 1 / 1.2, 1.1, 1.2], abs=0.015)


def test_machines_that_measure_different_commits_share_an_event(file):
    values = quiet()
    values[0, 31:] *= 1.2
    store_nights(file, values)
    sparse = {"machine": Described("weekly")}
    store_nights(
        file,
        values[:, ::5],
        lambda at: {
            **sparse,
            "commit": f"c{5 * at:03}",
            "started_at": datetime(2026, 1, 1) + timedelta(5 * at),
        },
    )
    assert summary(changes_in(file)) == [("c031", "open", 2)]


@pytest.mark.parametrize(
    ("cause", "run", "detail"),
    [
        ("driver", {"device": Described(CPU.name, {**CPU.details, "driver": "4.0"})}, "driver 3.1 to 4.0"),
        ("machine", {"machine": Described("box", {"cores": 4})}, "cores 2 to 4"),
        ("environment", {"environment": Described("py3.11", {"numpy": "3"})}, "numpy 2 to 3"),
        ("benchmark", {}, "the benchmark was edited"),
    ],
)
def test_a_changed_detail_is_not_blamed_on_a_commit(file, cause, run, detail):
    values = quiet()
    values[:8, 20:] *= 1.2
    values[0, 40:] *= 1.2
    version = {"version": "2"} if cause == "benchmark" else {}
    store_nights(
        file, values, lambda at: run if at >= 20 else {}, lambda row, at: version if at >= 20 else {}
    )
    assert summary(changes := changes_in(file)) == [(f"c020-{cause}", "open", 8), ("c040", "open", 1)]
    assert changes.events[1].points[0].detail == detail


def test_runners_that_alternate_and_the_projects_own_version_excuse_no_commit(file):
    values = quiet()
    values[0, 30:] *= 1.2
    store_nights(
        file,
        values,
        lambda at: {
            "machine": Described("box", {"cpu": at % 3}),
            "environment": Described("py", {"kernelgate": at}),
        },
    )
    assert summary(changes_in(file)) == [("c030", "open", 1)]


def test_edited_trees_and_quick_runs_stay_out_of_a_series(file):
    values = quiet()
    values[0, 20:30] *= 2
    values[0, 40:] *= 2
    store_nights(file, values, lambda at: {"dirty": 20 <= at < 30, "tier": "quick" if at >= 40 else "full"})
    assert summary(changes_in(file)) == []


def test_the_command_with_tracked_metrics_and_acknowledgements(tmp_path, new_db):
    (here := tmp_path / "here").mkdir()
    values, db = np.ones((3, 20)), ("--db", new_db())
    values[0, 5:], values[1, 10:], values[2, :15] = 1.5, 0.5, 0
    names = ("s.time_it", "s.track_rate", "s.track_errors")
    store_nights(db[1], values, case=lambda row, at: {"benchmark": names[row]})
    (here / "pyproject.toml").write_text("[tool.kernelgate]\nhigher-is-better = 'rate'")

    def states(*options):
        return {each["id"]: each["state"] for each in reported("changes", *options, cwd=here)["events"]}

    report = reported("changes", *db, cwd=here)
    assert [
        (each["benchmark"], each["params"], each["commit"], each["ratio"]) for each in report["changes"]
    ] == [
        ("s.track_errors", {"n": 2}, "c015", pytest.approx(1000)),
        ("s.track_rate", {"n": 1}, "c010", pytest.approx(0.5)),
        ("s.time_it", {"n": 0}, "c005", pytest.approx(1.5)),
    ]
    assert states(*db) == {"c015": "changed", "c010": "open", "c005": "open"}
    note = "Meant: | `x` <b>@team</b>"
    acknowledged = reported("changes", "--acknowledge", "C005", "--note", note, *db, cwd=here)
    assert acknowledged["events"][0]["note"] == note
    assert f"`` {note} ``" in acknowledged["markdown"]
    assert states("--open", *db) == {"c010": "open"}
    assert states("--threshold", "60%", "--bench", "s.t[ir][ma].*(it|rate)", *db) == {"c010": "open"}
    kernelgate("import", db[1], cwd=here)
    assert states("c005") == {"c005": "acknowledged"}
    assert "no event 'c006'" in refusal("changes", "c006", cwd=here)
    for half in (
        ("--acknowledge", "c005"),
        ("c010", "--note", " "),
        ("--acknowledge", "c010", "--note", " "),
    ):
        assert "--note" in refusal("changes", *half, cwd=here)
    assert "it has runs on box" in refusal("changes", "--machine", "absent", cwd=here)


def test_a_change_of_protocol_starts_a_new_line_and_is_no_event(file):
    values = quiet()
    values[:, 30:] *= 1.5
    values[0, 45:] *= 1.2
    store_nights(file, values, lambda night: {"protocol": "median" if night < 30 else "mean"})
    assert summary(changes_in(file)) == [("c045", "open", 1)]
    assert "protocol" in refusal("compare", "c029", "c030", "--db", file, cwd=file.parent)
