import subprocess
import sys

import pytest

from kernelgate.dashboard.charts.workers import Panel, timelines
from kernelgate.dashboard.examples import EXAMPLES
from kernelgate.dashboard.schedules import Problem, schedules_of
from kernelgate.dashboard.typed import TypedError, read_shape
from kernelgate.planning import SPLIT_M, idle_share
from tests.support.pages import Page, start, text_of

X = "\N{MULTIPLICATION SIGN}"


@pytest.fixture
def _no_database(file):
    start(file)
    yield
    assert not file.exists()


def bars(chart, name):
    """Each one's start, length and thickness."""
    own = [trace for trace in chart["data"] if trace.get("name") == name]
    return [bar for trace in own for bar in zip(trace["base"], trace["x"], trace["width"], strict=True)]


def chart_of(schedule):
    return timelines([Panel(["name"], "caption", schedule)])


def marked(page, tag):
    return list(map(text_of, page.html.iter(tag)))


@pytest.mark.usefixtures("_no_database", "_own_variants")
def test_a_users_heuristics_are_drawn_or_their_fault_is_told():
    SPLIT_M.variant(lambda rows, workers: (rows.m, 1), name="single_rows")
    SPLIT_M.variant(lambda rows, workers: 1 / 0, name="faulty")
    page = Page("Heuristics", shape="3x10", workers="2")
    assert {row["heuristic"]: row["tasks"] for row in page.table("heuristics")}["single_rows"] == "30"
    assert "faulty fails here, and is left out. ZeroDivisionError" in page.text


def test_shapes_are_read_as_people_type_them():
    for typed in ("5x4096", f"5{X}4096", " 5 X 4,096 ", "5*4096", "5 4096", "5,4096", "(5, 4096,)"):
        assert read_shape(typed) == (5, 4096), typed
    assert read_shape("[2, 5, 4096]") == read_shape("torch.Size([2, 5, 4096])") == (2, 5, 4096)
    assert read_shape("197") == (197,)


def test_a_bad_shape_is_refused_with_its_cause():
    causes = {
        "5x": "lacks a size",
        "[]": "lacks a size",
        "5x0": "from 1 to 2,147,483,647, not “0”",
        "-5x64": "not “-5”",
        "5x1.5": "not “1.5”",
        "5x2147483648": "not “2147483648”",
        "9" * 5000: f"not “{'9' * 40}…”",
        "4,096": "Leave out thousands marks",
        "65536x65536x8": "multiply to 4,294,967,296",
        "1x" * 8 + "1": "has 9 sizes",
    }
    for typed, cause in causes.items():
        with pytest.raises(TypedError, match=cause):
            read_shape(typed)


@pytest.mark.parametrize(
    "problem",
    [
        Problem((1,), 2, 32),
        Problem((3, 1000), 2, 64),
        Problem((12, 197), 132, 16),
        Problem((9, 27201), 48, 32),
    ],
    ids=str,
)
def test_the_table_and_the_drawn_areas_have_the_librarys_idle_share(problem):
    batch, m, workers, floor = problem.batch, problem.m, problem.workers, problem.min_kernel_m
    for name, schedule in schedules_of(problem)[0].items():
        expected = idle_share(batch, m, workers, variant=name, min_kernel_m=floor)
        assert schedule.idle_share == expected
        chart = chart_of(schedule)
        idle, *busy = (
            sum(length * width for _, length, width in bars(chart, kind))
            for kind in ("idle", "task", "next task", "tasks, merged")
        )
        assert idle / (idle + sum(busy)) == pytest.approx(expected, abs=1e-3), name


def test_each_task_is_a_bar_until_they_are_too_fine():
    chart = chart_of(schedules_of(Problem((3, 100), 2, 32))[0]["none"])
    assert [bars(chart, kind) for kind in ("task", "next task", "idle")] == [
        [(0, 100, 19), (0, 100, 19)],
        [(100, 100, 19)],
        [(100, 100, 19)],
    ]
    chart = chart_of(schedules_of(Problem((2**31 - 1, 7), 2, 32))[0]["none"])
    assert bars(chart, "tasks, merged") == [(0, 7 * 2**30, 19), (0, 7 * 2**30 - 7, 19)]


@pytest.mark.usefixtures("_no_database")
def test_the_page_needs_no_database_and_follows_what_is_typed():
    page = Page("Heuristics")
    rows = {row.pop("heuristic"): list(row.values()) for row in page.table("heuristics")}
    assert tuple(rows) == SPLIT_M.variants
    assert rows["none"] == ["no split", "5", "4,096", "84.4%"]
    assert rows["legacy"] == [f"8 {X} 512", "40", "1,024", "37.5%"]
    assert rows["final"] == [f"32 {X} 128", "160", "640", "0%"]
    assert page.answer.endswith("and 84.4% with no split.")
    assert page.charts[0]["layout"]["xaxis"]["range"] == [0, 4096]
    assert "merged" not in page.text
    assert "%1: float32[1, 5, 32, 128, 64] = reshape(q)" in marked(page, "ins")

    page.type("shape", "1 x 12 x 197").type("workers", "132").type("floor", "64")
    assert "a batch of 12 matrices with M = 197 query rows" in page.text
    assert page.table("heuristics")[-1][f"batch_m {X} kernel_m"] == f"4 {X} 64, the last has 5"
    assert "workers with the same tasks are merged" in page.text
    assert "split=auto, concurrency=132, min_kernel_m=64" in marked(page, "ins")[0]
    page.choose("heuristic", "final")
    assert "SplitDimensionM does not apply, as the heuristic final gives no split" in page.text
    assert marked(page, "ins") == marked(page, "del") == []
    assert Page("Heuristics", **page.query).text == page.text


@pytest.mark.usefixtures("_no_database")
def test_bad_input_stays_text_and_keeps_the_rest_of_the_link():
    page = Page("Heuristics", shape="<b>:smile:", workers="100001", heuristic="legacy")
    assert page.answer.endswith("not “<b>:smile:”.")
    assert not marked(page, "b")
    assert not page.app.markdown
    assert page.type("shape", "").answer.startswith("The number of workers must be a whole number from 1 to")
    page.type("workers", "8")
    assert (page.query["shape"], page.query["heuristic"]) == ("5x4096", "legacy")


@pytest.mark.usefixtures("_no_database")
def test_too_many_unequal_tasks_cost_only_their_own_heuristic():
    page = Page("Heuristics", shape="3x2147483647", workers="2")
    shares = {row["heuristic"]: row["computed idle share"] for row in page.table("heuristics")}
    assert (shares["none"], shares["auto"]) == ("25%", "not dealt")
    assert "over 1,000,000 unequal tasks: auto." in page.text


@pytest.mark.usefixtures("_no_database")
def test_each_pass_marks_the_lines_that_it_changes():
    def operations(page, tag):
        return " ".join(line.partition(" = ")[2].partition("(")[0] for line in marked(page, tag))

    pages = {key: Page("Heuristics", **{"pass": key}) for key in EXAMPLES if key != "split"}
    assert {key: (operations(page, "del"), operations(page, "ins")) for key, page in pages.items()} == {
        "attention": ("matmul multiply softmax matmul", "attention"),
        "linear": ("matmul add relu", "linear"),
        "elementwise": ("subtract maximum minimum softmax", "softmax"),
        "reduce-static": ("reduce", "reduce reduce"),
        "reduce-dynamic": ("reduce", "reduce reduce reduce"),
    }


def test_the_examples_load_no_opencl():
    check = "import sys, kernelgate.dashboard.examples; sys.exit('pyopencl' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
