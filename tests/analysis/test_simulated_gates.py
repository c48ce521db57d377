"""The error rates, over seeded runs that stop by the gate's own rule."""

import math

import numpy as np
import pytest

from kernelgate.analysis import stopping
from kernelgate.analysis.cases import pair_cases
from kernelgate.analysis.evidence import LOOKS, Paired
from kernelgate.analysis.rules import Rules
from kernelgate.analysis.verdict import judge
from tests.support.results import measured
from tests.support.sampling import sample

READINGS = [measured(f"c{case}", "v", 1.0, f"s{suite}.time_it") for suite in range(2) for case in range(2)]
CASES = pair_cases(READINGS, READINGS, Rules())
PAIRS = 5


def simulated_rounds(rng, rounds, truth):
    """Each case's log ratio in each round, from turns in random order on a machine that drifts and stalls."""
    shape = (rounds, len(CASES), PAIRS, 2)
    scale = math.exp(rng.uniform(math.log(0.005), math.log(0.3)))
    count = math.prod(shape)
    drift = np.cumsum(rng.normal(scale / 10, scale / 2, count)).reshape(shape)
    stalls = rng.exponential(10 * scale, shape) * (rng.random(shape) < 0.05)
    in_order = drift + stalls + scale * rng.standard_t(2, shape)
    is_head_first = rng.random(shape[:3]) < 0.5
    pairs = np.where(is_head_first, 1, -1) * (in_order[..., 0] - in_order[..., 1])
    # Each process has its own luck: some for all its cases, and some for each.
    luck = scale / 2 * (rng.standard_t(3, (rounds, 1)) + rng.standard_t(3, shape[:2]))
    return truth + np.median(pairs, axis=2) + luck


def simulated_gate(rng, truth):
    budget = int(rng.integers(2, 41))
    ratios = simulated_rounds(rng, budget, truth).T
    rows = {case.name: row for case, row in zip(CASES, ratios, strict=True)}
    seen, playing = {}, set(rows)
    for rounds in (*(look for look in LOOKS if look < budget), budget):
        seen |= {name: rows[name][:rounds] for name in playing}
        judgement = judge(CASES, Paired(dict(seen)), Rules())
        playing &= stopping.open_cases(judgement)
        if not playing:
            break
    return judgement


def rates(runs, truth, seed):
    rng = np.random.default_rng(seed)
    judgements = [simulated_gate(rng, math.log(truth)) for _ in range(runs)]
    found = {
        verdict: np.mean([each.verdict == verdict for each in judgements])
        for verdict in ("regression", "pass")
    }
    for level in ("geomean", "suite", "case"):
        ratios = [check.ratio for each in judgements for check in each.overall(level)]
        found[level] = np.mean([ratio.low <= truth <= ratio.high for ratio in ratios])
    print(truth, found)
    return found


@pytest.mark.sweep
def test_ten_thousand_runs_of_unchanged_code():
    found = rates(10_000, 1.0, seed=1)
    assert found["regression"] <= 0.01
    assert found["geomean"] >= 0.99
    assert min(found["suite"], found["case"]) >= 0.97
    assert found["pass"] > 0.25


@sample("truth", [1.031, 1.06])
def test_a_change_past_the_threshold_is_hardly_ever_passed(truth):
    found = rates(2000, truth, seed=2)
    assert found["pass"] <= 0.005
    assert found["geomean"] >= 0.99
    assert found["regression"] > 0.25
