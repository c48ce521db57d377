"""Times the dashboard in Chromium, on 2 million measurements: `python -m calibration.pages`."""

import argparse
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from playwright.sync_api import Browser, Page, sync_playwright

from calibration import histories
from calibration.browser import Server, serving, serving_module, wait_until_drawn
from calibration.ports import free_port

_SHAPES = ((3200, 625), (426, 4700))
_LIMITS = {"first_visit": 2, "cold": 2, "change": 0.5, "megabytes": 1000}
_REPEATS = 3
_QUIET_MS = 1500

# Each page's path, and the select box that is changed on it.
_PAGES = {
    "Overview": ("", "Rows"),
    "Variants": ("variants", "Benchmark"),
    "History": ("history", "Benchmark"),
    "Compare": ("compare", "Head"),
    "Regressions": ("regressions", "Event"),
    "Roofline": ("roofline", "Suite"),
}

# A page is drawn once the frame with its last change has been painted.
_WATCH = """
    window.drawnAt = window.clickedAt = 0;
    addEventListener("click", () => clickedAt = performance.now(), true);
    new MutationObserver(changes => {
        if (changes.some(each => each.target.closest?.("[data-testid=stMain]")))
            requestAnimationFrame(() => setTimeout(() => drawnAt = performance.now()));
    }).observe(document, {childList: true, subtree: true});
"""


# What Streamlit and Plotly take by themselves.
_BARE_APP = """
import streamlit as st
st.title("Bare")
st.plotly_chart({"data": [{"type": "scatter", "x": [0], "y": [st.selectbox("Point", range(3))]}]})
"""
_BARE_OPTIONS = (
    "--server.address=127.0.0.1",
    "--server.headless=true",
    "--server.fileWatcherType=none",
    "--browser.gatherUsageStats=false",
    "--logger.hideWelcomeMessage=true",
)

Start = Callable[[], AbstractContextManager[Server]]


class Timing(NamedTuple):
    start: float
    first_visit: float
    """The first page of a new server, in a browser that has cached nothing."""
    cold: float
    """The first page of a new server, in a browser that has been there before."""
    change: float
    megabytes: float


def _fill(scratch: Path, series: int, nights: int) -> Path:
    """A seeded history, and a real run beside the peers for Roofline."""
    folder = histories.write_folder(scratch / "history", histories.seeded(1, series, nights).values)
    db = scratch / "results.sqlite"
    for arguments in (["import", str(folder)], ["peers", "--quick", "--rounds", "3"]):
        command = [sys.executable, "-m", "kernelgate.cli", *arguments, "--project", "seeded", "--db", str(db)]
        subprocess.run(command, check=True, capture_output=True)
    return db


def _drawn_since(page: Page, moment: str) -> float:
    page.locator(".main-svg").first.wait_for()
    page.wait_for_function(f"drawnAt > {moment}", polling=200)
    wait_until_drawn(page)
    page.wait_for_function(f"performance.now() - drawnAt > {_QUIET_MS}", polling=200)
    if page.get_by_test_id("stException").count():
        raise RuntimeError(f"{page.url} raised")
    return float(page.evaluate(f"drawnAt - {moment}")) / 1000


def _timing(browser: Browser, start: Start, path: str, control: str) -> Timing:
    with browser.new_page(viewport={"width": 1400, "height": 1000}) as page:
        page.add_init_script(_WATCH)
        with start() as server:
            page.goto(f"{server.url}/{path}")
            first_visit = _drawn_since(page, "0")
            page.goto("about:blank")
        with start() as server:
            page.goto(f"{server.url}/{path}")
            cold = _drawn_since(page, "0")
            page.get_by_role("combobox", name=re.compile(rf"\b{control}$")).first.click()
            page.get_by_role("option", selected=False).nth(1).click()
            change = _drawn_since(page, "clickedAt")
            return Timing(server.start_seconds, first_visit, cold, change, _peak_megabytes(server.pid))


def _row(browser: Browser, title: str, start: Start, path: str, control: str) -> Timing:
    trials = [_timing(browser, start, path, control) for _ in range(_REPEATS)]
    found = Timing(*map(statistics.median, zip(*trials, strict=True)))
    seconds = " | ".join(f"{each:.2f} s" for each in found[:-1])
    print(f"| {title} | {seconds} | {found.megabytes:.0f} MB |", flush=True)
    return found


def _peak_megabytes(pid: int) -> float:
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text(encoding="utf-8"))
    return int(kibibytes) * 1024 / 1e6


def _report(browser: Browser, db: Path) -> list[str]:
    """Prints a table, and gives the misses."""
    port, bare = free_port(), db.with_name("bare.py")  # One port, since a browser caches by address.
    start = partial(serving, db, db.parent, port)
    with start() as server:
        first = server.start_seconds, _peak_megabytes(server.pid)
    print(f"The first start, which searches for changes: {first[0]:.0f} s, {first[1]:.0f} MB.\n")
    print("| Page | Start | First visit | Cold | After a change | Memory |", "| --- " * 6 + "|", sep="\n")
    bare.write_text(_BARE_APP, encoding="utf-8")
    arguments = ("streamlit", "run", str(bare), *_BARE_OPTIONS, f"--server.port={port}")
    _row(
        browser, "Streamlit with one point", partial(serving_module, db.parent, port, *arguments), "", "Point"
    )
    missed = ["the first start's memory"] if first[1] >= _LIMITS["megabytes"] else []
    for title, (path, control) in _PAGES.items():
        found = _row(browser, title, start, path, control)
        missed += [f"{title}, {name}" for name, limit in _LIMITS.items() if getattr(found, name) > limit]
    return missed


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m calibration.pages", description=__doc__)
    parser.parse_args()
    if (chromium := shutil.which("chromium")) is None:
        parser.error("it needs chromium on the PATH")
    missed = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        for series, nights in _SHAPES:
            print(f"\n{series:,} series over {nights:,} commits", flush=True)
            with tempfile.TemporaryDirectory(prefix="kernelgate-pages-") as scratch:
                os.environ["XDG_CACHE_HOME"] = scratch
                found = _report(browser, _fill(Path(scratch), series, nights))
            missed += [f"MISSED with {nights:,} commits: {each}" for each in found]
    print("", *(missed or ["Every requirement is met."]), sep="\n")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
