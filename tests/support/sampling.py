"""Leaves some of a test's cases to `make test-sweeps`."""

import pytest


def variation(*values):
    return pytest.param(*values, marks=pytest.mark.variation)


def sample(names, cases, kept=1, **options):
    """As `pytest.mark.parametrize`, but `make test` runs only the first `kept` cases."""
    cases = list(cases)
    others = [variation(each) if isinstance(names, str) else variation(*each) for each in cases[kept:]]
    return pytest.mark.parametrize(names, cases[:kept] + others, **options)
