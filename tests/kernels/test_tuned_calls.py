"""`auto` follows a tuning file in direct calls, in an Mlp and in graphs."""

import itertools

import numpy as np
import pyopencl.array as cla
import pytest

from kernelgate import graph
from kernelgate.graph import blocks
from kernelgate.kernels import OPERATIONS, Mlp, matmul
from kernelgate.planning import tuning
from kernelgate.runtime.launcher import launcher_for
from tests.support import own_kernels
from tests.support.checks import (
    check_attention,
    check_mlp,
    check_reduce,
    check_strided_axpy,
    graph_checker,
    reducible_values,
)
from tests.support.devices import FORMS, queue_for
from tests.support.products import check_matmul

TILING = "cpu_tiling(rows=8, panels=1, depth=32, copies_a=True)"
GEMM = "gemm dtype=float32 layout=NN batch=strided matrices=1 m=32..64/8 n=200 k=70"
ATTENTION = "attention dtype=float32 mask=none causal=no width=24 value_width=24 sharing=1"
ATTENTION += " matrices=1..6 m=90..99 keys=50"

_numbers = itertools.count()


@pytest.fixture
def tuned(tmp_path, monkeypatch):
    """Gives a queue under those rules. Its device has a new name, so no earlier plan is in its caches."""

    def queue_under(*rules, device=None):
        queue = queue_for(FORMS[0], name=f"device {next(_numbers)}")
        operations = ", ".join({rule.split()[0] for rule in rules})
        head = ["kernelgate tuning 1", f"device: {device or launcher_for(queue).traits.name}"]
        (tmp_path / "tuning.txt").write_text("\n".join([*head, f"operations: {operations}", *rules, "end"]))
        monkeypatch.setenv(tuning.VARIABLE, str(tmp_path / "tuning.txt"))
        return queue

    return queue_under


def made_by(launches, check):
    launches.clear()
    check()
    return list(launches)


@pytest.mark.parametrize(
    ("rule", "choice", "check"),
    [
        (GEMM, TILING, lambda queue, name: check_matmul(queue, (40, 70), (70, 200), variant=name)),
        (GEMM, TILING, lambda queue, name: check_matmul(queue, (4, 10, 70), (70, 200), variant=name)),
        (
            ATTENTION,
            "cpu_tasks(rows=16, packs_once=True)",
            lambda queue, name: check_attention(queue, (2, 3, 97, 50, 24, 24), variant=name),
        ),
        (
            "reduce dtype=float32 op=sum layout=rows outputs=3 count=30000 line=30000",
            "cpu_tree(task_elements=4096)",
            lambda queue, name: check_reduce(
                queue, reducible_values((3, 30000), "f4", "sum"), "sum", 1, name
            ),
        ),
        (
            "axpy dtype=float32 layout=rows batch=strided vectors=3 n=20000",
            "cpu_tasks(task_bytes=16384, one_stream=True)",
            lambda queue, name: check_strided_axpy(queue, name, "f4", 20000, 3, (20000, 20000)),
        ),
        (
            "mlp dtype=float32 layers=2 inputs=70 outputs=9 weights=15800 batch=40",
            TILING,
            lambda queue, name: check_mlp(queue, name, (40, 70), (70, 200, 9)),
        ),
    ],
)
def test_a_direct_call_makes_the_rules_launches(tuned, launches, rule, choice, check):
    queue = tuned(f"{rule} -> {choice}")
    auto, chosen, usual = (
        made_by(launches, lambda name=name: check(queue, name)) for name in ("auto", choice, "untuned")
    )
    assert auto == chosen != usual


@pytest.mark.parametrize(("m", "n"), [(24, 200), (72, 200), (41, 200), (40, 201)])
def test_a_shape_that_no_rule_covers_keeps_the_built_in_choice(tuned, launches, m, n):
    queue = tuned(f"{GEMM} -> {TILING}")
    assert made_by(launches, lambda: check_matmul(queue, (m, 70), (70, n))) == made_by(
        launches, lambda: check_matmul(queue, (m, 70), (70, n), variant="untuned")
    )


def test_the_first_rule_decides_and_one_that_cannot_run_falls_back(tuned, launches):
    on_gpu = "hopper_tiling(rows=64, columns=64, parts=1)"
    exact = GEMM.replace("32..64/8", "{}")
    queue = tuned(f"{exact.format(40)} -> untuned", f"{exact.format(48)} -> {on_gpu}", f"{GEMM} -> {TILING}")
    for m, expected in ((40, "untuned"), (48, "untuned"), (56, TILING)):
        assert made_by(launches, lambda m=m: check_matmul(queue, (m, 70), (70, 200))) == made_by(
            launches, lambda m=m, name=expected: check_matmul(queue, (m, 70), (70, 200), variant=name)
        )


def test_an_mlps_layer_follows_the_products_rule(tuned, launches):
    queue = tuned(f"{GEMM} -> {TILING}")
    (auto,), (usual,) = (
        made_by(launches, lambda name=name: check_mlp(queue, name, (40, 70), (70, 200)))
        for name in ("auto", "untuned")
    )
    assert usual.groups < auto.groups == 5 * -(-200 // (3 * launcher_for(queue).traits.vector_floats))


def test_a_graph_follows_the_rules(tuned, launches):
    queue = tuned(f"{GEMM} -> {TILING}", f"{ATTENTION} -> cpu_tasks(rows=16, packs_once=False)")
    model = graph.Graph(y=graph.input("a", ("m", 70)) @ graph.input("b", (70, 200)))
    check = graph_checker(queue, model)
    assert made_by(launches, lambda: check(m=40))[-1].groups == (
        made_by(launches, lambda: check_matmul(queue, (40, 70), (70, 200), variant=TILING))[-1].groups
    )
    q, k, v = (graph.input(name, (2, 3, rows, 24)) for name, rows in zip("qkv", (97, 50, 50), strict=True))
    check = graph_checker(queue, graph.Graph(y=graph.attention(q, k, v)))
    assert made_by(launches, check)[-1].groups == 6 * 7
    # One head on three cores, whose equal tasks the pass would otherwise make by a reshape.
    check = graph_checker(queue, blocks.attention_block(1, 1, 96, 50, 24))
    assert made_by(launches, check)[-1].groups == 6


@pytest.mark.usefixtures("_own_variants")
def test_a_users_kernel_is_not_asked_for_a_bias_that_it_would_leave_out(tuned, launches):
    OPERATIONS["gemm"].variant(own_kernels.product)
    queue = tuned(f"{GEMM} -> product")
    assert made_by(launches, lambda: check_matmul(queue, (40, 70), (70, 200)))[0].kernel.name == "own"
    check_mlp(queue, "auto", (40, 70), (70, 200))
    weights, bias = (graph.constant(np.ones(shape, np.float32)) for shape in ((70, 200), (200,)))
    graph_checker(queue, graph.Graph(y=graph.relu(graph.input("a", (40, 70)) @ weights + bias)))()


@pytest.mark.usefixtures("_own_variants")
def test_a_variant_that_falls_back_to_auto_gets_the_built_in_choice(tuned):
    gemm = OPERATIONS["gemm"]
    gemm.variant(lambda product, device: gemm.plan("auto", product, device), name="modest")
    check_matmul(tuned(f"{GEMM} -> modest"), (40, 70), (70, 200))


def test_a_warm_call_never_looks_at_the_file(tuned, monkeypatch):
    queue = tuned(f"{GEMM} -> {TILING}")
    a, b = (cla.zeros(queue, shape, np.float32) for shape in ((40, 70), (70, 200)))
    network = Mlp(queue, [np.ones((70, 200), np.float32)], None)
    calls = [lambda: matmul(a, b), lambda: network(a)]
    asked, rule_for = [], tuning.Tuning.rule_for
    monkeypatch.setattr(tuning.Tuning, "rule_for", lambda *given: asked.append(given[1]) or rule_for(*given))
    for call in calls:
        call()
    assert set(asked) == {"gemm", "mlp"}
    asked.clear()
    for call in calls:
        call()
    assert not asked


def test_another_devices_file_is_not_applied_and_says_so(tuned, launches):
    queue = tuned(f"{GEMM} -> {TILING}", device="Other GPU")
    with pytest.warns(RuntimeWarning, match="is not applied: it was tuned on Other GPU, and this device is"):
        auto = made_by(launches, lambda: check_matmul(queue, (40, 70), (70, 200)))
    assert auto == made_by(launches, lambda: check_matmul(queue, (40, 70), (70, 200), variant="untuned"))


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (f"{GEMM} -> cpu_tiling(rows=7)", "rows must be one of 8, 16"),
        (f"{GEMM} -> cpu_tiling(row=8)", "no parameter 'row': use rows, panels"),
        (f"{GEMM} -> mine", "gemm has no variant 'mine': import its plug-in"),
        (f"{GEMM.replace('float32', 'flaot32')} -> {TILING}", "dtype must be one of float32"),
        (f"{GEMM.replace(' n=200', '')} -> {TILING}", "must give each of dtype, layout"),
        (f"{GEMM.replace('n=200', 'n=wide')} -> {TILING}", "n must be a size"),
        (f"{GEMM} -> cpu_tiling(rows=__import__('os').abort())", "is not like"),
    ],
)
def test_a_damaged_rule_is_refused_by_its_line(tuned, rule, message):
    queue = tuned(f"{GEMM} -> untuned", rule)
    for _ in range(2):
        with pytest.raises(tuning.TuningError, match=f"tuning.txt, line 5: .*{message}"):
            check_matmul(queue, (3, 4), (4, 5))
