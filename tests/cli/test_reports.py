"""The commands that only read and copy results."""

import dataclasses
import json
import shlex
import socket
import subprocess
import sys
from importlib.metadata import version

import pytest
import typer.main
from typer.testing import CliRunner

from kernelgate.analysis.rules import Rules
from kernelgate.analysis.targets import Limit
from kernelgate.cli.main import app
from kernelgate.cli.reports.delivery import ReportFiles
from kernelgate.cli.reports.summary import print_summary
from kernelgate.cli.table import GROUPS
from kernelgate.history.candidates import interleaved
from kernelgate.reports.peers import PeerReport, peer_blocks, peers_json
from kernelgate.reports.rankings.report import RankingReport
from kernelgate.store.selection import group_by_benchmark
from tests.support.commands import COMMAND, exported, kernelgate, planting, refusal
from tests.support.results import GPU, contest, make_run, measured, store


@pytest.fixture
def folder(tmp_path):
    results = contest(big={"slow": 8e-3, "a": 1e-3, "b": 2e-3}, small={"slow": 2e-6, "a": 1e-6, "b": 1e-6})
    work = {"bytes": 2_000_000, "flops": 1, "footprint": 2000, "beside": "suite.Op.time_call"}
    results.append(measured("big", "a", 1e-3, "suite.Op.track_device_time", **work))
    store(tmp_path / ".kernelgate" / "results.sqlite", results)
    return tmp_path


def words(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_variants_prints_winners_ties_and_regret(folder):
    lines = words(kernelgate("variants", cwd=folder).stdout)
    assert "big a 1.00 ms 8.00x [8.00, 8.00] 2.00x [2.00, 2.00] b 2.00 GB/s" in lines
    assert "small tie: a, b 1.00 us 2.00x [2.00, 2.00] 1.00x [1.00, 1.00] b -" in lines
    assert "b 2.83x [2.83, 2.83] 0 1 0 1 1.41x 2.00x big" in lines


def test_a_wide_tie_is_said_in_short_with_what_else_was_recorded(tmp_path):
    alike = dict.fromkeys(("slow", "a", "b", "c"), 1.0)
    results = contest(one=alike, two=alike) + contest("other.Op.time_call", three={**alike, "d": 2.0})
    for case, count in (("one", 3), ("two", 4)):
        counted = measured(case, "a", [count] * 6, "suite.Op.track_cache_reads", beside="suite.Op.time_call")
        results.append(dataclasses.replace(counted, unit="lookups"))
    store(tmp_path / ".kernelgate" / "results.sqlite", results)
    printed = " ".join(kernelgate("variants", cwd=tmp_path).stdout.split())
    assert "All 4 tie for fastest, within 5%, in geomean over 2 cases." in printed
    assert "lookups 3.50" in printed
    assert "one tie: all 1.00 s" in printed
    assert "three tie: all but d 1.00 s" in printed


def test_readings_are_averaged_for_each_variant(tmp_path):
    times = {"slow": 4.0, "a": 2.0, "b": 1.0}
    results = contest(one=times, two=times)
    for case, variant, idle in [
        ("one", "a", 0),
        ("two", "a", 25),
        ("one", "b", 50),
        ("two", "b", 70),
        ("one", "slow", 9),
    ]:
        share = measured(case, variant, [idle] * 6, "suite.Op.track_idle", beside="suite.Op.time_call")
        results.append(dataclasses.replace(share, unit="% idle"))
    store(tmp_path / ".kernelgate" / "results.sqlite", results)
    lines = words(kernelgate("variants", cwd=tmp_path).stdout)
    assert "reading b a" in lines
    assert "% idle 60.0 12.5" in lines


def report(folder, *arguments):
    kernelgate("variants", *arguments, "--json", "out.json", cwd=folder)
    (benchmark,) = json.loads((folder / "out.json").read_text())["benchmarks"]
    return {each["name"]: round(each["speedup"]["ratio"], 3) for each in benchmark["ranking"]}


def test_variants_takes_any_baseline_axis_and_subset(folder):
    assert report(folder, "--baseline", "a") == {"a": 1, "b": 0.707, "slow": 0.25}
    assert report(folder, "--bench", "small") == {"a": 2, "b": 2, "slow": 1}
    assert report(folder, "--variant", "b", "--variant", "slow") == {"b": 2.828, "slow": 1}
    assert report(folder, "--axis", "case", "--bench", "'a'") == {"big": 1, "small": 1000}
    assert report(folder, "--bench", "track_device_time") == {"a": 1}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["variants", "--axis", "dtype"], "use case, variant"),
        (["variants", "--baseline", "c"], "use one of slow, a, b"),
        (["variants", "--bench", "medium"], "no stored result"),
        (["variants", "--variant", "a", "--variant", "c"], "use slow, a, b"),
        (["variants", "--quick"], "there are full runs on Some CPU"),
        (["variants", "--json", ".kernelgate/results.sqlite"], "is a database"),
        (["export", "--project", "other"], "its projects are kernelgate"),
        (["export", "--format", "xml"], "--format"),
        (["export", "--db", "missing"], "there are no results at missing"),
        (["import", "missing"], "there is no missing"),
        (["import", "."], "holds no results of asv"),
        (["frobnicate"], "No such command"),
    ],
)
def test_wrong_calls_get_one_line(folder, arguments, expected):
    assert expected in refusal(*arguments, cwd=folder)


def test_names_stay_text_in_the_terminal(tmp_path):
    store(tmp_path / "db", contest(**{"[red]x[/b] :smile:": {"slow": 1, "\x1b[2Jy": "failed"}}))
    output = kernelgate("variants", "--db", "db", cwd=tmp_path, FORCE_COLOR="1").stdout
    assert "[red]x[/b] :smile:" in output
    assert "\x1b[2J" not in output


def test_a_gpu_machines_results_come_home(folder):
    store(folder / "gpu.sqlite", contest(big={"slow": 500, "a": 1}), device=GPU)
    before, at_home = (folder / "gpu.sqlite").read_bytes(), exported("--samples", cwd=folder)
    assert "Added 2 measurements" in kernelgate("import", "gpu.sqlite", cwd=folder).stdout
    assert "it already had 2 measurements of theirs." in kernelgate("import", "gpu.sqlite", cwd=folder).stdout
    assert exported("--samples", cwd=folder) == at_home + exported(
        "--samples", "--db", "gpu.sqlite", cwd=folder
    )
    assert (folder / "gpu.sqlite").read_bytes() == before
    assert [report(folder, "--device", kind)["a"] for kind in ("gpu", "cpu")] == [500, 4]


def test_reading_needs_neither_opencl_nor_streamlit(folder):
    blocked = planting(folder, "import sys; sys.modules.update(pyopencl=None, streamlit=None)")
    for arguments in (["variants"], ["export"], ["import", ".kernelgate/results.sqlite", "--db", "copy"]):
        assert kernelgate(*arguments, cwd=folder, **blocked).stdout
    assert "needs Streamlit" in refusal("dashboard", cwd=folder, **blocked)


def test_help_loads_nothing_heavy(tmp_path):
    done = kernelgate("--help", cwd=tmp_path, command=[sys.executable, "-X", "importtime", *COMMAND[1:]])
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "sqlalchemy", "pyopencl", "streamlit", "pandas"}


def test_export_into_a_closed_pipe_prints_no_traceback(tmp_path):
    store(tmp_path / "db", contest(**{f"case{index}": {"slow": 1} for index in range(2000)}))
    with subprocess.Popen(
        [*COMMAND, "export", "--db", "db"], cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert process.stdout.readline().startswith(b"project,commit")
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_taken_port_is_named(folder):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "choose another --port" in refusal("dashboard", "--port", taken.getsockname()[1], cwd=folder)


def test_a_narrower_rerun_points_to_the_fuller_run(tmp_path):
    fuller = store(tmp_path / "db", contest(big={"slow": 2, "a": 1}))
    store(tmp_path / "db", contest(big={"a": 1}))
    assert f"see --run {fuller.uid[:8]}" in kernelgate("variants", "--db", "db", cwd=tmp_path).stdout
    assert (
        "a is fastest" in kernelgate("variants", "--db", "db", "--run", fuller.uid[:8], cwd=tmp_path).stdout
    )


def test_a_narrow_terminal_splits_no_name_or_interval(tmp_path):
    case = "b128-512x1024x1024x512x256"
    store(tmp_path / "db", contest(**{case: {"slow": 800, "cascade_dynamic": 2, "tree": 1, "auto": 1}}))
    output = kernelgate("variants", "--db", "db", cwd=tmp_path, COLUMNS="80").stdout
    assert max(map(len, output.splitlines())) <= 80
    for whole in (case, "800x [800, 800]", "cascade_dynamic"):
        assert whole in output


def test_export_to_a_full_disk_says_so(folder):
    command = ["sh", "-c", '"$@" > /dev/full', "sh", *COMMAND]
    assert "No space left" in refusal("export", cwd=folder, command=command)


def report_peers(run, results, targets, limits, path):
    report = PeerReport.of(run, results, targets, limits)
    ReportFiles(path, None, None).publish(peers_json(report), list(peer_blocks(report)))


def test_peers_holds_readings_to_their_limits(tmp_path, capsys):
    time = "forest.Fit.time_call"

    def reading(name, variant, value, **facts):
        made = measured("big", variant, [value] * 6, f"forest.Fit.track_{name}", beside=time, **facts)
        return dataclasses.replace(made, unit=name)

    results = [
        measured("big", "auto", 1.0, time),
        measured("big", "sklearn", 9.0, time, peer=True),
        reading("accuracy", "auto", 0.8),
        reading("accuracy", "sklearn", 0.805, peer=True),
        reading("memory", "auto", 4.5),
    ]
    limits = [Limit("forest", "Fit.track_accuracy", 0.01, "sklearn"), Limit("forest", "Fit.track_memory", 4)]
    report_peers(make_run(kind="peers"), results, [], limits, tmp_path / "peers.json")
    assert [line for line in words(capsys.readouterr().out) if line.endswith(("met", "missed"))] == [
        "forest big accuracy 0.8 within 0.01 of sklearn's 0.805 met",
        "forest big memory 4.5 at most 4 missed",
    ]
    accuracy, memory = json.loads((tmp_path / "peers.json").read_text())["limits"]
    assert accuracy == {
        "suite": "forest",
        "reading": "Fit.track_accuracy",
        "variant": "auto",
        "case": "big",
        "most": 0.01,
        "peer": "sklearn",
        "value": pytest.approx(0.8),
        "peer_value": pytest.approx(0.805),
        "verdict": "met",
    }
    assert (memory["peer_value"], memory["verdict"]) == (None, "missed")


def test_peers_orders_the_cases_by_their_distance_from_the_best_peer(tmp_path, capsys):
    def row(case, suite, auto, **peers):
        name = f"{suite}.Op.time_call"
        return [
            measured(case, "auto", auto, name),
            *(measured(case, *each, name, peer=True) for each in peers.items()),
        ]

    results = [
        *row("ahead", "one", 1.0, numpy=8.0, torch=4.0, torch_graph=0.1),
        *row("behind", "one", 2.0, numpy=1.0, torch="skipped"),
        *row("far", "two", 16.0, numpy=1.0),
        *row("alone", "two", 1.0, numpy="skipped"),
    ]
    report_peers(make_run(kind="peers"), results, [], [], tmp_path / "peers.json")
    assert "all of them 3 0.500x [0.500, 0.500]" in words(capsys.readouterr().out)
    best = json.loads((tmp_path / "peers.json").read_text())["best_peers"]
    cases = [(each["case"], each["peer"], round(each["host"]["ratio"], 4)) for each in best["cases"]]
    assert cases == [("far", "numpy", 0.0625), ("behind", "numpy", 0.5), ("ahead", "torch", 4)]
    assert best["suites"]["one"]["ratio"] == pytest.approx(2**0.5)


def test_help_groups_the_commands_and_gives_each_an_example_that_parses(tmp_path):
    overview = CliRunner().invoke(app, ["-h"]).stdout
    parsed = typer.main.get_command(app).commands
    for title, commands in GROUPS.items():
        assert f"{title}:\n  {commands[0].name} " in overview
        for each in commands:
            text = CliRunner().invoke(app, [each.name, "-h"]).stdout
            assert f"Example: kernelgate {each.name} {each.example}" in text
            assert "<" not in text
            assert all(param.help for param in parsed[each.name].params)
            parsed[each.name].make_context(each.name, shlex.split(each.example.partition(">")[0]))
    assert kernelgate("--version", cwd=tmp_path).stdout == f"kernelgate {version('kernelgate')}\n"


def test_list_has_a_line_on_every_suite_variant_and_case(tmp_path):
    printed = words(kernelgate("list", "--json", "list.json", cwd=tmp_path).stdout)
    suites = {each["name"]: each for each in json.loads((tmp_path / "list.json").read_text())["suites"]}
    assert {"reduce", "gemm", "forest", "split"} <= suites.keys()
    for suite in suites.values():
        assert all(each["summary"] for each in (suite, *suite["variants"], *suite["cases"])), suite["name"]
        assert sum(each["baseline"] for each in suite["variants"]) == 1
    assert "loop (baseline) A launch for each matrix." in printed
    assert "use one of attention, axpy" in refusal("list", "gem", cwd=tmp_path)


def test_a_quick_summary_is_a_line_a_suite_within_its_width(capsys):
    noisy = {"slow": [9, 9, 9], "thread_local_vector": [1, 2, 1], "other": [2, 1, 2]}
    results = [
        *contest("one.Op.time_call", c={"slow": 11_000, "a": 1}),
        *contest("forest_split.Op.time_call", c=noisy),
        *contest("three.Op.time_call", c={"slow": 1, "a": 1, "b": "failed"}),
    ]
    reports = [
        RankingReport.of(interleaved(each, ("variant",), Rules()))
        for each in group_by_benchmark(make_run(), results)
    ]
    print_summary(reports, results, {("one", "slow"): "A loop. More.", ("three", "slow"): "long " * 50})
    printed = capsys.readouterr().out
    assert max(map(len, printed.splitlines())) <= 100
    one, two, three = words(printed)[3:6]
    assert one == "one a 11,000x [11,000, 11,000] slow: a loop"
    assert two.startswith("forest_split thread_local_vector (?) 6.75x [")
    assert three.startswith("three slow (tie) - slow: long")
    assert "failed: b on c: it failed" in printed
