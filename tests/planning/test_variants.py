import pytest

from kernelgate.planning import Operation


def test_a_variant_is_declared_once_under_its_name():
    operation = Operation("double", baseline="adding")

    @operation.variant
    def adding(problem, device):
        return problem + problem

    assert operation.variants == ("adding",)
    assert operation.plan("adding", 4, None) == 8
    with pytest.raises(ValueError, match="already has a variant named 'adding'"):
        operation.variant(adding)
    with pytest.raises(ValueError, match="must be one of adding, not 'shifting'"):
        operation.plan("shifting", 4, None)


def test_a_variant_cannot_take_a_familys_name_and_the_bare_name_takes_its_defaults():
    operation = Operation("double", baseline="adding")

    @operation.family
    def shifting(problem, device):
        return problem << 1

    assert operation.plan("shifting", 4, None) == 8
    with pytest.raises(ValueError, match="already has a variant named 'shifting'"):
        operation.variant(lambda problem, device: 0, name="shifting")
