import tracemalloc

import numpy as np
import pytest

from benchmarks.support import memory
from benchmarks.support.own_workloads import OneSignWorkload, OwnCase, OwnWorkload
from kernelgate.kernels import own_operation
from kernelgate.planning import plugins


@pytest.mark.parametrize(
    ("signature", "size", "reference"),
    [
        ("(n),(n)->(n,n)", 400, lambda a, b: np.outer(a, b)),
        ("(n),(n)->(n)", 160_000, lambda a, b: a + b),
        ("(n),(n)->()", 160_000, lambda a, b: a @ b),
    ],
)
def test_the_room_that_a_case_asks_for_holds_all_its_references(signature, size, reference):
    def operation(a, b):
        return reference(a, b)

    declared = own_operation(signature)(operation)
    plugins.DECLARED.remove(declared)
    kind = type("operation", (OwnCase,), {"operation": declared, "sizes": ("n",)})
    case = kind(name="own", shape=(size,))
    OwnWorkload(case, 0)  # So that the modules which numpy imports on first use are not counted.
    tracemalloc.start()
    _ = OwnWorkload(case, 1), OwnWorkload(case, 2), OneSignWorkload(case, 1), OneSignWorkload(case, -1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < memory._HOST_COPIES * case.host_bytes < 3 * peak
