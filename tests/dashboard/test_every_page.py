import csv
import hashlib
import io
from dataclasses import replace

import pytest

from kernelgate.analysis.estimates import Ratio
from kernelgate.dashboard.links import conditions_id
from kernelgate.dashboard.navigation import PAGES
from kernelgate.reports import numbers
from kernelgate.reports.csv_text import to_csv
from kernelgate.reports.document import Name, Table, columns
from kernelgate.store.facts import CaseFacts
from tests.support.pages import Page, start
from tests.support.results import GPU, contest, make_run, measured, store
from tests.support.sampling import sample
from tests.support.searches import store_search
from tests.support.showcase import HOSTILE, RESULTS, store_gate, store_history, store_peers

TABS = {
    "Variants": ("map", "intervals", "pair", "size", "devices"),
    "Tuning": ("winners", "parameters"),
    "Roofline": ("roofline", "share", "peers"),
}


def every_view(**query):
    return {
        (title, tab): Page(title, **({"view": tab} if tab else {}) | query)
        for title in PAGES
        for tab in TABS.get(title, [""])
    }


def test_with_no_database_each_page_says_how_to_get_results(file):
    start(file)
    pages = [Page(title) for title in PAGES]
    assert {page.answer for page in pages} == {"There are no results yet."}
    assert all("kernelgate run --quick" in page.text for page in pages)
    assert not file.exists()
    store(file, RESULTS)
    assert pages[1].reload().answer.startswith("a is fastest")


def test_a_database_that_turns_into_something_else_is_named(file):
    store(file, RESULTS)
    start(file)
    file.write_text("something else altogether")
    page = Page("Variants")
    assert page.answer == "This cannot be shown."
    assert file.name in page.text


def bare(value, unit="seconds"):
    return [replace(measured("", "", [value] * 3), params={}, facts=CaseFacts(), unit=unit)]


def signed():
    return [
        replace(each, unit="points")
        for each in contest(x={"slow": [-1.0] * 3, "a": [0.0] * 3, "b": [2.0] * 3})
    ]


@sample(
    ("results", "expected"),
    [
        (RESULTS, "a is fastest in geomean"),
        (bare(1), "suite.Op.time_call has no variants to rank."),
        (bare(0, "widgets"), "suite.Op.time_call has no variants to rank."),
        (signed(), "Only b has a value"),
        (contest(big={"slow": "failed", "a": "skipped"}), "Nothing has a time"),
        ([], "No case has ended"),
    ],
    kept=2,
    ids=["variants", "no variants", "a zero", "signed values", "all failed", "nothing"],
)
def test_one_run_gives_every_view_an_answer(file, results, expected):
    store(file, results)
    start(file)
    answers = {view: page.answer for view, page in every_view().items()}
    assert answers["Variants", "map"].startswith(expected)
    assert answers["Compare", ""] == "There is nothing before this to compare it with."
    assert answers["Roofline", "share"] == "kernelgate has no measured ceilings or peers."


@pytest.mark.parametrize("fill", [store_gate, store_peers])
def test_a_project_with_no_plain_run_is_led_to_the_page_that_has_it(file, fill):
    fill(file)
    start(file)
    pages = every_view()
    assert pages["History", ""].links.keys() == {"Compare", "Roofline", "Tuning"}
    assert all(page.answer for page in pages.values())


def test_a_stale_link_shows_the_default_and_says_so(file):
    store_history(file)
    store_peers(file)
    store_gate(file)
    start(file)
    keys = (
        "setting",
        "run",
        "benchmark",
        "baseline",
        "axis",
        "head",
        "base",
        "gate",
        "event",
        "point",
        "suite",
        "view",
    )
    for title in PAGES:
        fresh, stale = Page(title), Page(title, **dict.fromkeys(("project", *keys), "gone"))
        assert (stale.answer, stale.query) == (fresh.answer, fresh.query)
        assert all(f"{key} 'gone'" in stale.text for key in ("project", *keys) if key in fresh.query)
        assert "This link names project 'gone'" in stale.text
        assert "This link" not in fresh.text


def test_names_stay_text_and_nothing_is_written(file):
    store_history(file, HOSTILE, "javascript:alert(1)", case=lambda row, night: {"benchmark": HOSTILE})
    store_gate(file, HOSTILE)
    store_peers(file, HOSTILE, HOSTILE)
    store_search(file, HOSTILE)
    store(file, contest(HOSTILE, **{HOSTILE: {"slow": 4, HOSTILE: 1, "a": "failed"}}))
    before = file.read_bytes()
    start(file)
    pages = every_view()
    for page in pages.values():
        assert not {each.tag for each in page.html.iter()} & {"b", "img"}
        assert not page.outside_links
        for chart in page.charts:
            # What a click hands back is never drawn.
            drawn = [chart["layout"], *(trace | {"customdata": None} for trace in chart["data"])]
            assert "<img" not in str(drawn)
        assert not page.app.markdown
    assert {title for (title, _), page in pages.items() if HOSTILE in page.text} == PAGES.keys()
    assert file.read_bytes() == before


def test_a_csv_has_the_tables_rows_with_whole_numbers_and_no_formula():
    rows = [
        [Name('=1+1,"x"'), numbers.amount(-1 / 3), [numbers.ratio(Ratio(2 / 3, 0.5, 1)), " on 1 of 2"], "-"],
        [Name("y"), "failed", numbers.ratio(Ratio(5)), ""],
    ]
    table = Table("key", "Title", columns("name", "time", "gain", "empty"), rows, list, limit=1)
    assert list(csv.reader(io.StringIO(to_csv(table)))) == [
        ["name", "time", "time_unit", "time_note", "gain", "gain_low", "gain_high", "gain_note"],
        ['\'=1+1,"x"', repr(-1 / 3), "seconds", "", repr(2 / 3), "0.5", "1", "on 1 of 2"],
        ["y", "", "", "failed", "5", "", "", ""],
    ]


def test_roofline_holds_cases_against_the_ceiling_that_binds_them_and_the_best_peer_that_takes_arguments(
    file,
):
    store_peers(file)
    start(file)
    page = Page("Roofline")
    assert page.answer == (
        "auto runs at 2.00x [2.00, 2.00] the speed of the best peer, in geomean over 2 cases, "
        "and reaches 50% of the device's ceiling in the median case."
    )
    assert [(row["case"], row["share of the ceiling"]) for row in page.table("under")] == [
        ("dense", "20% of compute"),
        ("stream", "50% of copy"),
        ("cached", "1000% of copy, in cache"),
    ]
    roof, _, ours, *_ = page.charts[0]["data"]
    assert (roof["x"][1], roof["y"][1]) == pytest.approx((10, 1000))
    assert list(zip(ours["x"], ours["y"], strict=True)) == [
        pytest.approx(point) for point in ((0.1, 5), (0.1, 100), (1000, 200))
    ]
    assert ours["marker"]["symbol"][:2] == ["circle", "circle-open"]
    assert ours["hovertext"][1].endswith("1000% of copy, in cache")
    assert page.choose("suite", "one").answer.startswith("auto runs at 4.00x")


def test_a_gate_is_what_compare_opens_until_two_runs_are_alike(file):
    store_gate(file)
    for tier in ("quick", "full"):
        store(file, RESULTS[:3], tier=tier)
    start(file)
    assert Page("Compare").answer.startswith("Verdict: regression")
    assert "too early" in Page("Overview").answer
    store(file, RESULTS, tier="full")
    assert Page("Compare").query["gate"] == "none"


def test_no_project_is_called_healthy_before_a_step_could_be_found(file):
    store(file, RESULTS[:3])
    store(file, RESULTS[:3], device=GPU, commit="decade")
    start(file)
    for commit in ("a1", "a2", "a3", "a4", "a5"):
        assert all("too early" in Page(title).answer for title in ("Overview", "Regressions"))
        store(file, RESULTS[:3], device=GPU, commit=commit)
        start(file)
    assert Page("Regressions").answer.startswith("Nothing needs attention")


@pytest.mark.parametrize(
    ("run", "key"),
    [
        ({"kind": "nightly"}, ("box", "Some CPU", "py3.11", "nightly", "full", "mean")),
        ({"protocol": "median", "device": None}, ("box", None, "py3.11", "run", "full")),
    ],
)
def test_the_setting_in_a_shared_link_keeps_its_value(run, key):
    assert conditions_id(make_run(**run).conditions) == hashlib.sha256(ascii(key).encode()).hexdigest()[:8]
