"""A password in a database's URL reaches no output, report, benchmark or page."""

import pytest

from calibration.ports import free_port
from kernelgate.store.errors import StoreError
from kernelgate.store.location import Location
from tests.support.commands import kernelgate, refusal
from tests.support.pages import Page, start
from tests.support.postgres import PASSWORD
from tests.support.projects import gate, library, two_folders


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:open@sesame@localhost/db",
        "postgresql://me:open/sesame@localhost/db",
        "postgresql://me:sesame/db",
        "postgresql:/me:sesame@localhost/db",
        "postgresql://localhost:5432?password=open@sesame",
        "postgresql//me:sesame@localhost/db",
        "me:sesame@localhost:5432/db",
        "host=localhost password=sesame",
        "mysql://me:sesame@localhost/db",
    ],
)
def test_a_badly_written_url_is_refused_unquoted(url):
    with pytest.raises(StoreError, match=r"malformed|cannot use") as raised:
        Location.parse(url)
    assert "sesame" not in str(raised.value)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        (" Postgres://me:a%40b#?:c@[::1]:5,other/db\n", "postgresql://me@[::1]:5,other/db"),
        ("postgresql+psycopg:///db?host=/run&password=sesame", "postgresql:///db"),
    ],
)
def test_a_url_is_shown_without_its_secrets(url, shown):
    assert Location.parse(url).shown == shown
    assert repr(Location.parse(url)) == f"Location(shown={shown!r}, path=None)"


def test_failures_to_connect(tmp_path, server):
    causes = {
        server.url("postgres", "wrongsesame"): "password authentication failed",
        server.url("absent"): "does not exist",
        server.url("postgres", "100%sesame"): "malformed",
        server.url("postgres").replace(str(server.port), str(free_port())): "Connection refused",
    }
    for url, cause in causes.items():
        line = refusal("export", "--db", url, cwd=tmp_path)
        assert (cause in line, "sesame" in line) == (True, False), line


@pytest.mark.parametrize("call", ["export {}", "changes {}", "import . --json {}", "import . --json={}"])
def test_a_url_in_the_wrong_place_is_not_quoted(tmp_path, call):
    line = refusal(*call.format("postgresql://me:sesame@localhost/db").split(), cwd=tmp_path)
    assert line == "kernelgate: a database's URL stands where none belongs: put --db before it"


@pytest.mark.variation
def test_commands_reports_and_benchmarks(tmp_path, server):
    url = server.new_database()
    two_folders(
        tmp_path,
        head=library("import os\nwork = lambda name: getattr(os, str(os.environ.get('KERNELGATE_DB')))"),
    )
    report = gate(tmp_path, code=3, KERNELGATE_DB=url)
    assert "no attribute 'None'" in report["text"]
    calls = {
        ("compare", "old", "new", "--json", "a.json", "--markdown", "a.md", f"--db={url}"): 3,
        ("import", url, "--json", "b.json"): 0,
        ("import", ".kernelgate/results.sqlite", "--db", url): 0,
        ("changes", "--db", url): 0,
        ("variants", "--db", url): 2,
        ("export", "--project", "absent", "--db", url): 2,
    }
    outputs = [kernelgate(*call, cwd=tmp_path, code=code) for call, code in calls.items()]
    assert PASSWORD not in str(report) + "".join(each.stdout + each.stderr for each in outputs)
    assert not [
        path for path in tmp_path.rglob("*") if path.is_file() and PASSWORD.encode() in path.read_bytes()
    ]


def test_the_dashboard(server):
    start(server.new_database())
    shown = Page("Overview").text
    assert "postgresql://tester@127.0.0.1" in shown
    assert PASSWORD not in shown
