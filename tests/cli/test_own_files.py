"""`--cases` and `--plugin`, end to end."""

import json
import tomllib

import pytest

from benchmarks.support.inputs import sampled_rows
from tests.support import pages, projects
from tests.support.commands import CHECKOUT, command_with, example, exported, kernelgate, refusal
from tests.support.sampling import sample

pytestmark = pytest.mark.short_pilots

CASES = """
[[model]]
name = "bert"
calls = 15
flops = 144420
covered_flops = 72210
left_out_flops.Conv = 72210
[[gemm]]
name = "a|b <i>"
shape = "2x40x9x11"
a_transposed = true
count = 3
[[gemm]]
name = "huge"
shape = "1000000x1000000x1000000"
model = "giant"
[[reduce]]
name = "rows"
shape = "5x33"
op = "prod"
axes = -1
count = 10
[[attention]]
name = "heads"
shape = "1x2x20x9x8"
mask = "full"
count = 2
"""
PLUGIN = f"""
import sys
from functools import partial
sys.path.append({str(CHECKOUT)!r})
from kernelgate.kernels import OPERATIONS
from tests.support import own_kernels as own

OPERATIONS["gemm"].variant(own.product, name="mine")
OPERATIONS["reduce"].variant(own.reduction, name="mine")
OPERATIONS["attention"].variant(own.attention, name="mine")
OPERATIONS["split_m"].variant(lambda rows, workers: (2, rows.m // 2), name="mine")
"""
WRONG = """
def add(operation, name, planner, body):
    OPERATIONS[operation].variant(partial(planner, body=body), name=name)

add("gemm", "one_row", own.product, own.PRODUCT.replace("column, sum", "column, sum + (row == UNSAMPLED)"))
add("gemm", "no_source", own.product, "\\nwhat?")
add("reduce", "idle", own.reduction, "")
add("reduce", "scribbles", own.reduction, own.REDUCTION + "*(global ELEMENT*)X_AT(get_group_id(0), 0) = 7;")
add("reduce", "from_zero", own.reduction, own.REDUCTION.replace("NEUTRAL", "0"))
add("reduce", "short", own.reduction, own.REDUCTION.replace("< TERMS", "< TERMS - 1"))
add("attention", "no_tail", own.attention, own.ATTENTION.replace("< KEYS", "< KEYS / 8 * 8"))
add("gemm", "overruns", own.product, own.PRODUCT + "STORE(MATRICES, 0, 0, sum);")
OPERATIONS["gemm"].variant(lambda product, device: (64, 32), name="no_plan")
add("attention", "crashes", own.attention, "*(volatile global float*)(get_global_id(0) + 8) = 1;")
OPERATIONS["split_m"].variant(lambda rows, workers: (2, 3), name="loses_rows")
"""
FEW = ("--cases", "bert.toml", "--plugin", "mine.py", "--rounds", "3", "--device", "cpu")


def chosen(*names):
    return [f"--variant={name}" for name in names]


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    projects.write(folder, {"bert.toml": CASES, "mine.py": PLUGIN})
    reports = ("--json", "run.json", "--markdown", "run.md")
    done = kernelgate(
        "run",
        "--quick",
        *FEW,
        *chosen("auto", "mine"),
        *reports,
        cwd=folder,
        command=command_with("short_pilots"),
    )
    return folder, done.stdout, json.loads((folder / "run.json").read_text())


def test_only_the_files_cases_are_measured_and_weighted(measured):
    _, output, report = measured
    cases = {
        (each["benchmark"].split(".")[0], case["case"]): {
            result["name"]: result for result in case["results"]
        }
        for each in report["benchmarks"]
        for case in each["cases"]
    }
    counts = {("gemm", "a|b <i>"): 3, ("reduce", "rows"): 10, ("attention", "heads"): 2}
    assert cases.keys() == {*counts, ("split", "heads"), ("gemm", "huge")}
    models = {each["model"]: each for each in report["models"]}
    total = sum(count * cases[key]["auto"]["value"] for key, count in counts.items())
    assert (models["bert"]["value"], models["giant"]["value"]) == (pytest.approx(total), None)
    assert [cases[suite]["mine"]["plugin"] for suite in (("gemm", "a|b <i>"), ("split", "heads"))] == [
        "mine.py"
    ] * 2
    assert "skipped: auto on huge: too large for the device" in output
    assert "for its 15 listed calls" in output
    assert "The timed calls hold 50% of the model's FLOPs" in output
    assert (models["bert"]["coverage"]["share"], models["giant"]["coverage"]) == (0.5, None)
    assert "From mine.py: mine." in output


def test_the_store_gives_the_same_reports(measured):
    folder, _, report = measured
    kernelgate("variants", "--json", "again.json", "--markdown", "again.md", cwd=folder)
    assert json.loads((folder / "again.json").read_text()) == report
    assert (folder / "again.md").read_text() == (folder / "run.md").read_text()
    assert r"| `a\|b <i>` |" in (folder / "run.md").read_text()


def test_the_dashboard_shows_them(measured):
    pages.start(measured[0] / ".kernelgate/results.sqlite")
    page = pages.Page("Variants", benchmark="split.Split.time_call")
    assert {(row["variant"], row["calls"]) for row in page.table("models")} == {("auto", "2"), ("mine", "2")}
    assert "bert takes" in page.text
    assert "hold 50% of the model's FLOPs" in page.text
    assert "From mine.py: mine." in page.text
    assert "Time weighted by count" in page.commands[-1]


@pytest.mark.sweep
def test_a_wrong_variant_is_reported_and_gets_no_time(tmp_path):
    unsampled = min(set(range(40)) - set(sampled_rows(40)))
    projects.write(
        tmp_path,
        {
            "bert.toml": CASES.replace("prod", "max").replace("full", "padding"),
            "mine.py": PLUGIN + WRONG.replace("UNSAMPLED", str(unsampled)),
        },
    )
    reasons = {
        "one_row": "18 of 720 checked outputs are wrong",
        "no_source": "its kernel does not compile: body:2:1: use of undeclared identifier 'what'",
        "from_zero": "5 of 5 checked outputs are wrong; the first is 0.0, not -1",
        "short": "5 of 5 checked outputs are wrong",
        "no_tail": "outputs are wrong",
        "overruns": "it writes past the end of an array",
        "no_plan": "gave (64, 32), which is no plan of gemm",
        "idle": "5 of 5 checked outputs are wrong; the first is nan",
        "scribbles": "it writes outside its result",
        "crashes": "crashed",
        "loses_rows": "gave 2 tasks of 3 rows for an m of 20",
    }
    done = kernelgate(
        "run",
        *FEW,
        "--bench",
        "<i>|rows'|heads",
        *chosen("auto", *reasons),
        "--markdown",
        "run.md",
        cwd=tmp_path,
        code=1,
    )
    for name, reason in reasons.items():
        (line,) = (line for line in done.stdout.splitlines() if line.startswith(f"failed: {name} "))
        assert reason in line
        assert reason in (tmp_path / "run.md").read_text()
    outcomes = {
        (row["params"]["variant"], row["status"], row["value"] is None)
        for row in exported(cwd=tmp_path)
        if row["benchmark"].endswith("time_call")
    }
    assert outcomes == {("auto", "ok", False), *((name, "failed", True) for name in reasons)}


@pytest.mark.variation
def test_an_update_in_place_may_not_run_past_both_vectors(tmp_path):
    overrun = """
body = own.UPDATE.replace("i < N", "i <= N")
OPERATIONS["axpy"].variant(partial(own.update, body=body), name="one_more")
masked = body.replace("X(vector, i)", "(i < N ? X(vector, i) : 0)")
OPERATIONS["axpy"].variant(partial(own.update, body=masked), name="adds_zero")
"""
    projects.write(
        tmp_path, {"bert.toml": '[[axpy]]\nname = "one"\nshape = "1x9"', "mine.py": PLUGIN + overrun}
    )
    done = kernelgate("run", *FEW, *chosen("auto", "one_more", "adds_zero"), cwd=tmp_path, code=1)
    for name in ("one_more", "adds_zero"):
        assert f"{name} on one: WrongResultError: it writes past the end of an array" in done.stdout


HEURISTIC = (
    "from kernelgate.planning import SPLIT_M\n@SPLIT_M.variant\ndef {}(rows, workers):\n    return None\n"
)


@sample(
    ("source", "message"),
    [
        (
            HEURISTIC.format("Final"),
            "mine.py does not load (line 2: ValueError: split_m already has a variant named 'final')",
        ),
        (PLUGIN.replace('"mine"', '"numpy"'), "mine.py: the name 'numpy' is taken by a peer"),
        ("def mine(:", "SyntaxError"),
        ("raise SystemExit(0)", "line 1: SystemExit"),
        ("def mine(rows, workers): ...", "mine.py adds no variant"),
    ],
    ids=range(5),
    kept=2,
)
def test_a_plugin_that_cannot_be_used(tmp_path, source, message):
    (tmp_path / "mine.py").write_text(source)
    assert message in refusal("run", "--plugin", "mine.py", cwd=tmp_path)
    assert not (tmp_path / ".kernelgate").exists()


@pytest.mark.parametrize("command", [("run",), ("gate", "main")])
def test_a_wrong_file_stops_a_command_at_once(tmp_path, command):
    (tmp_path / "bert.toml").write_text(CASES.replace("axes", "axis"))
    expected = "kernelgate: bert.toml, [[reduce]] number 1 ('rows'): unknown key 'axis': did you mean axes?"
    assert refusal(*command, "--cases", "bert.toml", cwd=tmp_path) == expected


@pytest.mark.sweep
def test_an_installed_package_beside_the_peers(tmp_path):
    ((group, points),) = tomllib.loads(example("docs/plugins.md", "toml"))["project"]["entry-points"].items()
    files = {
        "site/my_package/variants.py": PLUGIN,
        "site/my_package-1.2.dist-info/METADATA": "Metadata-Version: 2.1\nName: my-package\nVersion: 1.2\n",
        "site/my_package-1.2.dist-info/entry_points.txt": f"[{group}]\nmine = {points['mine']}\n",
    }
    projects.write(tmp_path, {"bert.toml": CASES, "mine.py": PLUGIN, **files})
    installed = {
        "cwd": tmp_path,
        "command": command_with("short_pilots"),
        "PYTHONPATH": str(tmp_path / "site"),
    }
    kernelgate("peers", "--quick", *FEW[:2], *FEW[4:], "--bench", "<i>", "--json", "peers.json", **installed)
    report = json.loads((tmp_path / "peers.json").read_text())
    assert [(each["variant"], each["peers"]["numpy"]["host"]["ratio"] > 0) for each in report["cases"]] == [
        ("auto", True),
        ("mine", True),
    ]
    assert (report["targets"], report["models"][0]["timed_calls"]) == ([], 3)
    assert "already has a variant named 'mine'" in refusal("run", *FEW, **installed)


@pytest.mark.sweep
def test_an_edited_case_or_variant_is_another_version(tmp_path):
    for cases, plugin in (
        (CASES, PLUGIN),
        (CASES, f"{PLUGIN}# Edited.\n"),
        (CASES.replace("x9x11", "x9x12"), PLUGIN),
    ):
        projects.write(tmp_path, {"bert.toml": cases, "mine.py": plugin})
        kernelgate("run", "--quick", *FEW, "--bench", "time_call.*<i>", *chosen("auto", "mine"), cwd=tmp_path)
    versions = {(row["params"]["variant"], row["version"]) for row in exported(cwd=tmp_path)}
    assert sorted(variant for variant, _ in versions) == ["auto"] * 2 + ["mine"] * 3


@pytest.mark.sweep
def test_the_gate_judges_the_files_cases(tmp_path):
    (tmp_path / "bert.toml").write_text(CASES)
    options = ("--config", CHECKOUT / "asv.conf.json", "--cases", "bert.toml", "--bench", "Reduce.time_call")
    options += ("--variant", "auto", "--measure-all")
    # No noise comes near this threshold, so the gate stops at its first look.
    kernelgate(
        "gate", CHECKOUT, CHECKOUT, *options, "--threshold", "1e300%", "--json", "gate.json", cwd=tmp_path
    )
    assert {(row["params"]["case"], row["status"]) for row in exported(cwd=tmp_path)} == {("rows", "ok")}
    assert "--cases bert.toml" in (tmp_path / "gate.json").read_text()


def test_another_projects_suite_reads_no_cases(tmp_path):
    projects.two_folders(tmp_path)
    (tmp_path / "bert.toml").write_text(CASES)
    assert "read no cases file: drop --cases" in refusal(
        "gate", "old", "new", "--cases", "bert.toml", cwd=tmp_path
    )
