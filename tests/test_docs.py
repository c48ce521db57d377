"""The examples in the docs are run, so that they stay true."""

import re
import tomllib

import numpy as np

from benchmarks.reduce import ReduceCase
from kernelgate.kernels.reduction import variants
from tests.support.checks import check_reduce, reducible_values
from tests.support.commands import CHECKOUT


def example(page, language):
    (code,) = re.findall(rf"```{language}\n(.*?)```", (CHECKOUT / page).read_text(), re.DOTALL)
    return code


def test_the_readmes_example():
    names = {}
    exec(example("README.md", "python"), names)
    assert names["x"].shape == (2, 3)


def test_the_example_case():
    (entry,) = tomllib.loads(example("docs/extending.md", "toml"))["reduce"]
    assert ReduceCase(**entry).bytes == 4 * 3152 * (197 + 1)


def test_the_example_variant(one_queue, monkeypatch):
    monkeypatch.setattr(variants.REDUCE, "_planners", dict(variants.REDUCE._planners))
    exec(example("docs/extending.md", "python"), dict(vars(variants)))
    for shape in ((9,), (90, 90)):
        check_reduce(one_queue, reducible_values(shape, np.float32, "sum"), "sum", None, "tree_when_large")
