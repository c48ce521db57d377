"""The HTML report, opened from its file in Chromium, with no network."""

import pytest
import typer.main
from playwright.sync_api import expect, sync_playwright

from kernelgate.cli.main import app
from tests.gate.test_explanations import SLEEP, project
from tests.support.commands import kernelgate
from tests.support.programs import require_program
from tests.support.projects import SUITE, gate, library, two_folders
from tests.support.results import store
from tests.support.showcase import RESULTS

pytestmark = pytest.mark.inline_workers

MARKUP = "</td><script>document.title='hit'</script><img src=//example.invalid/x>\"'&amp;"


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=require_program("chromium"))
        opened, trouble = browser.new_context(offline=True).new_page(), []
        opened.on("request", lambda each: each.url.startswith("file:") or trouble.append(each.url))
        opened.on("console", lambda each: trouble.append(each.text))
        opened.on("pageerror", trouble.append)
        yield opened
    assert trouble == []


def test_every_command_that_writes_markdown_writes_html():
    commands = typer.main.get_command(app).commands.values()
    taken = [{name for each in command.params for name in each.opts} for command in commands]
    assert [("--html" in each) for each in taken] == [("--markdown" in each) for each in taken]


def test_an_error_replaces_an_earlier_page(tmp_path):
    two_folders(tmp_path)
    (tmp_path / "page.html").write_text("Verdict: pass")
    gate(tmp_path, "--bench", "<b>", "--html", "page.html", code=2)
    assert "<h1>No verdict</h1>" in (tmp_path / "page.html").read_text()
    assert "&lt;b&gt;" in (tmp_path / "page.html").read_text()


@pytest.mark.sweep
def test_a_gates_page(tmp_path, page):
    both, head = project(*SLEEP)
    costs = {MARKUP: 1.0, "x": 9e-4, "y": 2e-6}
    names = {"benchmarks/d.py": SUITE.format(names=list(costs))}
    two_folders(
        tmp_path,
        {**both, **names, **library(**costs)},
        head={**head, **library(a1=11, **costs)},
        with_suites=False,
    )
    report = gate(tmp_path, "--html", "page.html", code=1)
    page.goto((tmp_path / "page.html").as_uri())
    expect(page.locator("h1")).to_have_text("Verdict: regression")
    assert page.title() == "kernelgate: Verdict: regression"

    plot = page.locator(".intervals")
    slow, level = (
        plot.locator(f"span:text-is('{name}') + svg circle").bounding_box()
        for name in ("c.time_it", "suite d")
    )
    assert slow["x"] > level["x"] + 100
    expect(plot).to_contain_text(repr(MARKUP))

    table = page.locator("h3:text('Every measured case') + div table")
    for order in (["2.00 us", "100 us", "900 us", "1.00 s"], ["1.00 s", "900 us", "100 us", "2.00 us"]):
        table.get_by_role("button", name="base").click()
        expect(table.locator("td:nth-child(3)")).to_have_text(order)
    rounds = table.locator("tr", has_text="c.time_it").locator(".rounds")
    expect(rounds.locator("circle")).to_have_count(report["measuring"]["rounds"])
    rounds.locator("summary").click()
    expect(rounds).to_contain_text("11.0x, 11.0x")

    expect(page.locator("ol li").first).to_have_text(report["explanations"][0]["causes"][0]["text"])
    whole, handle = (
        page.locator(".flame [title]", has_text=name) for name in ("one call", "parse (part.py:8)")
    )
    assert "213, 94, 0" in handle.evaluate("frame => getComputedStyle(frame).backgroundColor")
    handle.click()
    assert handle.bounding_box()["width"] == pytest.approx(whole.bounding_box()["width"], abs=1)


@pytest.mark.sweep
def test_a_rankings_page_has_intervals_and_rounds(tmp_path, page):
    store(tmp_path / "db", RESULTS)
    kernelgate("variants", "--db", "db", "--html", "page.html", cwd=tmp_path)
    page.goto((tmp_path / "page.html").as_uri())
    assert page.locator("h3:text('Ranking') + div circle").count() >= 2
    assert page.locator("h3:text('Every result') + div .rounds circle").count() > 4
