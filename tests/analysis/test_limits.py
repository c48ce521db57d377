import pytest

from kernelgate.analysis.targets import Attainment, Limit, check_limit
from kernelgate.store.records import Measurement


def reading(variant, *values, benchmark="forest.Fit.track_it"):
    return Measurement(
        benchmark=benchmark,
        version="1",
        unit="its unit",
        params={"case": "a", "variant": variant},
        metric="tracked",
        suite="forest",
        direction=0,
        status="ok" if values else "skipped",
        reason=None,
        rounds=[[value] for value in values],
    )


@pytest.mark.parametrize(
    ("values", "verdict"),
    [
        ((3, 4, 3), Attainment.MET),
        ((5, 6, 5), Attainment.MISSED),
        ((3, 5, 3), Attainment.UNRESOLVED),
        ((), Attainment.UNMEASURED),
    ],
)
def test_every_round_must_keep_the_limit(values, verdict):
    readings = [
        reading("auto", *values),
        reading("before", 9),
        reading("auto", 9, benchmark="forest.Fit.other"),
    ]
    (result,) = check_limit(Limit("forest", "Fit.track_it", 4), readings)
    assert (result.case, result.unit, result.attainment) == ("a", "its unit", verdict)


@pytest.mark.parametrize(
    ("theirs", "verdict"),
    [
        ((0.805,), Attainment.MET),
        ((0.82,), Attainment.MISSED),
        ((0.78,), Attainment.MISSED),
        ((), Attainment.UNMEASURED),
    ],
)
def test_a_limit_on_the_distance_from_a_peer(theirs, verdict):
    readings = [reading("auto", 0.8), reading("sklearn", *theirs)]
    (result,) = check_limit(Limit("forest", "Fit.track_it", 0.01, "sklearn"), readings)
    assert result.attainment == verdict
