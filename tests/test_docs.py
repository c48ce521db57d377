"""The docs' examples are run, and their links followed, so that they stay true."""

import re
import tomllib

import numpy as np
import pytest

from benchmarks.reduce import ReduceCase
from calibration.histories import seeded, write_folder
from kernelgate.analysis.evidence import LOOKS
from kernelgate.analysis.verdict import ALARM_CHANCES
from kernelgate.cli.reference import reference_page
from kernelgate.harness.settings import Settings, read_settings
from kernelgate.kernels.reduction import variants
from tests.support.checks import check_reduce, reducible_values
from tests.support.commands import CHECKOUT, example
from tests.support.histories import import_folder

PAGES = [CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md", *sorted((CHECKOUT / "docs").glob("*.md"))]


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def relative_links(page):
    """Each as the file that it names and its anchor, which may be empty."""
    for target in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose_of(page))):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_relative_link_resolves(page):
    broken = [
        (path.name, anchor)
        for path, anchor in relative_links(page)
        if not path.exists() or (anchor and anchor not in anchors_of(path))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    readme, *others = PAGES
    assert {page.resolve() for page in others} <= {path for path, _ in relative_links(readme)}


def test_the_page_of_options_is_made_from_the_code():
    assert (CHECKOUT / "docs/options.md").read_text() == reference_page(), "run `make reference`"


def test_the_readmes_example():
    names = {}
    exec(example("README.md", "python"), names)
    assert names["x"].shape == (2, 3)


def test_the_brgemm_example():
    names = {}
    exec(example("docs/products.md", "python", "import"), names)
    assert names["c"].shape == (2, 3)


def test_the_graph_examples(capsys):
    names = {}
    exec(example("docs/graphs.md", "python", "import numpy"), names)
    assert names["y"].shape == (5, 64)
    exec(example("docs/graphs.md", "python", "from kernelgate import graph"), {})
    assert capsys.readouterr().out == example("docs/graphs.md", "text")


def test_the_split_example():
    names = {}
    exec(example("docs/attention.md", "python", "from"), names)
    assert "split_m" in names


def test_the_forest_example():
    names = {}
    exec(example("docs/forest.md", "python"), names)
    assert len(names["forest"].trees_) == 20


def test_the_example_case():
    (entry,) = tomllib.loads(example("docs/extending.md", "toml"))["reduce"]
    assert ReduceCase(**entry).bytes == 4 * 3152 * (197 + 1)


@pytest.mark.usefixtures("_own_variants")
def test_the_example_variant(one_queue):
    exec(example("docs/extending.md", "python"), dict(vars(variants)))
    for shape in ((9,), (90, 90)):
        check_reduce(one_queue, reducible_values(shape, np.float32, "sum"), "sum", None, "tree_when_large")


def test_the_example_settings(tmp_path):
    (tmp_path / "pyproject.toml").write_text(example("docs/gate.md", "toml"))
    shown, default = read_settings([tmp_path], "the"), Settings()
    assert (shown.budget, shown.source_roots) == (default.budget, default.source_roots)
    assert all(
        shown.rules.threshold_of(level) == default.rules.threshold_of(level) for level in ALARM_CHANCES
    )


def test_the_example_settings_of_a_command(tmp_path):
    (tmp_path / "pyproject.toml").write_text(example("docs/adopting.md", "toml"))
    assert read_settings([tmp_path], "the").suite.targets == ("./driver gemm", "./driver reduce")


def test_the_documented_looks():
    assert (
        f"{', '.join(map(str, LOOKS[:-1]))} and {LOOKS[-1]}" in (CHECKOUT / "docs/statistics.md").read_text()
    )


def test_the_example_data_frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values, names = seeded(1, 3, 20).values, {}
    import_folder(write_folder(tmp_path / "results", values), ".kernelgate/results.sqlite", "numpy")
    exec(example("docs/store.md", "python"), names)
    assert names["medians"].tolist() == np.median(values, axis=0).tolist()
