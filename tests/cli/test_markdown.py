import pytest
from markdown_it import MarkdownIt

from kernelgate.analysis.cases import pair_cases
from kernelgate.analysis.evidence import paired
from kernelgate.analysis.rules import Rules
from kernelgate.analysis.verdict import judge
from kernelgate.cli.reports.printing import print_blocks
from kernelgate.reports.comparisons.blocks import comparison_blocks
from kernelgate.reports.comparisons.json_form import comparison_json
from kernelgate.reports.comparisons.report import Comparison, Spent
from kernelgate.reports.document import Name, Paragraph, Table, Verbatim, columns
from kernelgate.reports.markdown import markdown
from tests.support.results import make_run, measured


def comparison_of(base, head, **more):
    cases = pair_cases(base, head, Rules())
    return Comparison(
        judge(cases, paired(cases), Rules()), Rules(), make_run(), make_run(), "command", **more
    )


def parsed(text):
    return MarkdownIt("commonmark").enable("table").parse(text)


@pytest.mark.parametrize(
    "name", ["a|b", r"a\|b", "`a` ``b``", "<img src=x> @team #1", "[a](b) *c* __d__", "a\\"]
)
def test_names_stay_text(name):
    text = markdown(
        [Paragraph(["x ", Name(name)]), Table("key", "t", columns("a", "b"), [[Name(name), "y"]], list)]
    )
    inline = [child for token in parsed(text) for child in token.children or ()]
    assert [child.content for child in inline if child.type == "code_inline"] == [name, name]
    assert "".join(child.content for child in inline if child.type == "text") == "x taby"


def test_a_log_cannot_leave_its_block_or_command_a_runner(capsys):
    log = Verbatim("```\n# heading\n::error::x\x1b[2J")
    assert [(token.type, token.content) for token in parsed(markdown([log]))] == [
        ("fence", "```\n# heading\n::error::x?[2J\n")
    ]
    print_blocks([log])
    assert capsys.readouterr().out == "| ```\n| # heading\n| ::error::x?[2J\n\n"


def test_a_huge_report_fits_a_comment_and_keeps_the_worst():
    def side(times):
        return [measured("é" * 5000, str(n), time, f"s{n % 100}.time_it") for n, time in enumerate(times)]

    comparison = comparison_of(side([1] * 900), side([9, *[2] * 299, *["failed"] * 300, *[0.5] * 200]))
    text = markdown(comparison_blocks(comparison))
    assert len(text.encode()) < 65_536
    assert "9.000x" in text
    assert "more: the JSON report has them all" in text
    assert len(comparison_json(comparison)["cases"]) == 900


def test_an_inconclusive_report_says_what_it_could_have_seen_and_what_it_needs():
    base, head = ([measured("c", "v", times, "s.time_it")] for times in ([1] * 6, [1.02, 1 / 1.02] * 3))
    comparison = comparison_of(base, head, spent=Spent(6, 12, 13, 2, False))
    text = markdown(comparison_blocks(comparison))
    assert "The smallest change it could have seen is 6.3% in the geomean." in text
    assert comparison.budget_needed > 13
    assert f"`--budget {comparison.budget_needed}`" in text
