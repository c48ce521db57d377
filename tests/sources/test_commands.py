import json
import re
import signal
import subprocess
import sys

import pytest

from kernelgate.harness.sources.command.numbers import printed_number
from kernelgate.harness.sources.processes.launcher import LaunchError
from tests.support.commands import COMMAND, exported, kernelgate, refusal
from tests.support.processes import eventually, is_running
from tests.support.projects import case_of, commit, gate, git, statuses, write

PATTERN = r"kernel: ([\d.]+)"
PRINTED = ("--command", "cat result", "--pattern", PATTERN)
SETTINGS = f"[tool.kernelgate]\ncommand = 'cat result'\npattern = '{PATTERN}'\n"
CASE = f"cat result ({PATTERN})"


def folders(folder, old, new):
    write(folder, {"old/result": old, "new/result": new})
    return folder


def test_a_process_has_its_own_wall_time_and_peak_memory(tmp_path):
    large = f"{sys.executable} -S -c 'b\"x\" * (100 << 20)'"
    kernelgate("run", "--command", "sleep 0.05", "--command", large, "--rounds", 3, cwd=tmp_path)
    rows = {(row["benchmark"], row["params"]["command"]): row["value"] for row in exported(cwd=tmp_path)}
    assert rows["wall time", "sleep 0.05"] >= 0.05
    assert rows["peak memory", "sleep 0.05"] < 4 << 20  # Less than any Python that could have launched it.
    assert 100 << 20 < rows["peak memory", large] < 120 << 20


@pytest.mark.parametrize(
    ("old", "new", "code", "ratio"),
    [("980 us", "1.47 ms", 1, 1.5), ("2 GB/s", "1000 MB/s", 1, 0.5), ("10 GFLOPS", "20 GFLOP/s", 0, 2)],
)
def test_a_printed_number_is_judged_in_its_unit(tmp_path, old, new, code, ratio):
    report = gate(folders(tmp_path, f"kernel: {old}", f"kernel: {new}"), *PRINTED, code=code)
    (case,) = report["cases"]
    assert case["head"]["value"] / case["base"]["value"] == pytest.approx(ratio)


@pytest.mark.parametrize(
    ("pattern", "output", "unit", "expected"),
    [
        (r"t=(\S+)", "t=1.5e3 ns/op\r\n", None, (1.5e-6, "seconds", 1)),
        (r"^([\d.]+)$", "x\r\n12\r\n", "ms", (0.012, "seconds", 1)),
        (r"(?P<unit>\w+): (\d+)", "us: 5", None, (5e-6, "seconds", 1)),
        (r"[\d.]+", "took 2 (ms)", "s", (0.002, "seconds", 1)),
        (r"(\d+)", "3 KiB/s", None, (3072, "B/s", -1)),
        (r"(\d+)", "3 tokens/s", None, (3, "tokens/s", -1)),
        (r"(\d+)", "200 MS/s", None, (200, "MS/s", -1)),
        (r"avg: (\S+)", "avg: 5.2 min: 4.9", "ms", (0.0052, "seconds", 1)),
        (r"([\d.]+)", "1.5 h", "s", (5400, "seconds", 1)),
        (r"avg: (\S+)", "avg: 5.2 (min 4.9)", "ms", (0.0052, "seconds", 1)),
        (r"(\d+) B/op", "12 ns/op 16 B/op", "B/op", (16, "bytes", 1)),
        (r"([\d.]+)", "1.8 Gbits/sec", None, (1.8e9, "bits/s", -1)),
        (r"([\d.]+)", "900 Mbps", "Gbps", (9e8, "bps", -1)),
        (r"\d+ (\d+) ms", "size 64 800 ms", None, (0.8, "seconds", 1)),
        (r"t=(\S+)", "t=1.2 ms 900 us", None, (1.2e-3, "seconds", 1)),
        (r"(\S+) ms$", "12 ms 11 ms", None, (0.011, "seconds", 1)),
        (r"t=([\d.]+)", "t=2.7 \N{PLUS-MINUS SIGN} 0.01 ms", "us", (2.7e-3, "seconds", 1)),
        (r"([\d.]+) \+", "(900 +/- 3) us", None, (9e-4, "seconds", 1)),
        (r"us\): (\d+)", "second run, s=128, setup 3 ms, time (us): 900", "us", (9e-4, "seconds", 1)),
        (r"avg (\d+)", "avg 900, total 3 s", "us", (9e-4, "seconds", 1)),
        (r"(\d+)", "3pts", "pts", (3, "pts", 0)),
        (r"(\d+)", "3 MiB", None, (3 << 20, "bytes", 1)),
        (r"(\d+)", "3 samples", "points", (3, "points", 0)),
    ],
)
def test_how_a_number_is_read(pattern, output, unit, expected):
    value, found, _ = printed_number(re.compile(pattern), output, unit)
    assert (value, found.name, found.direction) == (pytest.approx(expected[0]), *expected[1:])


@pytest.mark.parametrize(
    ("pattern", "output", "cause"),
    [
        (r"t=([\d.]+)", "t=1,234.5 ms", "takes only '1'"),
        (r"t=([\d.]+)", "t=1.5e-3 s", "takes only '1.5'"),
        (r"(\d+) ms", "12.5 ms", "takes only '5'"),
        (r"(\d+) ms", "t -5 ms", "takes only '5'"),
        (r"t=(\S+)", "t=1,5 ms", "no plain number"),
        (r"t=(\S+)", "t=nan ms", "no plain number"),
        (r"t=(\S+)", "t=0.00 ms", "a time of 0.00"),
        (r"t=(\d+)", "t=1m30s", "no known unit"),
        (r"t=(\d+)", "t=1 ms t=2 ms", "2 matches"),
        (r"t=(\d+)", "t=1 min 10 s", "several units"),
        (r"(\d+) s", "t=1 min 10 s", "several units"),
        (r"t=(\d+)", "t=1s 100ms", "several units"),
        (r"(\d+)ms", "1s 800ms", "several units"),
        (r"t=(\d+)", "t=1 minute 20 seconds", "several units"),
        (r"(\d+) ms", "t=1 800 ms", "takes only '800'"),
        (r"t=(\d+)", "t=1\N{NARROW NO-BREAK SPACE}800 ms", "takes only '1'"),
        (r"t=\d+", "t=1 ms", "put a group around"),
        (r"t=(\d+)", "done", "nothing that matches"),
    ],
)
def test_a_number_that_could_be_misread_is_refused(pattern, output, cause):
    with pytest.raises(LaunchError, match=cause):
        printed_number(re.compile(pattern), output, None)


@pytest.mark.parametrize(
    ("output", "unit"),
    [
        ("2m", "s"),
        ("2 m", "s"),
        ("2.0M ops/s", "ops/s"),
        ("900 k", "cycles"),
        ("2 million", "x"),
        ("2 days", "s"),
    ],
)
def test_a_given_unit_does_not_hide_a_scale_that_is_printed(output, unit):
    with pytest.raises(LaunchError, match="may scale it"):
        printed_number(re.compile(r"([\d.]+)"), output, unit)


@pytest.mark.parametrize(
    "output",
    ["time (ms): 2.7", "time [s] 2.7", "time_ms=2.7", "in seconds: 2.7", "1/2.7/3 ms", "2.7 [2, 3] ms"],
)
def test_a_given_unit_does_not_overrule_one_elsewhere_on_the_line(output):
    with pytest.raises(LaunchError, match="though --unit is us"):
        printed_number(re.compile(r"(2\.7)"), output, "us")


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo out of memory >&2; exit 7", "exited with code 7; its last output: out of memory"),
        ("kill -SEGV $$", "crashed (Segmentation fault)"),
        ("setsid sleep 1000 & echo $! > pid; wait", "timed out after 2 s"),
        ("exec cat /dev/zero", "printed more than 64 MiB"),
        ("[ ! -e ran ] && touch ran", "exited with code 1"),
    ],
)
def test_a_command_that_fails_hangs_or_floods_is_broken(tmp_path, script, cause):
    write(tmp_path, {"old/work.sh": "", "new/work.sh": script})
    report = gate(tmp_path, "--command", "sh work.sh", "--timeout", 2, code=3)
    assert statuses(report)["sh work.sh"] == "broken"
    assert cause in report["text"]
    assert not any(is_running(int(each.read_text())) for each in tmp_path.glob("new/pid"))


def test_what_a_command_leaves_running_is_killed_before_the_next(tmp_path):
    script = 'if [ -e pid ]; then ! kill -0 "$(cat pid)" || exit; fi; setsid sleep 1000 & echo $! > pid'
    kernelgate("run", "--command", script, "--rounds", 3, cwd=tmp_path)
    assert not is_running(int((tmp_path / "pid").read_text()))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_gate_leaves_no_process(tmp_path, number):
    options = "--command", "true", "--build", "sleep 1000 & echo $! > pid; wait"
    process = subprocess.Popen([*COMMAND, "gate", "old", "new", *options], cwd=folders(tmp_path, "", ""))
    pid = eventually(lambda: "".join(each.read_text() for each in tmp_path.glob("old/pid")))
    process.send_signal(number)
    assert process.wait() == (130 if number == signal.SIGTERM else -number)
    assert not is_running(int(pid))


def test_a_failed_build_names_its_error(tmp_path):
    commit(tmp_path, {"make.sh": "echo 'kernel: 1 ms' > result"})
    commit(tmp_path, {"make.sh": "echo 'a.c:3: error: no such type'; echo 'make: stopped'; exit 2"})
    options = *PRINTED, "--build", "sh make.sh"
    assert "a.c:3: error: no such type" in gate(tmp_path, *options, code=3, sides=["HEAD^"])["markdown"]
    cause = "sh make.sh exited with code 2: a.c:3: error: no such type"
    assert cause in kernelgate("gate", "HEAD", *options, cwd=tmp_path, code=2).stderr
    assert cause in refusal("run", *options, cwd=tmp_path)


@pytest.mark.parametrize(
    "change",
    [
        {"sub/pyproject.toml": SETTINGS.replace("cat result", "echo kernel: 1 ms")},
        {"sub/pyproject.toml": f"{SETTINGS}build = 'echo kernel: 1 ms > result'"},
        {"sub/pyproject.toml": ""},
        {"sub/pyproject.toml": "", "sub/asv.conf.json": '{"version": 1, "project": "other", "repo": ".."}'},
    ],
    ids=["command", "build", "removed", "asv"],
)
def test_the_command_comes_from_the_base(tmp_path, change):
    commit(tmp_path, {"sub/pyproject.toml": SETTINGS, "sub/result": "kernel: 1 ms"})
    write(tmp_path, {**change, "sub/result": "kernel: 2 ms"})
    report = gate(tmp_path / "sub", code=1, sides=["main"], narrows=True)
    assert case_of(report, CASE)["ratio"] == pytest.approx(2)
    assert "The base's settings were used" in report["text"]


def test_a_command_that_only_the_head_sets_is_not_run(tmp_path):
    commit(tmp_path, {"result": "kernel: 1 ms"})
    write(tmp_path, {"pyproject.toml": SETTINGS})
    assert "or add --command 'cat result' --pattern" in refusal("gate", "main", cwd=tmp_path)


def test_a_command_that_cannot_tell_the_sides_apart_is_pointed_out(tmp_path):
    commit(tmp_path, {"result": "kernel: 1 ms"})
    write(tmp_path, {"result": "kernel: 2 ms"})
    assert "every side would use" in refusal(
        "gate", "main", "--command", f"cat {tmp_path}/result", cwd=tmp_path
    )
    report = gate(tmp_path, "--command", "echo kernel: 1 ms", "--pattern", PATTERN, code=0, sides=["main"])
    assert "opens no file of its side's folder" in report["markdown"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--command", "a", "--pytest", "b"), "--pytest and --command choose different suites"),
        (("--command", "a", "--config", "b"), "--config and --command choose different suites"),
        (("--command", " "), "--command is blank"),
        (("--pytest", ".", "--pattern", "b"), "--pattern is for --command"),
        (("--command", "a", "--unit", "ms"), "add --pattern"),
        (("--build", "make"), "--build is for --pytest, --google-benchmark or --command"),
        (("--command", "no-such-program"), "no-such-program: not found"),
    ],
)
def test_a_wrong_call_is_refused(tmp_path, options, cause):
    assert cause in refusal("run", *options, cwd=tmp_path)


@pytest.mark.parametrize("sides", [["main"], ["../old", "./"]], ids=["revisions", "folders"])
def test_a_side_that_reaches_into_another_tree_is_refused(tmp_path, sides):
    files = {"work.sh": 'cat "$LIBRARIES/result"', "result": "kernel: 1 ms"}
    commit(tree := tmp_path / "tree", files)
    write(tmp_path / "old", files)
    write(tree, {"result": "kernel: 2 ms"})
    options = "--command", "sh work.sh", "--pattern", PATTERN
    done = kernelgate("gate", *sides, *options, cwd=tree, code=2, LIBRARIES=str(tree))
    assert f"the base would use {tree}/result, which is not its own version" in done.stderr


def test_data_that_only_the_working_tree_has_serves_both_sides(tmp_path):
    commit(tmp_path, {"work.sh": 'cat "$DATA/input" result', "result": "kernel: 1 ms", ".gitignore": "input"})
    write(tmp_path, {"result": "kernel: 2 ms", "input": "large"})
    gate(
        tmp_path, "--command", "sh work.sh", "--pattern", PATTERN, code=1, sides=["main"], DATA=str(tmp_path)
    )


def test_a_single_command_shows_its_value(tmp_path):
    assert (
        "1.50 ms"
        in kernelgate("run", *PRINTED, "--quick", cwd=write(tmp_path, {"result": "kernel: 1.5 ms"})).stdout
    )


def test_a_nightly_finds_the_step_and_bisect_its_commit(tmp_path):
    first = commit(tmp_path, {"pyproject.toml": SETTINGS, "result": "kernel: 1 ms", ".gitignore": "*.json"})
    kernelgate("nightly", cwd=tmp_path)
    hashes = [commit(tmp_path, {"result": f"kernel: {each} ms"}) for each in ("1.0", "2", "2.0")]
    kernelgate("nightly", "--json", "night.json", cwd=tmp_path)
    night = json.loads((tmp_path / "night.json").read_text())
    assert (night["pair"]["base"], night["pair"]["head"], night["worse"]) == (first, hashes[-1], True)
    kernelgate("bisect", first, "main", "--json", "found.json", cwd=tmp_path)
    assert json.loads((tmp_path / "found.json").read_text())["suspects"] == [hashes[1]]
    assert not git(tmp_path, "status", "--porcelain")


def test_a_build_that_is_turned_off_stays_off_in_the_reports_command(tmp_path):
    commit(tmp_path, {"kernelgate.toml": "build = 'false'", "result": "kernel: 1 ms"})
    write(tmp_path, {"result": "kernel: 2 ms"})
    assert "--build ''" in gate(tmp_path, *PRINTED, "--build", "", code=1, sides=["main"])["command"]


def test_a_conda_environment_in_the_tree_is_no_edit(tmp_path):
    commit(tmp_path, {"result": "kernel: 1 ms"})
    write(tmp_path, {"env/conda-meta/history": "", "env/bin/tool": ""})
    assert gate(tmp_path, *PRINTED, code=0, sides=["main"], narrows=True)["head"]["dirty"] is False


def test_folders_in_different_places_may_differ_in_what_lies_beside_them(tmp_path):
    write(tmp_path, {"old/app/README": "", "new/app/README": ""})
    options = "--command", "cat ../result", "--pattern", PATTERN
    folders(tmp_path, "kernel: 1 ms", "kernel: 3 ms")
    report = gate(tmp_path, *options, code=1, sides=["old/app", "new/app"], narrows=True)
    assert report["geomean"]["ratio"] == pytest.approx(3)


def test_a_word_that_changes_after_the_number_may_be_its_scale(tmp_path):
    report = gate(folders(tmp_path, "kernel: 900 mb", "kernel: 1.8 gb"), *PRINTED, "--unit", "MB", code=3)
    assert "with 'gb', and at first with 'mb'" in report["text"]


def test_bisect_keeps_the_direction_of_a_rate_that_is_named(tmp_path):
    hashes = [commit(tmp_path, {"result": f"kernel: {each} GB/s"}) for each in (10, 20, 5, 5.0)]
    kernelgate("bisect", hashes[0], "main", *PRINTED, "--bench", "cat", "--json", "found.json", cwd=tmp_path)
    assert json.loads((tmp_path / "found.json").read_text())["suspects"] == [hashes[2]]


def test_a_nightly_measures_a_commit_again_under_another_pattern(tmp_path):
    commit(tmp_path, {"result": "kernel: 1 ms, copy: 2 ms"})
    for pattern in (PATTERN, r"copy: (\d+)"):
        kernelgate("nightly", "--command", "cat result", "--pattern", pattern, cwd=tmp_path)
    assert {row["value"] for row in exported(cwd=tmp_path)} == {0.001, 0.002}


def test_the_bases_suite_does_not_claim_the_heads_scripts(tmp_path):
    report = gate(folders(tmp_path, "kernel: 1 ms", "kernel: 1.0 ms"), *PRINTED, "--suite", "base", code=0)
    assert "Each side ran its own scripts" in report["text"]
