"""The Variants page ranks combinations as the command does."""

import itertools

import pytest

from kernelgate.store.records import Method
from tests.support.commands import refusal
from tests.support.pages import Page, command_report, markdown_tables, start
from tests.support.results import GPU, NOISE, store, timed

BLOCKS = ("<b>|*", "wide")


@pytest.fixture(autouse=True)
def _tiles(file):
    results = [
        timed(
            "s.time_tiles",
            params={"block": block, "unroll": unroll, "n": n},
            rounds=[[n * len(block) / unroll * factor] for factor in NOISE],
            method=Method(f"{n:016x}"),
        )
        for block, unroll, n in itertools.product(BLOCKS, (1, 2), (10, 100))
    ]
    store(file, results, device=GPU)
    store(file, results)
    start(file)


@pytest.mark.parametrize(
    ("query", "options"),
    [
        ({}, ()),
        ({"view": "size"}, ("--axis", "unroll", "--axis", "block")),
        ({"axis": "unroll", "axis2": "block", "view": "intervals"}, ()),
        ({"axis2": "-"}, ("--axis", "block")),
        ({"axis3": "n"}, ("--axis", "block", "--axis", "unroll", "--axis", "n")),
        ({"baseline": "block=wide unroll=2"}, ("--baseline", "block=wide,unroll=2")),
        ({"view": "devices"}, ("--across-devices",)),
    ],
)
def test_the_page_has_the_commands_tables(file, tmp_path, query, options):
    page, report = Page("Variants", **query), command_report(file, tmp_path, "variants", *options)
    assert markdown_tables(page.commands[-1]) == markdown_tables(report["markdown"]) != {}


def test_the_page_opens_on_the_axes_of_the_run():
    page = Page("Variants")
    assert page.answer.startswith("block=wide unroll=2 is fastest in geomean over 2 cases: 2.50x")
    assert f"block={BLOCKS[0]} unroll=1" in [row["block x unroll"] for row in page.table("ranking")]
    assert page.choose("axis2", "-").reload().answer.startswith("wide is fastest in geomean over 4 cases")


def test_a_testbed_is_ranked_alone(file):
    line = refusal("variants", "--axis", "block", "--axis", "device", "--db", file, cwd=file.parent)
    assert "--axis device cannot be combined" in line
