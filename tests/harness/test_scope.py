import pytest

from kernelgate.harness.catalog import Entry
from kernelgate.harness.engine import Contender
from kernelgate.harness.scope import Scope


@pytest.mark.parametrize(
    ("kind", "tier", "admitted"),
    [("gpu", "quick", False), ("gpu", "gate", True), ("gpu", None, True), ("cpu", None, False)],
)
def test_a_case_is_gated_by_its_tier_on_that_kind_of_device(kind, tier, admitted):
    contender = Contender(None, "suite.Op.time_call", (), 1)
    entry = Entry(contender, "1", "seconds", {}, {}, {"cpu": "never", "gpu": "gate"})
    assert Scope(tier=tier, device_kind=kind).admits(entry) is admitted
