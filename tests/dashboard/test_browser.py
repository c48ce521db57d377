"""The real command, read in Chromium."""

import csv
import itertools
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

from calibration.browser import serving, wait_until_drawn
from kernelgate.dashboard.navigation import PAGES
from kernelgate.store.acknowledgements import read_acknowledgements
from kernelgate.store.database import Database
from tests.support.branches import Branch
from tests.support.pages import command_report
from tests.support.programs import require_program
from tests.support.results import contest, store
from tests.support.showcase import HOSTILE, RESULTS, store_gate, store_history, store_peers

pytestmark = pytest.mark.sweep
expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    chromium, db = require_program("chromium"), tmp_path_factory.mktemp("site") / "results.sqlite"
    store_history(db, HOSTILE)
    store_gate(db)
    store_peers(db)
    store(db, RESULTS + contest("odd.time_it", **{"<i>case</i>": {"slow": 4, HOSTILE[:49]: 1}}))
    with serving(db, db.parent) as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        context = browser.new_context(base_url=server.url, viewport={"width": 1400, "height": 1000})
        context.set_default_timeout(120_000)
        yield SimpleNamespace(db=db, url=server.url, context=context)


@pytest.fixture
def page(site):
    requested = []
    with site.context.new_page() as opened:
        opened.on("request", lambda request: requested.append(request.url))
        yield opened
    assert [each for each in requested if not each.startswith((site.url, "data:", "blob:"))] == []


def choose(page, label, option):
    wait_until_drawn(page)
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option, exact=True).click()


def test_a_chosen_baseline_goes_into_the_link_and_the_csv(site, page, tmp_path):
    (report,) = command_report(site.db, tmp_path, "variants", "--baseline", "b")["benchmarks"]
    best = report["ranking"][0]["speedup"]
    answer = (
        f"a is fastest in geomean over 2 cases: {best['ratio']:.2f}x [{best['low']:.2f}, {best['high']:.2f}]"
    )
    page.goto("/variants")
    choose(page, "Baseline", "b")
    expect(page.locator("h1")).to_contain_text(answer)
    page.wait_for_url("**baseline=b**")
    page.reload()
    expect(page.locator("h1")).to_contain_text(answer)
    expect(page.locator(".heatmap-label", has_text="failed")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").first.click()
    with download.value.path().open(encoding="utf-8") as file:
        assert float(next(csv.DictReader(file))["speedup_low"]) == best["low"]
    page.context.grant_permissions(["clipboard-read"])
    page.get_by_role("button", name="Copy").click()
    assert f"\n| `a` | {best['ratio']:.2f}x [" in page.evaluate("navigator.clipboard.readText()")
    choose(page, "Benchmark", "odd.time_it")
    expect(page.locator(".xtick text").first).to_have_text(HOSTILE[:49])
    expect(page.locator(".ytick text").last).to_have_text("<i>case</i>")


def test_every_page_is_a_click_away_and_an_event_leads_to_its_samples(site, page):
    page.emulate_media(color_scheme="dark")
    page.goto("/overview")
    expect(page.locator("h1")).to_contain_text("kernelgate needs")
    expect(page.get_by_text("Page not found")).to_have_count(0)
    for title, start in zip(
        PAGES,
        (
            "kernelgate needs",
            "a is fastest",
            "kernelgate has no search",
            "It last",
            "Verdict",
            "The worst regression",
            "auto runs",
        ),
        strict=True,
    ):
        page.get_by_role("link", name=title, exact=True).first.click()
        expect(page.locator("h1")).to_contain_text(start)
        page.wait_for_url(f"**/{'' if title == 'Overview' else title.lower()}?project=**")
        wait_until_drawn(page)
    for start in ("The worst regression", "Verdict"):
        page.go_back()
        expect(page.locator("h1")).to_contain_text(start)
        wait_until_drawn(page)
    page.set_viewport_size({"width": 1400, "height": 700})
    page.goto("/regressions")
    page.locator(".kg.cases a").first.click()
    expect(page.locator("h1")).to_contain_text("It last changed within c019..c020")
    wait_until_drawn(page)
    page.locator(".scatterlayer .point").nth(5).click(force=True)
    expect(page.get_by_role("heading", name="at c005")).to_be_in_viewport()
    expect(page.get_by_role("heading", name="Samples")).to_be_in_viewport()
    expect(page.locator(".kg.environment")).to_contain_text("driver 3.1")
    page.wait_for_url("**point=**")


def test_a_typed_shape_is_drawn_and_goes_into_the_link(page):
    page.goto("/heuristics?workers=2")
    wait_until_drawn(page)
    page.get_by_label("Shape").fill("3 x 197")
    page.keyboard.press("Enter")
    page.wait_for_url("**shape=3+x+197**")
    expect(page.locator(".annotation-text").first).to_contain_text("no split, 3 tasks, 25% idle")
    expect(page.locator(".kg.listings ins")).to_contain_text("split=auto, concurrency=2")


def test_a_click_is_one_step_back_in_whichever_order_the_url_is_written(page):
    page.goto("/compare")
    page.wait_for_url("**/compare?project=**")
    page.wait_for_function("history.hasOwnProperty('pushState')")
    left = page.url
    path_first = ["/variants", "/variants?view=map"]
    old_query_first = ["/compare?head=late", "/variants?head=late", "/variants?view=map"]
    new_query_first = ["/compare?view=map", "/variants?view=map"]
    for writes in (path_first, old_query_first, new_query_first):
        wait_until_drawn(page)
        page.locator("h1").click()
        page.evaluate("writes => writes.forEach(url => history.pushState({}, '', url))", writes)
        assert page.evaluate("location.pathname + location.search") == "/variants?view=map"
        page.go_back()
        assert page.url == left, writes


def test_a_changed_control_is_one_step_back(page):
    page.goto("/variants")
    page.wait_for_url("**baseline=slow**")
    page.wait_for_function("history.hasOwnProperty('pushState')")
    choose(page, "Baseline", "b")
    page.wait_for_url("**baseline=b**")
    page.go_back()
    assert "baseline=slow" in page.url


def test_acknowledging_is_for_this_machine_alone(site, page, tmp_path):
    page.goto("/regressions")
    page.get_by_placeholder("Why is this accepted?").fill(HOSTILE)
    page.get_by_role("button", name="Acknowledge").dblclick(delay=60)
    expect(page.get_by_role("heading", name="c020: acknowledged")).to_be_visible()
    wait_until_drawn(page)
    expect(page.get_by_text("needs a note")).to_have_count(0)
    with Database(str(site.db)) as database:
        assert [each.note for each in read_acknowledgements(database, "kernelgate")] == [HOSTILE]
    events = command_report(site.db, tmp_path, "changes")["events"]
    assert [each["note"] for each in events if each["state"] == "acknowledged"] == [HOSTILE]
    page.set_extra_http_headers({"X-Forwarded-For": "192.0.2.1"})
    page.reload()
    expect(page.get_by_text("Acknowledging is off")).to_be_visible()
    expect(page.get_by_role("button", name="Acknowledge")).to_have_count(0)


def boxes(page, selector):
    return page.locator(selector).evaluate_all(
        "all => all.map(each => each.getBoundingClientRect().toJSON())"
    )


def overlap(a, b):
    return (
        a["left"] < b["right"]
        and b["left"] < a["right"]
        and a["top"] < b["bottom"]
        and b["top"] < a["bottom"]
    )


def test_on_a_phone_no_number_of_the_heat_map_overlaps_another_and_no_toolbar_covers_a_legend(page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto("/variants?benchmark=suite.Op.time_call")
    expect(page.locator(".heatmap-label", has_text="failed")).to_be_visible()
    labels = [each for each in boxes(page, ".heatmap-label") if each["width"]]
    assert len(labels) >= 11
    assert not any(itertools.starmap(overlap, itertools.combinations(labels, 2)))
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    for path in ("/variants?view=intervals", "/roofline"):
        page.goto(path)
        page.locator(".legend").hover(force=True)
        page.get_by_role("button", name="Fullscreen").click(trial=True)
        (toolbar,), (legend,) = boxes(page, ".modebar"), boxes(page, ".legend")
        assert toolbar["width"] > 0
        assert not overlap(toolbar, legend)


def test_a_note_typed_before_a_night_narrowed_its_event_is_saved(site, page, tmp_path):
    branch = Branch(site.db, {"a": 1}, *[{"a": 3}] * 3, project="narrowed").measure(0).pair(0, 3).measure(3)
    page.goto("/regressions?project=narrowed")
    page.get_by_placeholder("Why is this accepted?").fill("Meant")
    expect(page.get_by_role("heading", name="c0de3: open")).to_be_visible()
    branch.measure(1, 2)
    with site.context.new_page() as other:
        other.goto("/regressions?project=narrowed&event=c0de3")
        expect(other.get_by_role("heading", name="c0de1: open")).to_be_visible()
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.get_by_role("heading", name="c0de1: acknowledged")).to_be_visible()
    (event,) = command_report(site.db, tmp_path, "changes", "--project", "narrowed")["events"]
    assert event["note"] == "Meant"
