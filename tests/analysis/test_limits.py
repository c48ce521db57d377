import pytest

from kernelgate.analysis.limits import Limit, check_limit
from kernelgate.store.records import Measurement


def reading(variant, *values, benchmark="forest.Fit.track_it"):
    return Measurement(
        benchmark=benchmark, version="1", unit="its unit", params={"case": "a", "variant": variant}, facts={},
        metric="tracked", suite="forest", direction=0,
        status="ok" if values else "skipped", reason=None, rounds=[[value] for value in values],
    )  # fmt: skip


@pytest.mark.parametrize(
    ("values", "verdict"),
    [((3, 4, 3), "met"), ((5, 6, 5), "missed"), ((3, 5, 3), "too close to call"), ((), "not measured")],
)
def test_every_round_must_keep_the_limit(values, verdict):
    readings = [
        reading("auto", *values),
        reading("before", 9),
        reading("auto", 9, benchmark="forest.Fit.other"),
    ]
    (result,) = check_limit(Limit("forest", "Fit.track_it", 4), readings)
    assert (result.case, result.unit, result.verdict) == ("a", "its unit", verdict)


@pytest.mark.parametrize(
    ("theirs", "verdict"), [((0.805,), "met"), ((0.82,), "missed"), ((0.78,), "missed"), ((), "not measured")]
)
def test_a_limit_on_the_distance_from_a_peer(theirs, verdict):
    readings = [reading("auto", 0.8), reading("sklearn", *theirs)]
    (result,) = check_limit(Limit("forest", "Fit.track_it", 0.01, "sklearn"), readings)
    assert result.verdict == verdict
