"""Draws the dashboard's pages with Streamlit's AppTest, and reads them as a person would."""

import functools
import itertools
import json
import sys
from contextlib import nullcontext
from xml.etree import ElementTree

from markdown_it import MarkdownIt
from streamlit.components.v2 import manifest_scanner
from streamlit.testing.v1 import AppTest
from typer.testing import CliRunner

from kernelgate.cli.main import app
from kernelgate.dashboard import serving
from kernelgate.dashboard.source import Source

# Each AppTest would read every installed package's metadata again, which takes longer than most pages.
manifest_scanner.scan_component_manifests = functools.cache(manifest_scanner.scan_component_manifests)


def _script(title):
    from kernelgate.dashboard import navigation

    navigation.draw(title)


def text_of(element):
    return "".join(element.itertext())


def start(db, **more):
    """As the command does before it serves."""
    serving.prepare(Source(str(db), **more), lambda runs: nullcontext(lambda step: None))


class Page:
    def __init__(self, title, **query):
        self.app = AppTest.from_function(_script, args=(title,), default_timeout=120)
        self.app.query_params.update(query)
        self.reload()

    def reload(self):
        main = sys.modules["__main__"]
        try:
            self.app.run()
        finally:
            # Streamlit leaves the page there, and every child of multiprocessing would rerun it.
            sys.modules["__main__"] = main
        assert not self.app.exception, self.app.exception[0].value + "".join(
            self.app.exception[0].stack_trace
        )
        bodies = (each.proto.body for each in self.app.get("html"))
        self.html = ElementTree.fromstring(
            f"<p>{''.join(each for each in bodies if not each.startswith(('<style>', '<script>')))}</p>"
        )
        return self

    def choose(self, key, value):
        self.app.selectbox(key=key).set_value(value)
        return self.reload()

    def type(self, key, value):
        self.app.text_input(key=key).set_value(value)
        return self.reload()

    def options(self, key):
        """Labels by their values."""
        return dict(self.app.selectbox(key=key).format_func.__self__)

    @property
    def query(self):
        return {
            key: value if isinstance(value, str) else value[-1]
            for key, value in self.app.query_params.items()
        }

    @property
    def answer(self):
        (heading,) = self.html.iter("h1")
        return text_of(heading)

    @property
    def text(self):
        return text_of(self.html)

    @property
    def commands(self):
        return [each.text for each in self.html.iter("pre")]

    @property
    def links(self):
        """To other pages, by their labels."""
        return {text_of(a): a.get("href") for a in self.html.iter("a") if a.get("href").startswith("./")}

    @property
    def outside_links(self):
        return {a.get("href") for a in self.html.iter("a") if not a.get("href").startswith("./")}

    @property
    def charts(self):
        return [json.loads(each.proto.spec) for each in self.app.get("plotly_chart")]

    @property
    def tables(self):
        """As `markdown_tables` gives them."""
        return {
            text_of(title): [list(map(text_of, row)) for row in table.iter("tr")]
            for title, table in itertools.pairwise(self.html)
            if table.find("table") is not None
        }

    def table(self, name):
        found = self.html.find(f"div[@class='kg {name}']")
        headers = [] if found is None else list(map(text_of, found.iter("th")))
        rows = [] if found is None else found.findall(".//tbody/tr")
        return [dict(zip(headers, map(text_of, row), strict=True)) for row in rows]


def command_report(db, folder, *arguments):
    """What the command line says of the same results. In this process, since starting one takes seconds."""
    files = folder / "report.json", folder / "report.md"
    done = CliRunner().invoke(
        app, [*arguments, "--db", str(db), "--json", str(files[0]), "--markdown", str(files[1])]
    )
    assert isinstance(done.exception, SystemExit | None), done.exception
    return {**json.loads(files[0].read_text()), "markdown": files[1].read_text(), "text": done.stdout}


def markdown_tables(text):
    """Each table's rows, with its headers first, by its title."""
    page = ElementTree.fromstring(f"<div>{MarkdownIt('commonmark').enable('table').render(text)}</div>")
    return {
        text_of(title): [list(map(text_of, row)) for row in table.iter("tr")]
        for title, table in itertools.pairwise(page)
        if table.tag == "table"
    }
