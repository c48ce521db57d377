"""A user's operation in `run`, `peers`, `tune`, `gate` and `nightly`, on real kernels."""

import json
import re
import signal
import subprocess

import pytest

from kernelgate.planning.tuning import read_tuning
from kernelgate.runtime.devices import choose_device
from kernelgate.runtime.traits import tuning_name
from tests.support.commands import command_with, example, exported, kernelgate, refusal
from tests.support.processes import eventually, workers_of
from tests.support.sampling import sample

pytestmark = pytest.mark.short_pilots

SOURCE = """
kernel void twice(global const float* x, global float* y) {
    const long i = get_global_id(0);
    y[i + (FAULT == 1)] = 2 * x[i] + (FAULT == 2 && i == 70);
#if FAULT == 1
    y[i] = 2 * x[i];
#elif FAULT == 3
    what?
#elif FAULT == 4
    *(volatile global float*)(i + 8) = 1;
#elif FAULT == 5
    while (*(volatile global const float*)x == x[0]);
#elif FAULT == 6
    ((global float*)x)[i] = 0;
#endif
}
"""
PLUGIN = """import numpy as np
from kernelgate.kernels import own_operation, tunable

@own_operation("(n)->(n)", cases=[128], flops=lambda p: p.n)
def twice(x):
    return 2 * x

@twice.variant
def plain(problem, device, fault=0):
    return twice.launch("twice", groups=problem.n, defines={"FAULT": fault})
"""
FAULTY = """
@twice.variant
@tunable(fault=range(7))
def faulty(problem, device, fault):
    return plain(problem, device, fault)
"""
RUN = ("--plugin", "twice.py", "--device", "cpu", "--json", "report.json")


def write(folder, more=""):
    (folder / "twice.cl").write_text(SOURCE)
    (folder / "twice.py").write_text(PLUGIN + more)


def results(folder, *options, code=0, command="run"):
    kernelgate(command, "--quick", "--rounds", 3, *RUN, *options, cwd=folder, code=code)
    report = json.loads((folder / "report.json").read_text())
    return (
        report
        if command != "run"
        else {each["name"]: each for each in report["benchmarks"][0]["cases"][0]["results"]}
    )


def test_variants_are_checked_and_those_with_one_plan_are_timed_once(tmp_path):
    write(
        tmp_path,
        """
twice.variant(lambda p, d: plain(p, d, 0), name="again")
twice.variant(lambda p, d: plain(p, d, 2), name="one_wrong")
twice.variant(lambda p, d: plain(p, d, 6), name="scribbles")
twice.variant(lambda x: x + x, name="sum", arrays="numpy")
twice.variant(lambda x: np.empty_like(x), name="idle", arrays="numpy")
twice.variant(lambda x: np.multiply(x, 2, out=x), name="in_place", arrays="numpy")
twice.variant(lambda p, d: twice.launch("twice", groups=p.rows), name="typo")
twice.variant(lambda p, d: twice.launch("twice", group=1), name="keyword")
calls = iter(range(1 << 60))
twice.variant(lambda x: x + x if next(calls) < 12 else x, name="tires", arrays="numpy")
""",
    )
    found = results(tmp_path, "--markdown", "report.md", code=1)
    assert {name: each["same_as"] for name, each in found.items() if each["status"] == "ok"} == {
        "plain": None,
        "again": "plain",
        "sum": None,
        "auto": "plain",
    }
    assert found["plain"]["value"] == found["auto"]["value"] != found["sum"]["value"]
    assert found["plain"]["device_value"] > 0
    assert "timed once: `again` as `plain`; `auto` as `plain`." in (tmp_path / "report.md").read_text()
    reasons = {
        "one_wrong": "1 of 128 checked outputs are wrong",
        "scribbles": "it writes to its input x",
        "in_place": "it writes to its input x",
        "tires": "it was right at first, but after its timed calls 128 of 128",
        "idle": "outputs are wrong",
        "typo": "twice.py, line 18: AttributeError: 'Problem' object has no attribute 'rows'; ",
        "keyword": "line 19: TypeError: OwnOperation.launch() got an unexpected keyword argument 'group'",
    }
    assert [name for name, text in reasons.items() if text not in found[name]["reason"]] == []
    assert found["typo"]["reason"].endswith("the valid names are dtype, n")
    assert "the valid names are kernel, groups, group_size" in found["keyword"]["reason"]
    # A neighbour's failure must not leave the others with asv's few calls.
    rows = exported("--samples", cwd=tmp_path)
    assert (
        min(len(row["samples"][0]) for row in rows if row["samples"] and "time_call" in row["benchmark"]) > 1
    )


def test_each_configuration_of_a_function_is_checked_and_ranked(tmp_path):
    write(
        tmp_path,
        """
@twice.variant(arrays="numpy")
@tunable(
    factor=(1, 2, 3),
    block=(8, 48),
    where=[lambda factor: factor > 1, lambda problem, block: problem.n % block == 0],
)
def scaled(x, factor=2, block=8):
    return factor * x

@tunable(way=("add", "subtract"))
@twice.variant(arrays="numpy")
def outside(x, way):
    return getattr(np, way)(x, x)
""",
    )
    found = results(tmp_path, "--markdown", "report.md", code=1)
    assert found["scaled(factor=2, block=8)"]["same_as"] == "scaled"
    assert (tmp_path / "report.md").read_text().count("its constraints rule out") == 1
    assert {name: each["status"] for name, each in found.items()} == {
        "plain": "ok",
        "auto": "ok",
        "scaled": "ok",
        "outside": "ok",
        "scaled(factor=2, block=8)": "ok",
        "scaled(factor=2, block=48)": "skipped",
        "scaled(factor=3, block=8)": "failed",
        "scaled(factor=3, block=48)": "skipped",
        "outside(way=add)": "ok",
        "outside(way=subtract)": "failed",
    }


@sample(
    ("when", "failures"),
    [
        ("next(calls) % 200 == 40", {"spoils": "it writes to its input x"}),
        ("next(calls) % 200 == 40 and not open(NOTE, 'a').tell() and open(NOTE, 'a').write('.')", None),
    ],
)
def test_no_variant_is_called_wrong_for_anothers_write_to_an_input(tmp_path, when, failures):
    (tmp_path / "twice.py").write_text(f"""import itertools
from kernelgate.kernels import own_operation
@own_operation("(n)->(n)", cases=[50])
def twice(x): return 2 * x
calls, NOTE = itertools.count(), {str(tmp_path / "note")!r}
for number in range(4):
    twice.variant(lambda x: x + x, name=f"sound{{number}}", arrays="numpy")
@twice.variant(arrays="numpy")
def spoils(x):
    result = 2 * x
    if {when}: x[3] += 1
    return result
""")
    reasons = {name: each["reason"] for name, each in results(tmp_path, code=1).items() if each["reason"]}
    if failures:
        assert reasons == {name: f"WrongResultError: {text}" for name, text in failures.items()}
    else:
        (reason,) = reasons.values()
        assert re.match("SharedInputError: one of .*spoils.* wrote to the input x", reason)


@pytest.mark.variation
def test_a_view_is_no_result_and_the_timed_inputs_must_stay_too(tmp_path):
    (tmp_path / "twice.py").write_text("""import numpy as np
from kernelgate.kernels import own_operation
@own_operation("(n,n)->(n,n)", cases=[6], inputs=lambda p, rng: (x := rng.random((6, 6), "f")) + x.T)
def same(x): return x
TIMED = (lambda x: x + x.T)(np.random.default_rng(1).random((6, 6), "f"))
def spoils(x):
    result = x.copy()
    if x[0, 0] == TIMED[0, 0]: x[0, 0] = np.nextafter(x[0, 0], np.float32(9))
    return result
same.variant(spoils, arrays="numpy")
same.variant(lambda x: x.copy(), name="copy", arrays="numpy")
same.variant(lambda x: x.copy("F"), name="columns", arrays="numpy")
for kind in ("numpy", "opencl"):
    same.variant(lambda x: x.T, name=f"{kind}_transposed", arrays=kind)
    same.variant(lambda x: x[:], name=f"{kind}_view", arrays=kind)
same.variant(lambda x: np.broadcast_to(x, x.shape), name="read_only", arrays="numpy")
same.variant(lambda x: x.setflags(write=False) or x, name="freezes", arrays="numpy")
same.peer(lambda x: x, name="peer")
""")
    reasons = {name: each["reason"] for name, each in results(tmp_path, code=1).items() if each["reason"]}
    order = "WrongResultError: its result is not dense and in C order: make it contiguous"
    shares = "WrongResultError: its result shares memory with its input x: return a copy"
    assert reasons == {
        "spoils": "WrongResultError: it writes to its input x",
        **dict.fromkeys(("columns", "numpy_transposed", "opencl_transposed"), order),
        **dict.fromkeys(("numpy_view", "opencl_view", "read_only", "freezes"), shares),
    }
    results(tmp_path, "--variant", "copy", code=1, command="peers")
    assert {row["reason"] for row in exported(cwd=tmp_path) if row["params"]["variant"] == "peer"} == {shares}


@pytest.mark.variation
def test_the_gate_sees_a_slower_default_of_a_tunable_function(tmp_path):
    for side, default in (("old", 1), ("new", 30)):
        (tmp_path / side).mkdir()
        (tmp_path / side / "twice.py").write_text(f"""from kernelgate.kernels import own_operation, tunable
@own_operation("(n)->(n)", cases=[50])
def twice(x): return 2 * x
@twice.variant(arrays="numpy")
@tunable(times=(1, 30))
def repeated(x, times={default}): return [x + x for _ in range(times)][0]
""")
    done = kernelgate("gate", "old", "new", "--plugin", "twice.py", "--device", "cpu", cwd=tmp_path, code=1)
    assert "regression" in done.stdout


@sample(
    ("more", "message"),
    [
        (
            "from kernelgate.kernels import own_op",
            "line 11: ImportError: .* the valid names are OPERATIONS, Mlp",
        ),
        (
            "from kernelgate.kernels import OPERATIONS as O; O['gemn']",
            "line 11: .*no operation 'gemn': use reduce",
        ),
        ("own_operation('(n)->(n)', case=[1])", "line 11: .*'case'.* the valid names are signature, cases"),
        (
            "@own_operation('(n)->(n)')\ndef gemm(x): ...",
            "a lower-case name that no built-in suite has, not 'gemm'",
        ),
        ("@own_operation('(n)->(n)', cases=[1])\ndef bare(x): ...", "bare has no variant"),
        ("@own_operation('(n)->(n)')\ndef twice(x): ...", "line 4 and .*line 11 both declare twice"),
        ("twice.measuring = twice.measuring._replace(flops=lambda p: p.m)", "line 11: .*names are dtype, n"),
        (
            "twice.variant(tunable(a=range(300))(lambda x, a: x), name='f', arrays='numpy')",
            "line 11: f has over 256 configurations",
        ),
        (
            "twice.variant(tunable(a=[1], where=lambda a: a > 1)(lambda x, a: x), name='f', arrays='numpy')",
            "line 11: f has no configuration",
        ),
        ("def f(:", "line 11: SyntaxError"),
    ],
)
def test_a_mistake_has_its_line_and_the_valid_names(tmp_path, more, message):
    write(tmp_path, more)
    assert re.search(message, refusal("run", *RUN, cwd=tmp_path))


@pytest.mark.variation
def test_the_manuals_operation_on_its_own_cases_and_on_a_cases_file(tmp_path):
    declaration, launching = (example("docs/operations.md", "python", start) for start in ("import", "from"))
    (tmp_path / "twice.py").write_text(declaration + launching)
    (tmp_path / "twice.cl").write_text(example("docs/operations.md", "c"))
    (tmp_path / "cases.toml").write_text(example("docs/operations.md", "toml"))
    assert (
        results(tmp_path)["take"]["status"]
        == results(tmp_path, "--cases", "cases.toml")["gathered"]["status"]
        == "ok"
    )
    assert {row["params"]["case"] for row in exported(cwd=tmp_path)} == {
        "embedding",
        *(shape + dtype for shape in ("1000x64x200", "50x7x3") for dtype in ("", "-float16")),
    }


@pytest.mark.variation
def test_each_operation_stands_beside_its_peers_and_the_ceilings(tmp_path):
    second = (
        PLUGIN.replace("def twice", "def other")
        .replace("twice.", "other.")
        .replace("128]", "64], source='twice.cl'")
    )
    write(
        tmp_path,
        f"twice.peer(lambda x: 2 * x, name='numpy')\n{second}other.peer(lambda x: x * 2, name='numpy')",
    )
    cases = [each for each in results(tmp_path, command="peers")["cases"] if each["variant"] == "auto"]
    assert [(each["suite"], list(each["peers"])) for each in cases] == [
        ("twice", ["numpy"]),
        ("other", ["numpy"]),
    ]
    assert all(each["share_of_ceiling"] > 0 for each in cases)


@pytest.mark.sweep
def test_a_search_records_each_kind_of_fault_and_goes_on(tmp_path):
    write(tmp_path, FAULTY)
    kernelgate("tune", *RUN, "--output", "tuning.txt", "--timeout", 8, "--budget", 600, cwd=tmp_path)
    (case,) = json.loads((tmp_path / "report.json").read_text())["cases"]
    faults = [case["faults"][f"faulty(fault={number})"]["fault"] for number in range(1, 7)]
    assert faults == ["wrong", "wrong", "does not build", "crashes", "hangs", "wrong"]
    assert [str(each.configuration) for each in read_tuning(tmp_path / "tuning.txt").rules] == ["untuned"]
    assert eventually(lambda: not workers_of(tmp_path / "twice.py"), 5)


@pytest.mark.sweep
def test_ctrl_c_keeps_the_trials_and_the_next_search_goes_on(tmp_path):
    write(tmp_path, FAULTY.replace("range(7)", "[0, 2, *range(10, 22)]"))
    options = ("tune", *RUN, "--output", "tuning.txt", "--budget", "600")
    process = subprocess.Popen(
        [*command_with("short_pilots"), *options],
        cwd=tmp_path,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )

    def stored():
        done = subprocess.run(
            [*command_with("short_pilots"), "export"], cwd=tmp_path, capture_output=True, text=True
        )
        return "fault=2)" in done.stdout

    assert eventually(lambda: stored() and workers_of(tmp_path / "twice.py"), 200)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    assert eventually(lambda: not workers_of(tmp_path / "twice.py"), 5)
    kernelgate(*options, cwd=tmp_path)
    (case,) = json.loads((tmp_path / "report.json").read_text())["cases"]
    assert (case["tried"], list(case["faults"])) == (13, ["faulty(fault=2)"])
    assert [row["params"]["configuration"] for row in exported(cwd=tmp_path)].count("faulty(fault=2)") == 1


def tuning_file(folder, rule, device=None):

    head = f"kernelgate tuning 1\ndevice: {device or tuning_name(choose_device('cpu'))}\noperations: twice\n"
    (folder / "tuning.txt").write_text(f"{head}twice dtype=float32 n=100..200 -> {rule}\nend\n")


@pytest.mark.variation
def test_a_run_follows_the_file_and_stores_which_it_was(tmp_path):
    write(tmp_path, FAULTY.replace("range(7)", "[7]"))
    tuning_file(tmp_path, "faulty")
    found = results(tmp_path, "--tuning", "tuning.txt")
    assert (found["auto"]["same_as"], found["untuned"]["same_as"]) == ("faulty", "plain")
    assert (
        f"tuned by {read_tuning(tmp_path / 'tuning.txt').label}"
        in kernelgate("variants", cwd=tmp_path).stdout
    )
    assert {row["tuning"] for row in exported(cwd=tmp_path)} == {read_tuning(tmp_path / "tuning.txt").label}
    tuning_file(tmp_path, "faulty", "Other GPU")
    done = kernelgate(
        "run", "--quick", *RUN, "--markdown", "a.md", cwd=tmp_path, KERNELGATE_TUNING="tuning.txt"
    )
    for text in (done.stderr, (tmp_path / "a.md").read_text()):
        assert "tuning.txt is not applied: it was tuned on Other GPU" in text
    (report,) = json.loads((tmp_path / "report.json").read_text())["benchmarks"]
    assert (report["run"]["tuning"], len(report["ranking"])) == (None, 3)


def test_a_damaged_file_stops_a_run_and_no_search_writes_over_it(tmp_path):
    write(tmp_path)
    tuning_file(tmp_path, "plain(rows=3)")
    assert "tuning.txt, line 4: plain has no parameter 'rows'" in refusal(
        "run", *RUN, "--tuning", "tuning.txt", cwd=tmp_path
    )
    assert "tuning.txt, line 4: plain has no" in refusal("tune", *RUN, "--output", "tuning.txt", cwd=tmp_path)
    assert "twice.py, line 1: a tuning file has" in refusal(
        "tune", *RUN, "--output", "twice.py", cwd=tmp_path
    )
    tuning_file(tmp_path, "plain", "Other GPU")
    assert "was tuned on Other GPU" in refusal("tune", *RUN, "--output", "tuning.txt", cwd=tmp_path)
    assert (tmp_path / "twice.py").read_text() == PLUGIN


def commit(folder):
    for words in (
        ["init", "-qb", "main"],
        ["add", "--all"],
        ["commit", "-qm", "Edit"],
    ):
        subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@b", *words], cwd=folder, check=True)


@pytest.mark.sweep
def test_each_revision_runs_its_own_kernel_and_its_own_tuning(tmp_path, monkeypatch):
    (folder := tmp_path / "project").mkdir()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    write(folder, FAULTY.replace("range(7)", "[0, 2]") + "import own_helper")
    (folder / "lib").mkdir()
    (folder / "lib/own_helper.py").touch()
    (folder / "kernelgate.toml").write_text("source-roots = ['lib']")
    tuning_file(folder, "plain")
    commit(folder)
    options = ("--plugin", "twice.py", "--tuning", "tuning.txt", "--device", "cpu", "--variant", "auto")
    options += ("--db", tmp_path / "db.sqlite")
    assert "the same code" in kernelgate("gate", "main", *options, cwd=folder).stdout
    assert (
        "no suite of its own"
        in kernelgate("gate", "main", *options, "--suite", "base", cwd=folder, code=2).stderr
    )
    tuning_file(folder, "faulty(fault=2)")
    assert (
        "1 of 128 checked outputs are wrong"
        in kernelgate("gate", "main", *options, cwd=folder, code=3).stdout
    )
    tuning_file(folder, "plain")
    (folder / "twice.cl").write_text(SOURCE.replace("2 * x[i] +", "3 * x[i] +"))
    assert "128 of 128 checked" in kernelgate("gate", "main", *options, cwd=folder, code=3).stdout
    commit(folder)
    kernelgate("nightly", *options, cwd=folder)
    commits = json.loads((tmp_path / "db.nightly.json").read_text())["commits"]
    assert [bool(each["failed"]) for each in commits] == [True, False]


@pytest.mark.variation
def test_neither_a_masks_huge_values_nor_the_poison_excuses_a_wrong_output(tmp_path):
    (tmp_path / "twice.cl").write_text("""
        kernel void masked(global const float* x, global float* y, float kept) {
            y[get_global_id(0)] = get_global_id(0) % 10 ? -1e9f : kept * x[get_global_id(0)];
        }
        kernel void found(global const float* x, global int* y, float writes_misses) {
            if (x[get_global_id(0)] > 0 || writes_misses) y[get_global_id(0)] = x[get_global_id(0)] > 0 ?: -1;
        }""")
    (tmp_path / "twice.py").write_text("""import numpy as np
from kernelgate.kernels import own_operation
@own_operation("(n)->(n)", cases=[500])
def masked(x): return np.where(np.arange(len(x)) % 10, -1e9, x)
@own_operation("(n)->int32(n)", cases=[500])
def found(x): return np.where(x > 0, 1, -1)
for op in (masked, found):
    for name, flag in {"right": 1.0, "wrong": 0.0}.items():
        op.variant(lambda p, d, op=op, flag=flag: op.launch(op.name, groups=p.n, scalars=[flag]), name=name)
""")
    results(tmp_path, code=1)
    rows = exported(cwd=tmp_path)
    assert {
        (row["benchmark"].split(".")[1], row["params"]["variant"])
        for row in rows
        if row["status"] == "failed"
    } == {
        ("masked", "wrong"),
        ("found", "wrong"),
    }


@pytest.mark.variation
def test_a_result_may_not_depend_on_what_its_memory_held(tmp_path):
    (tmp_path / "twice.cl").write_text("""
        kernel void fold(global const T* x, global T* y, global T* kept, long reads) {
            const long row = get_global_id(0);
            T best = reads == 1 ? y[row] : reads == 2 ? kept[row] : x[8 * row];
            for (long i = -(reads == 4 && row == 0); i < 8 + (reads == 3 && row == 4); i++)
                best = FOLD(best, x[8 * row + i]);
            y[row] = best;
        }
        kernel void place(global const T* x, global int* y, global T* kept) {
            const long row = get_global_id(0);
            for (long i = 0; i < 8; i++)
                if (!(x[8 * row + i] >= kept[row])) kept[row] = x[8 * row + (y[row] = i)];
        }""")
    (tmp_path / "twice.py").write_text("""from kernelgate.kernels import own_operation
@own_operation("(m,8)->(m)", cases=[5])
def largest(x): return x.max(1)
@own_operation("(m,8)->(m)", cases=[5])
def least(x): return x.min(1)
@own_operation("(m,8)->(m)", cases=[5], dtypes=["uint32"], inputs=lambda p, rng: rng.integers(1, 99, (5, 8)))
def fewest(x): return x.min(1)
for op, stored, fold in ((largest, "float", "fmax"), (least, "float", "fmin"), (fewest, "uint", "min")):
    for reads, name in enumerate(("right", "result", "scratch", "past_the_end", "before")):
        given = {"defines": {"T": stored, "FOLD": fold}, "scalars": [reads], "scratch_bytes": 20}
        op.variant(lambda p, d, op=op, given=given: op.launch("fold", groups=p.m, **given), name=name)
@own_operation("(m,8)->int32(m)", cases=[5])
def argmin(x): return x.argmin(1)
@argmin.variant
def scratch(p, d):
    return argmin.launch("place", groups=5, defines={"T": "float", "FOLD": "fmin"}, scratch_bytes=20)
largest.variant(lambda x: x.max(1), name="function", arrays="numpy")
""")
    results(tmp_path, code=1)
    rows = [row for row in exported(cwd=tmp_path) if "time_call" in row["benchmark"]]
    failed = [row for row in rows if row["status"] == "failed"]
    wrong = ["result", "scratch", "past_the_end", "before"] * 3
    assert sorted(row["params"]["variant"] for row in failed) == sorted([*wrong, "scratch", "auto"])
    assert all("it reads memory that it never wrote" in row["reason"] for row in failed)


def test_a_write_past_the_end_fails_though_its_value_was_read_past_an_end(tmp_path):
    (tmp_path / "twice.cl").write_text("""
        kernel void copy(global const float* x, global float* y, global float* kept, long way) {
            for (int i = 0; i < 3; i++) kept[i] = y[i] = x[i];
            if (way) y[3] = way == 1 ? x[3] : way == 2 ? kept[3] : y[3] + x[3];
        }""")
    (tmp_path / "twice.py").write_text("""from kernelgate.kernels import own_operation
@own_operation("(n)->(n)", cases=[3])
def same(x): return x
for way, name in enumerate(("right", "input", "scratch", "sum")):
    given = {"groups": 1, "scalars": [way], "scratch_bytes": 12}
    same.variant(lambda p, d, given=given: same.launch("copy", **given), name=name)
""")
    reasons = {
        name: each["reason"] for name, each in results(tmp_path, code=1).items() if each["status"] != "ok"
    }
    reason = "WrongResultError: it writes past the end of an array"
    assert reasons == dict.fromkeys(("input", "scratch", "sum"), reason)


@pytest.mark.variation
def test_the_arrays_that_a_function_derives_have_guard_bands(tmp_path):
    (tmp_path / "twice.py").write_text("""import functools, pyopencl as cl, pyopencl.array as cla
from kernelgate.kernels import own_operation
@own_operation("(n)->(n)", cases=[3])
def same(x): return x
SOURCE = "kernel void copy(global float* x, global float* y) { y[get_global_id(0)] = x[get_global_id(0)]; }"
built = functools.cache(lambda context: cl.Program(context, SOURCE).build().copy)
def copied(x, extra, steps):
    built(x.context)(x.queue, (x.size + extra,), None, x.data, (y := cla.empty_like(x)).data)
    for _ in range(steps): y = -y
    return y
for name, given in {"right": (0, 12), "result": (1, 0), "temporary": (1, 12)}.items():
    same.variant(lambda x, given=given: copied(x, *given), name=name, arrays="opencl")
""")
    reasons = {name: each["reason"] for name, each in results(tmp_path, code=1).items() if each["reason"]}
    reason = "WrongResultError: it writes past the end of an array"
    assert reasons == dict.fromkeys(("result", "temporary"), reason)


@pytest.mark.variation
def test_a_write_before_the_result_fails_only_its_own_variant(tmp_path):
    (tmp_path / "twice.cl").write_text(
        "kernel void copy(global const float* x, global float* y, long at) { y[0] = y[at] = x[0]; }"
    )
    (tmp_path / "twice.py").write_text("""from kernelgate.kernels import own_operation
@own_operation("(n)->(n)", cases=[1])
def same(x): return x
for name, at in {"right": 0, "early": -8}.items():
    same.variant(lambda p, d, at=at: same.launch("copy", groups=1, scalars=[at]), name=name)
""")
    assert {name for name, each in results(tmp_path, code=1).items() if each["status"] != "ok"} == {"early"}
    assert {row["reason"] for row in exported(cwd=tmp_path) if row["status"] == "failed"} == {
        "WrongResultError: it writes before the start of an array"
    }


@pytest.mark.variation
def test_inputs_of_one_sign_show_a_stray_zero_and_fail_no_sound_variant(tmp_path):
    (tmp_path / "twice.py").write_text("""import numpy as np
from kernelgate.kernels import own_operation
@own_operation("(m,n)->(m)", cases=[(5, 250)])
def largest(x): return x.max(1)
largest.variant(lambda x: x.max(1, initial=0), name="from_zero", arrays="numpy")
@own_operation("(m,n)->(m)", cases=[(5, 250)])
def least(x): return x.min(1)
least.variant(lambda x: x.min(1, initial=0), name="from_zero", arrays="numpy")
@own_operation("(n)->(n)", cases=[50])
def root(x): return np.sqrt(x)
root.variant(lambda x: np.sqrt(x), name="outside_its_domain", arrays="numpy")
@own_operation("(m,n)->(m)", cases=[(2, 100000)], dtypes=["float16"])
def total(x): return x.sum(1)
total.variant(lambda x: x.sum(1, np.float32).astype(x.dtype), name="overflowing", arrays="numpy")
""")
    results(tmp_path, code=1)
    rows = [row for row in exported(cwd=tmp_path) if "time_call" in row["benchmark"]]
    assert sorted((row["params"]["variant"], (row["reason"] or "").partition(",")[0]) for row in rows) == [
        ("from_zero", "WrongResultError: on inputs that are all negative"),
        ("from_zero", "WrongResultError: on inputs that are all positive"),
        ("outside_its_domain", ""),
        ("overflowing", ""),
    ]


@pytest.mark.variation
def test_each_run_makes_the_stricter_check_once(tmp_path):
    (tmp_path / "twice.py").write_text(f"""from kernelgate.kernels import own_operation
@own_operation("(n)->(n)", cases=[50])
def twice(x): return 2 * x
@twice.variant(arrays="numpy")
def noting(x):
    if x.max() < 0: print("negative", file=open({str(tmp_path / "calls")!r}, "a"), flush=True)
    return x + x
""")
    for runs in (1, 2):
        results(tmp_path)
        # One call is checked, and the result of another is spoilt.
        assert len((tmp_path / "calls").read_text().split()) == 2 * runs


@pytest.mark.sweep
def test_a_search_takes_no_trial_from_before_an_edit_of_the_package(tmp_path):
    (package := tmp_path / "src/mylib").mkdir(parents=True)
    write(package, FAULTY.replace("range(7)", "[7]").replace("device, fault)\n", "device, 2)\n"))
    (tmp_path / "twice.py").write_text("from mylib.twice import twice")

    def search():
        options = ("--output", "tuning.txt", "--budget", 600)
        done = kernelgate("tune", *RUN, *options, cwd=tmp_path, PYTHONPATH="src")
        (case,) = json.loads((tmp_path / "report.json").read_text())["cases"]
        return list(case["faults"]), "It went on from" in done.stdout

    assert [search(), search()] == [(["faulty(fault=7)"], False), (["faulty(fault=7)"], True)]
    write(package, FAULTY.replace("range(7)", "[7]"))
    assert search() == ([], False)


@pytest.mark.sweep
def test_the_gate_reads_a_tuning_file_whole_and_shares_one_that_git_does_not_track(tmp_path, monkeypatch):
    (folder := tmp_path / "project").mkdir()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    write(folder)
    commit(folder)
    options = ("--plugin", "twice.py", "--tuning", "tuning.txt", "--device", "cpu", "--threshold", "900%")

    def gate_with(size, code=0):
        tuning_file(folder, "plain")
        text = (folder / "tuning.txt").read_text().replace("operations: twice", "operations: twice, axpy")
        rule = f"axpy dtype=float32 layout=rows batch=strided vectors=1 n=9 -> cpu_tasks(task_bytes={size})"
        (folder / "tuning.txt").write_text(text.replace("\nend", f"\n{rule}\nend"))
        return kernelgate("gate", "main", *options, "--db", tmp_path / "db", cwd=folder, code=code).stdout

    assert "Both sides followed the tuning file" in gate_with(65536)
    commit(folder)
    assert "edits the tuning rules of axpy, and the verdict does not cover" in gate_with(131072)
    (folder / "link.txt").symlink_to("tuning.txt")
    options += ("--tuning", "link.txt")
    assert "tuning.txt, line 5: " in gate_with(7, code=3)


@pytest.mark.sweep
def test_the_gate_measures_a_plugins_variants_of_the_library_too(tmp_path):
    variant = example("docs/plugins.md", "python", "from kernelgate.kernels import OPERATIONS, own_kernel")
    for side, text in {"old": variant, "new": variant.replace("term = 0", "term = 1")}.items():
        (tmp_path / side).mkdir()
        write(tmp_path / side, text)
    (tmp_path / "cases.toml").write_text('[[reduce]]\nname = "rows"\nshape = [4, 9]\nop = "sum"\naxes = [1]')
    options = ("--plugin", "twice.py", "--cases", "cases.toml", "--device", "cpu", "--variant", "group_each")
    assert "outputs are wrong" in kernelgate("gate", "old", "new", *options, cwd=tmp_path, code=3).stdout
