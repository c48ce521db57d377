"""Every page's figures are those of its command."""

import shlex

import pytest

from kernelgate.history.results import open_projects
from kernelgate.reports.markdown import markdown
from kernelgate.reports.peers import PeerReport, peer_blocks
from kernelgate.store.database import Database
from kernelgate.store.records import Described
from tests.support.branches import Branch
from tests.support.histories import rows_of
from tests.support.pages import Page, command_report, markdown_tables, start
from tests.support.results import GPU, contest, measured, store
from tests.support.showcase import RESULTS, store_gate, store_history, store_peers


def assert_same(page, text, *titles):
    """A page shows the first rows of a long table, and the command may show fewer or more."""
    expected, shown = markdown_tables(text), page.tables
    assert shown.keys() & expected.keys() >= set(titles)
    for title in shown.keys() & expected.keys():
        rows = min(len(shown[title]), len(expected[title]))
        assert rows > 1
        assert shown[title][:rows] == expected[title][:rows], title


@pytest.mark.parametrize(
    ("query", "options", "titles"),
    [
        ({}, (), ("Ranking", "Winner of each case", "Speed-up over the baseline")),
        ({"baseline": "b", "view": "intervals"}, ("--baseline", "b"), ("Ranking",)),
        ({"view": "pair", "a": "b", "b": "slow"}, ("--variant", "b", "--variant", "slow"), ("Ranking",)),
        ({"axis": "device"}, ("--axis", "device"), ("Ranking", "Winner of each case")),
        ({"view": "devices"}, ("--across-devices",), ("Ranking on each testbed", "Winner of each case")),
        ({"p.case": "small"}, ("--bench", "small"), ("Ranking",)),
    ],
)
def test_variants(file, tmp_path, query, options, titles):
    store(file, contest(big={"slow": 500, "a": 5, "b": 1}), device=GPU)
    store(file, RESULTS)
    start(file)
    page, report = Page("Variants", **query), command_report(file, tmp_path, "variants", *options)
    assert_same(page, report["markdown"], *titles)
    assert markdown_tables(page.commands[-1]) == markdown_tables(report["markdown"])
    assert page.answer in page.commands[-1].replace("`", "")


def test_a_models_time(file, tmp_path):
    use = {"model": "bert", "count": 3, "table": "suite", "calls": 3}
    store(file, [measured("c", name, time, use=use) for name, time in (("auto", 2), ("mine", 1))])
    start(file)
    assert_same(
        Page("Variants"), command_report(file, tmp_path, "variants")["markdown"], "Time weighted by count"
    )


def test_both_take_runs_with_other_details_for_one_testbed(file, tmp_path):
    store(file, contest("one.time_it", c={"slow": 2, "a": 1}))
    store(file, contest("two.time_it", c={"slow": 2, "a": 1}), machine=Described("box", {"cores": 4}))
    start(file)
    ranked = {each["benchmark"] for each in command_report(file, tmp_path, "variants")["benchmarks"]}
    assert ranked == Page("Variants").options("benchmark").keys() == {"one.time_it", "two.time_it"}


@pytest.mark.parametrize("fill", [store_gate, store_history])
def test_compare(file, tmp_path, fill):
    fill(file)
    start(file)
    page = Page("Compare", **({"head": "c020"} if fill is store_history else {}))
    report = command_report(file, tmp_path, *shlex.split(page.commands[-1])[1:])
    assert page.answer.startswith(f"Verdict: {report['verdict']}.")
    assert_same(page, report["markdown"], "Suites", "Worst cases")


def test_overview_regressions_and_history(file, tmp_path):
    branch = Branch(
        file, {"a": 1, "b": 1, "c": 1}, {"a": 2, "b": "failed", "c": 1}, {"a": 2, "b": "failed", "c": 4}
    )
    branch.measure(0).pair(0, 1).measure(1).pair(1, 2, noise=0.5, rounds=2).measure(2)
    start(file)
    report = command_report(file, tmp_path, "changes")
    health = "Not running when last tried", "Slowdowns that are not ruled out"
    overview, history = Page("Overview"), Page("History")
    assert overview.answer == report["health"][0]["answer"]
    assert_same(overview, report["markdown"], *health)
    assert overview.tables["Open regressions"] == markdown_tables(report["markdown"])["Events, newest first"]
    assert_same(
        Page("Regressions"), report["markdown"], *health, "Events, newest first", "Its cases, worst first"
    )
    assert [row["ratio"] for row in history.table("changes")] == [
        f"{each['ratio']:.3f}x" for each in report["changes"]
    ]
    exported = [
        row["value"] for row in rows_of(file) if (row["kind"], row["benchmark"]) == ("nightly", "s.time_a")
    ]
    assert history.charts[0]["data"][2]["y"] == exported


def test_roofline(file):
    run = store_peers(file)
    start(file)
    with Database(str(file)) as database:
        (results,) = open_projects(database, None)
        printed = markdown(list(peer_blocks(PeerReport.of(run, results.read(run)))))
    page = Page("Roofline")
    assert printed.replace("`", "").startswith(page.answer)
    assert page.tables == markdown_tables(printed)
