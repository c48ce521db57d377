"""What holds for every command that has an option: `--bench`, `--variant`, `--cases` and the reports."""

import json
import shlex
import subprocess

import numpy as np
import pytest

from kernelgate.harness import provenance
from kernelgate.store.facts import CaseFacts, ModelUse
from tests.support.commands import COMMAND, kernelgate, planting, refusal
from tests.support.histories import reported, store_nights
from tests.support.projects import commit, gate, two_folders
from tests.support.results import contest, measured, store
from tests.support.sampling import sample

DB = ".kernelgate/results.sqlite"


def ranked_cases(folder, *options):
    kernelgate("variants", *options, "--json", "out.json", cwd=folder)
    (benchmark,) = json.loads((folder / "out.json").read_text())["benchmarks"]
    return {each["case"]: [result["name"] for result in each["results"]] for each in benchmark["cases"]}


def test_a_repeated_bench_adds_to_the_choice(tmp_path):
    store(tmp_path / DB, contest(one={"slow": 1}, two={"slow": 2}, three={"slow": 3}))
    assert list(ranked_cases(tmp_path, "--bench", "one", "--bench", "three")) == ["one", "three"]
    for command in ("run", "peers"):
        line = refusal(command, "--bench", "absent", "--bench", "gone", cwd=tmp_path)
        assert "--bench 'absent' or 'gone' matches nothing" in line


def test_a_variant_that_is_a_number_is_chosen_by_its_text(tmp_path):
    store(tmp_path / DB, contest(one={1: 1, 2: 2, 3: 3}))
    assert ranked_cases(tmp_path, "--variant", "1", "--variant", "3") == {"one": ["1", "3"]}


def test_a_failure_with_no_other_parameter_names_no_case(tmp_path):
    results = [measured("", "slow", 1), measured("", "fast", "failed")]
    for each in results:
        del each.params["case"]
    store(tmp_path / DB, results)
    assert "failed: fast: it failed" in kernelgate("variants", cwd=tmp_path).stdout.splitlines()


@sample("command", ["variants", "devices"])
def test_a_closed_terminal_loses_no_report(tmp_path, command):
    store(tmp_path / DB, contest(one={"slow": 2, "a": 1}))
    kernelgate(command, "--json", "whole.json", cwd=tmp_path)
    with subprocess.Popen(
        [*COMMAND, command, "--json", "cut.json"], cwd=tmp_path, stdout=subprocess.PIPE
    ) as running:
        running.stdout.close()
    assert (tmp_path / "cut.json").read_text() == (tmp_path / "whole.json").read_text()


@pytest.mark.parametrize("command", [("variants",), ("changes",), ("import", DB), ("gate", "a", "b")])
def test_no_report_replaces_the_databases_log(tmp_path, command):
    store(tmp_path / DB, contest(one={"slow": 1}))
    assert "is the database" in refusal(*command, "--json", f"{DB}-wal", cwd=tmp_path)


@pytest.mark.inline_workers
def test_the_gates_command_takes_a_threshold_past_100_percent(tmp_path):
    two_folders(tmp_path)
    command = gate(tmp_path, "--threshold", "150%", "--bench", "a1", code=0)["command"]
    assert command == "kernelgate gate old new --threshold 150% --measure-all --bench a1"


def test_a_wrong_cases_file_leaves_no_earlier_verdict(tmp_path):
    (tmp_path / "mine.toml").write_text("[[gem]]")
    (tmp_path / "gate.json").write_text('{"verdict": "pass"}')
    refusal("gate", "main", "--cases", "mine.toml", "--json", "gate.json", cwd=tmp_path)
    assert json.loads((tmp_path / "gate.json").read_text())["verdict"] == "error"


COUNTS_WORKERS = """
import sys
if any(each.endswith("worker_main.py") for each in sys.orig_argv):
    open({!r}, "a").write(".")
"""


@pytest.mark.variation
def test_run_lists_the_suites_once(tmp_path):
    (tmp_path / "mine.toml").write_text("[[reduce]]\nname = 'rows'\nshape = '5x33'\nop = 'sum'\naxes = -1")
    counting = planting(tmp_path, COUNTS_WORKERS.format(str(tmp_path / "workers")))
    line = refusal("run", "--cases", "mine.toml", "--bench", "absent", cwd=tmp_path, **counting)
    assert ("matches nothing" in line, (tmp_path / "workers").read_text()) == (True, ".")


def test_the_bisect_command_of_a_users_case_asks_for_its_file(tmp_path):
    values = np.ones((2, 30))
    values[0, 10:], values[1, 20:] = 1.5, 2
    facts = CaseFacts(use=ModelUse("bert", 1, "s", 1), edition="1a"), CaseFacts()
    (here := tmp_path / "here").mkdir()
    store_nights(here / DB, values, case=lambda row, at: {"params": {"case": row}, "facts": facts[row]})
    report = reported("changes", cwd=here)
    assert [shlex.split(each["bisect"])[2:] for each in report["events"]] == [
        ["c019", "c020", "--bench", r"^s.time_it\(1\)$"],
        ["c009", "c010", "--bench", r"^s.time_it\(0\)$", "--cases", "FILE"],
    ]
    assert report["events"][1]["bisect"] in report["text"]


def test_a_git_hooks_variables_do_not_change_the_stored_commit(tmp_path, monkeypatch):
    own, _ = (commit(tmp_path / name, {name: ""}) for name in ("library", "other"))
    monkeypatch.setattr(provenance, "_checkout", lambda: tmp_path / "library")
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "other/.git"))
    assert provenance.measured_commit() == (own, False)
