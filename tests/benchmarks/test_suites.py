import json
import os
import subprocess
import tomllib

import numpy as np
import pyopencl as cl
import pytest

from benchmarks import (
    attention,
    axpy,
    brgemm,
    dino,
    forest,
    forest_split,
    gemm,
    lookups,
    mlp,
    mlp_cache,
    reduce,
    split,
)
from benchmarks.support import backends, inputs, suite, tables, workloads
from kernelgate import kernels
from kernelgate.cli.measuring import library_listing
from kernelgate.forest import FOREST
from kernelgate.graph import PIPELINE
from kernelgate.harness.workflows.peers import load_limits
from kernelgate.kernels import hopper
from tests.support.commands import BIN, CHECKOUT
from tests.support.sampling import variation

SUITES = {
    each.__module__.removeprefix("benchmarks."): each
    for each in (
        reduce.Reduce,
        axpy.Axpy,
        gemm.Gemm,
        brgemm.Brgemm,
        mlp.Mlp,
        mlp_cache.MlpCache,
        lookups.Lookups,
        attention.Attention,
        split.Split,
        dino.Dino,
        forest.Fit,
        forest_split.SplitKernel,
    )
}


@pytest.fixture(autouse=True)
def _fresh_contests():
    suite.contest_of.cache_clear()


def test_the_committed_list_is_current():
    committed = json.loads((CHECKOUT / "benchmarks" / "variants.json").read_text())
    assert committed == library_listing(), "run `make variant-list`"
    assert committed["operations"].keys() == {each.operation for each in SUITES.values()}
    for operation in (*kernels.OPERATIONS.values(), PIPELINE, FOREST):
        assert {operation.baseline, "auto"} <= set(operation.variants)


def test_targets_name_what_exists():
    for target in tomllib.loads((CHECKOUT / "benchmarks" / "targets.toml").read_text())["target"]:
        named = SUITES[target["suite"]]
        assert set(target["cases"]) <= named.cases.keys()
        assert target["variant"] in named.variants()
        assert all(
            peer == "copy" or target["device_kind"] in named.peers[peer].device_kinds
            for peer in target["peers"]
        )


def test_limits_name_what_exists():
    for limit in load_limits(CHECKOUT / "benchmarks"):
        named = SUITES[limit.suite]
        assert limit.reading in {f"{named.__name__}.{name}" for name in dir(named)}
        assert limit.peer in (None, *named.peers)


def test_cases_state_their_work():
    dino = reduce.Reduce.cases["dino-4x22223x256"]
    assert (dino.flops, dino.bytes) == (22_756_352, 91_025_412)
    assert reduce.Reduce.cases["rows-mean-bf16-4096x768"].bytes == 2 * 4096 * 769
    vectors = axpy.Axpy.cases["200x8K"]
    assert (vectors.flops, vectors.bytes, vectors.footprint) == (3_276_800, 19_660_800, 13_107_200)
    assert mlp.Mlp.cases["b128-16x512x256x128"].flops == 2 * 128 * (16 * 512 + 512 * 256 + 256 * 128)


SMALL_CASES = [
    (each, name)
    for each in SUITES.values()
    for name, case in each.cases.items()
    if case.footprint < 14e6
    and "1M" not in name
    and not isinstance(case, attention.AttentionCase | tables.TableCase)
] + [
    (attention.Attention, "bert-384-padded"),
    (attention.Attention, "gpt2-1024-causal"),
    (attention.Attention, "levit-49"),
    (attention.Attention, "qwen-0.5b-prefill-256"),
    (attention.Attention, "sd-cross-1024-bf16"),
    (split.Split, "deit-3x197"),
]


@pytest.mark.sweep  # The quick run's test samples every suite.
@pytest.mark.parametrize(
    ("kind", "case"), SMALL_CASES, ids=[f"{kind.__name__} {name}" for kind, name in SMALL_CASES]
)
def test_every_variant_and_host_peer_passes_its_check(kind, case):
    skipped, benchmark = set(), kind()
    for variant in [
        *(name for name in kind.variants() if name not in hopper.VARIANTS),
        *(name for name in kind.peers if not name.startswith(("torch", "clblast"))),
    ]:
        try:
            benchmark.setup(case, variant)
        except NotImplementedError:
            skipped.add(variant)
    benchmark.setup(case, "auto")
    benchmark.time_call(case, "auto")
    assert kind is lookups.Lookups or min(benchmark.track_device_time(case, "auto")["samples"]) > 0
    assert skipped - {"scipy_whole"} == ({"strided"} if case.startswith("scattered") else set())


def test_lookups_are_counted_and_held_against_the_call():
    benchmark, point = mlp_cache.MlpCache(), ("b128-16x512x256x128", "locked")
    benchmark.setup(*point)
    assert benchmark.track_cache_reads(*point) == 3
    assert benchmark.track_cache_share(*point) > 0
    benchmark.setup(point[0], "auto")
    assert benchmark.track_cache_reads(point[0], "auto") == benchmark.track_cache_share(point[0], "auto") == 0


def test_the_idle_share_is_computed_for_other_machines():
    benchmark = split.Split()
    assert benchmark.track_idle_share_002("deit-3x197", "final") == 25
    assert benchmark.track_idle_share_132("sd-self-9216", "none") == pytest.approx(100 * (1 - 5 / 132))


def test_the_fusion_block_passes_its_check_and_times_its_reduction(monkeypatch):
    monkeypatch.setitem(
        dino.Dino.cases, "small", dino.FusionCase(name="small", source="", shape=(4, 99, 6, 256))
    )
    benchmark = dino.Dino()
    for variant in (*dino.Dino.variants(), "numpy"):
        benchmark.setup("small", variant)
    assert all(
        0 < benchmark.track_reduction_share("small", variant) < 100 for variant in dino.Dino.variants()
    )


def without_mask(q, k, v, mask, variant, real=kernels.attention):
    return real(q, k, v)


def scaled_a_little_too_much(q, k, v, variant, real=kernels.attention):
    return real(q, k, v, scale=1.02 * q.shape[-1] ** -0.5)


def all_but_the_last_matrix(queue, m, n, k, count, *arguments, variant, real=kernels.gemm_strided_batched):
    return real(queue, m, n, k, count - 1, *arguments)


def without_bias(queue, weights, biases, real=kernels.Mlp):
    return real(queue, weights, [None, *biases[1:]])


def all_but_the_last_row(x, op, axes, variant, real=kernels.reduce):
    return real(x[:-1], op, axes)


def all_but_the_last_vector(queue, n, count, *arguments, variant, real=kernels.axpy_strided_batched):
    return real(queue, n, count - 1, *arguments)


def one_element_too_many(queue, n, *arguments, variant, real=kernels.axpy_strided_batched):
    return real(queue, n + 1, *arguments)


@pytest.mark.parametrize(
    ("kind", "case", "name", "broken"),
    [
        (attention.Attention, "bert-384-padded", "attention", without_mask),
        variation(attention.Attention, "sd-cross-1024-bf16", "attention", scaled_a_little_too_much),
        (mlp.Mlp, "b128-16x512x256x128", "Mlp", without_bias),
        variation(mlp.Mlp, "b128-16x512x256x128-bf16", "Mlp", without_bias),
        (gemm.Gemm, "odd-111x7x93x31", "gemm_strided_batched", all_but_the_last_matrix),
        (reduce.Reduce, "small-32x1024", "reduce", all_but_the_last_row),
        (reduce.Reduce, "columns-sum-4096x768", "reduce", all_but_the_last_row),
        (axpy.Axpy, "short-4096x64", "axpy_strided_batched", all_but_the_last_vector),
        (axpy.Axpy, "submatrix-500x1000", "axpy_strided_batched", one_element_too_many),
    ],
)
def test_a_wrong_result_gets_no_time(monkeypatch, kind, case, name, broken):
    monkeypatch.setattr(kernels, name, broken)
    with pytest.raises(workloads.WrongResultError, match="outputs are wrong"):
        kind().setup(case, "auto")


def test_a_call_that_writes_nothing_does_not_pass_on_the_last_result(monkeypatch):
    reduce.Reduce().setup("small-32x1024", "auto")
    monkeypatch.setattr(
        "kernelgate.runtime.launcher.Launcher.launch", lambda launcher, *_: cl.enqueue_marker(launcher.queue)
    )
    with pytest.raises(workloads.WrongResultError, match="the first is nan"):
        reduce.Reduce().setup("small-32x1024", "tree")


@pytest.mark.parametrize(
    ("kind", "case", "reason"),
    [
        (axpy.Axpy, axpy.AxpyCase(name="own", shape=(1000, 4), stride=10**12), "too large for the device"),
        (dino.Dino, dino.FusionCase(name="own", shape=(1, 10**7, 10**7, 1)), "too large for the device"),
        (
            forest_split.SplitKernel,
            tables.TableCase(name="own", shape=(200, 5), like="higgs", classes=2, trees=1, depth=60),
            "its trees end above depth 60",
        ),
    ],
)
def test_a_case_that_cannot_be_measured_is_skipped(monkeypatch, kind, case, reason):
    monkeypatch.setitem(kind.cases, "own", case)
    with pytest.raises(NotImplementedError, match=reason):
        kind().setup("own", "auto")


def test_nan_is_never_close():
    with pytest.raises(workloads.WrongResultError):
        workloads.require_close(np.array([np.nan]), np.array([1.0]), np.inf)


def test_a_variant_that_the_library_lacks_is_skipped():
    with pytest.raises(NotImplementedError, match="no variant 'newer'"):
        reduce.Reduce().setup("small-8x8", "newer")


def test_an_input_too_large_for_the_device_is_skipped():
    with pytest.raises(NotImplementedError, match="too large for the device"):
        backends.opencl(profiled=False).put(np.broadcast_to(np.float32(0), (2**45,)))


def test_large_inputs_are_generated_once(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    first = inputs.normal((1025, 1024), seed=5, scale=0.5)
    assert (first.mean(), first.std()) == pytest.approx((0, 0.5), abs=0.01)
    monkeypatch.setattr(np.random, "default_rng", None)
    np.testing.assert_array_equal(inputs.normal((1025, 1024), seed=5, scale=0.5), first)
    assert len(list((tmp_path / "kernelgate").iterdir())) == 1


@pytest.mark.variation
def test_plain_asv_runs_the_suites(tmp_path):
    settings = json.loads((CHECKOUT / "asv.conf.json").read_text())
    settings |= {"repo": str(CHECKOUT), "benchmark_dir": str(CHECKOUT / "benchmarks")}
    (tmp_path / "asv.conf.json").write_text(json.dumps(settings))

    def asv(*arguments):
        environment = {**os.environ, "HOME": str(tmp_path)}
        done = subprocess.run(
            [BIN / "asv", *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    asv("machine", "--yes")
    assert "No problems found" in asv("check", "--python=same")
    # A tiny case can end in under a microsecond, which asv prints in ns.
    output = asv("run", "--python=same", "--quick", "--bench", "dino-4x22223x6.*auto")
    assert "reduce.Reduce.track_device_time" in output
    assert output.count("μs") + output.count("ms") >= 2
    assert "failed" not in output


def test_a_wrong_integer_is_given_with_all_its_digits():
    with pytest.raises(workloads.WrongResultError, match=f"the first is {2**60 + 1}, not {2**60}$"):
        workloads.require_close(np.array([2**60 + 1]), np.array([2**60]), 0)
