import json
import socket
import subprocess
import time

import pytest
from playwright.sync_api import expect, sync_playwright
from streamlit.testing.v1 import AppTest

from tests.support.commands import CHECKOUT, COMMAND
from tests.support.programs import require_program
from tests.support.results import GPU, contest, store

RESULTS = contest(
    big={"slow": 8e-3, "a": [1e-3, 1.1e-3, 1e-3, 1e-3, 1.05e-3, 0.9e-3], "b": 2e-3},
    small={"slow": 2e-6, "a": 1e-6, "b": "failed"},
)


@pytest.fixture
def db(tmp_path, monkeypatch):
    monkeypatch.setenv("KERNELGATE_DB", str(tmp_path / "db"))
    return tmp_path / "db"


def open_page(**query):
    page = AppTest.from_file(CHECKOUT / "dashboard/kernelgate/dashboard/app.py", default_timeout=60)
    page.query_params.update(query)
    page.run()
    assert not page.exception
    return page


def cases(page):
    return page.dataframe[1].value.set_index(["case", "variant"])


def test_speedups_with_intervals_in_the_table_and_the_chart(db):
    store(db, RESULTS)
    page = open_page()
    assert cases(page).loc["big", "a"][["outcome", "speed-up"]].tolist() == ["win", "8.11x [7.46, 8.82]"]
    assert cases(page).loc["small", "b"][["outcome", "reason"]].tolist() == ["failed", "it failed"]
    figure = json.loads(page.get("plotly_chart")[0].proto.spec)
    (trace,) = [each for each in figure["data"] if each["name"] == "a" and "error_x" in each]
    assert trace["x"] == pytest.approx([8.11, 2], abs=0.005)
    assert trace["x"][0] + trace["error_x"]["array"][0] == pytest.approx(8.82, abs=0.005)
    assert trace["x"][0] - trace["error_x"]["arrayminus"][0] == pytest.approx(7.46, abs=0.005)
    assert figure["layout"]["xaxis"]["type"] == "log"


def test_the_baseline_is_chosen_and_kept_in_the_url(db):
    store(db, RESULTS)
    page = open_page()
    page.selectbox(key="baseline").select("b").run()
    assert cases(page).loc["big", "slow"]["speed-up"].startswith("0.250x")
    assert cases(open_page(**page.query_params)).equals(cases(page))


def test_devices_are_apart_and_new_runs_appear(db):
    store(db, RESULTS)
    page = open_page()
    store(db, contest(big={"slow": 500, "a": 1}), device=GPU)
    assert len(page.run().selectbox(key="device").options) == 2
    assert cases(open_page())["speed-up"].tolist() == ["1.00x [1.00, 1.00]", "500x [500, 500]"]


def test_a_stale_link_shows_the_latest(db):
    store(db, RESULTS)
    assert len(cases(open_page(device="gone", run="gone", benchmark="gone", baseline="gone"))) == 6


@pytest.mark.parametrize("content", ["no file", "foreign", "no results"])
def test_nothing_to_show_is_explained(db, content):
    if content == "foreign":
        db.write_text("something else altogether")
    if content == "no results":
        store(db, [], finished_at=None)
    assert len(open_page().info) == 1


def test_a_run_in_which_everything_failed_still_shows(db):
    store(db, contest(big={"slow": "failed", "a": "skipped"}))
    assert cases(open_page())["outcome"].tolist() == ["failed", "skipped"]


def wait_for_port(port):
    for _ in range(600):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    pytest.fail("the dashboard did not start")


def test_in_a_real_browser(db):
    chromium = require_program("chromium")
    name = "*x* <b>y</b> :red[z] $1$ www.example.test :smile:"
    store(db, contest(**{"<i>case</i>": {"slow": 4, name: 1}}))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = subprocess.Popen([*COMMAND, "dashboard", "--port", str(port)], cwd=db.parent)
    try:
        wait_for_port(port)
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=chromium).new_page()
            requested = []
            page.on("request", lambda request: requested.append(request.url))
            page.goto(f"http://127.0.0.1:{port}")
            expect(page.locator(".scatterlayer .errorbar")).to_have_count(2, timeout=90_000)
            headline = page.locator("strong").first.inner_text()
            assert headline == f"{name} leads in geomean over 1 case: 4.00x [4.00, 4.00] the speed of slow."
            assert page.locator("strong a").count() == 0
            assert page.locator(".legendtext").all_text_contents() == ["slow", name]
            assert page.locator(".ytick").all_text_contents() == ["<i>case</i>"]
            assert [
                url for url in requested if not url.startswith((f"http://127.0.0.1:{port}", "data:", "blob:"))
            ] == []
    finally:
        server.terminate()
        server.wait()
