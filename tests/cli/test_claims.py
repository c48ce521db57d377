"""The page that holds the upstream claims against stored results."""

import json
from dataclasses import replace

import pytest

from benchmarks import axpy, forest, mlp_cache, reduce, split
from kernelgate.analysis.claims import Cases, Claim, measure
from kernelgate.analysis.estimates import Ratio
from kernelgate.analysis.naming import by_case
from kernelgate.reports.claims import verdict_on
from kernelgate.reports.upstream import CLAIMS
from kernelgate.store.records import Described, Method
from kernelgate.store.shards import Shard
from tests.support.commands import kernelgate, refusal
from tests.support.results import GPU, contest, store

SUITES = {
    f"{suite.__module__.split('.')[-1]}.{suite.__name__}": suite
    for suite in (axpy.Axpy, forest.Training, mlp_cache.MlpCache, reduce.Reduce, split.Split)
}


def claim(**changes):
    fields = {"benchmark": "", "variant": "new", "rivals": ("old",), "cases": Cases("[ab]", 2)}
    return Claim("id", "text", **fields | changes)


def ratio_of(claimed, **cases):
    measured = measure(claimed, by_case(contest(**cases)))
    return measured and pytest.approx((measured.low, measured.ratio, measured.high))


@pytest.mark.parametrize("each", CLAIMS, ids=lambda each: each.id)
@pytest.mark.parametrize("kind", ["cpu", "gpu"])
def test_a_full_run_has_what_each_claim_needs(each, kind):
    name, method = each.benchmark.rsplit(".", 1)
    suite = SUITES[name]
    names = [name for name, case in suite.cases.items() if getattr(case, kind) != "never"]
    assert callable(getattr(suite, method))
    assert {each.variant, *each.rivals} <= set(suite.variants())
    assert all(cases.among(names) for cases in (each.cases, each.beyond) if cases)


def test_what_is_measured():
    a, b, c = {"old": 8, "near": 2, "new": 1}, {"old": 2, "near": 4.5, "new": 1}, {"old": 16, "new": 1}
    assert ratio_of(claim(), a=a, b=b, c=c) == (4, 4, 4)
    assert ratio_of(claim(drops_best_case=True), a=a, b=b) == (2, 2, 2)
    assert ratio_of(claim(rivals=("old", "near")), a=a, b=b) == (3, 3, 3)
    assert ratio_of(claim(beyond=Cases("c", 1)), a=a, b=b, c=c) == (0.25, 0.25, 0.25)
    assert ratio_of(claim(beyond=Cases("c", 1)), a=a, b=b) is None
    assert ratio_of(claim(), a=a, b=b | {"new": "failed"}) is None


@pytest.mark.parametrize(
    ("changes", "low", "high", "verdict"),
    [
        ({"reported": 16}, 8.6, 9, "holds"),
        ({"reported": 16}, 90, 99, "holds"),
        ({"reported": 16}, 8.4, 20, "cannot be told from noise"),
        ({"reported": 16}, 3, 8.4, "does not hold"),
        ({"reported": 16, "is_foreign": True}, 3, 8.4, "does not carry over to this design"),
        ({"reported": 16, "is_foreign": True}, 3, 9, "cannot be told from noise"),
        ({}, 1.02, 1.1, "holds"),
        ({}, 1.005, 1.1, "cannot be told from noise"),
        ({}, 0.9, 1.005, "does not hold"),
        ({"reported": 1}, 0.98, 1.02, "holds"),
        ({"reported": 1}, 0.9, 1.02, "cannot be told from noise"),
        ({"reported": 1}, 1.04, 1.1, "does not hold"),
        ({"reported": 1}, 0.9, 0.96, "does not hold"),
    ],
)
def test_verdicts(changes, low, high, verdict):
    assert verdict_on(claim(**changes), Ratio((low * high) ** 0.5, low, high)) == verdict


def batched(case, loop):
    return contest("axpy.Axpy.time_call", **{case: {"loop": loop, "offsets": 1}})


def claims_in(folder, *options):
    kernelgate("claims", "--db", "r.sqlite", "--json", "c.json", "--markdown", "c.md", *options, cwd=folder)
    return {each["id"]: each for each in json.loads((folder / "c.json").read_text())["claims"]}


def test_the_page_takes_each_device_from_its_own_latest_full_runs(tmp_path):
    db = tmp_path / "r.sqlite"
    store(db, batched("200x8K", 5) + batched("200x128K", 5), machine=Described("older"))
    store(db, batched("200x8K", 3), device=GPU, machine=Described("*big*"), shard=Shard(1, 2))
    store(db, batched("200x128K", 30), device=GPU, machine=Described("*big*"), shard=Shard(2, 2))
    latest = store(db, batched("200x8K", 20))
    store(db, contest("axpy.Axpy.time_call", **{"200x8K": {"auto": 1}}))
    store(db, batched("200x8K", 2), tier="quick")
    store(db, batched("200x8K", 2), kind="asv")
    found = claims_in(tmp_path)
    assert found["axpy_8k"]["cpu"]["run"]["id"] == latest.uid
    assert found["axpy_128k"]["cpu"] == {
        "measured": None,
        "verdict": "not measured",
        "cause": None,
        "run": None,
    }
    assert found["axpy_fall"]["gpu"]["measured"]["ratio"] == pytest.approx(0.1)
    page = (tmp_path / "c.md").read_text()
    assert "| 19x | 20.0x [20.0, 20.0], holds | 3.000x [3.000, 3.000], does not hold |" in page
    assert "GPU: `Some GPU (CUDA 580) on *big*: full run" in page
    assert page.count("The likely cause on the GPU, for rows 1 and 3: batching saves only launches") == 1
    assert "The likely cause on the CPU" not in page

    found = claims_in(tmp_path, "--machine", "older", "--machine", "*big*")
    assert [found["axpy_128k"][kind]["verdict"] for kind in ("cpu", "gpu")] == ["holds", "holds"]
    assert (
        claims_in(tmp_path, "--machine", "older", "--machine", "box")["axpy_8k"]["cpu"]["run"]["id"]
        == latest.uid
    )


def test_a_run_that_did_not_interleave_the_variants_is_passed_over(tmp_path):
    paired = store(tmp_path / "r.sqlite", batched("200x8K", 20))
    apart = [replace(each, method=Method(f"{at:016x}")) for at, each in enumerate(batched("200x8K", 2))]
    store(tmp_path / "r.sqlite", apart)
    assert claims_in(tmp_path)["axpy_8k"]["cpu"]["run"]["id"] == paired.uid


def test_quick_runs_are_not_enough(tmp_path):
    store(tmp_path / "r.sqlite", batched("200x8K", 2), tier="quick")
    assert "claims need a full run" in refusal("claims", "--db", "r.sqlite", cwd=tmp_path)
