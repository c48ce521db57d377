import pytest

from kernelgate.harness.selection import Selection
from kernelgate.harness.sources.base import Case


@pytest.mark.parametrize(
    ("kind", "tier", "admitted"),
    [("gpu", "quick", False), ("gpu", "gate", True), ("gpu", None, True), ("cpu", None, False)],
)
def test_a_case_is_gated_by_its_tier_on_that_kind_of_device(kind, tier, admitted):
    case = Case(benchmark="suite.Op.time_call", suite="suite", tiers={"cpu": "never", "gpu": "gate"})
    assert Selection(tier=tier, device_kind=kind).admits(case) is admitted
