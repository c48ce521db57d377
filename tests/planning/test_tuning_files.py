import pytest

from kernelgate.planning.parameters import Configuration
from kernelgate.planning.tuning import MOST_BYTES, Rule, Tuning, TuningError, read_tuning

TUNING = Tuning(
    "A GPU (Runtime, 4 compute units)",
    [
        Rule("norm", {"dtype": "float32", "rows": range(7, 8)}, Configuration("untuned"), "small"),
        Rule("norm", {"dtype": "float32", "rows": range(8, 65, 8)}, Configuration.parse("tiled(a=1, b=x)")),
    ],
)


def read(tmp_path, content):
    (tmp_path / "tuning.txt").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_tuning(tmp_path / "tuning.txt")


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: (
            text.replace("\n", " \t\n\n").replace("rows=", "\trows = ").replace(" ->", "->").rstrip()
        ),
    ],
)
def test_a_file_reads_back_however_it_was_saved(tmp_path, saved):
    found = read(tmp_path, saved(TUNING.text()))
    assert found.text() == TUNING.text()
    covered = [rows for rows in range(80) if found.rule_for("norm", {"dtype": "float32", "rows": rows})]
    assert covered == [7, 8, 16, 24, 32, 40, 48, 56, 64]
    assert found.rule_for("norm", {"dtype": "float16", "rows": 8}) is None


def test_the_digest_follows_the_rules_and_not_the_comments(tmp_path):
    edits = (("", ""), ("small", "tiny"), ("a=1", "a=2"))
    first, commented, changed = (read(tmp_path, TUNING.text().replace(*each)).label for each in edits)
    assert first == commented != changed


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("tuning 1", "tuning 2", "line 1: its format is 2"),
        ("kernelgate tuning 1", "[[gemm]]", "line 1: a tuning file has 'kernelgate tuning 1' here"),
        ("device:", "devise:", "line 2: a tuning file has 'device: NAME' here"),
        ("norm dtype=float32 rows=8", "nrom dtype=float32 rows=8", "line 7: 'nrom' is not among"),
        ("8..64/8", "64..8", "line 7: 'rows=64..8' is not like"),
        ("8..64/8", "8..64/0", "line 7: .* is not like"),
        ("rows=7", "rows=7 rows=9", "line 6: .* each name once"),
        ("-> untuned", "untuned", "line 6: a rule is like"),
        ("b=x)", "b=x", "line 7: .* is not like"),
        ("end\n", "end\nend\n", "line 9: nothing may follow"),
    ],
)
def test_damage_is_refused_by_its_line(tmp_path, old, new, message):
    with pytest.raises(TuningError, match=f"tuning.txt, {message}"):
        read(tmp_path, TUNING.text().replace(old, new))


def test_a_file_that_is_cut_anywhere_is_refused(tmp_path):
    text = TUNING.text().rstrip()
    for length in range(len(text)):
        with pytest.raises(TuningError, match=r"line \d"):
            read(tmp_path, text[:length])


def test_what_is_no_text_or_too_large_is_refused(tmp_path):
    with pytest.raises(TuningError, match="line 3: this is not UTF-8"):
        read(tmp_path, b"a\nb\n\xff")
    with pytest.raises(TuningError, match="past the limit of 1 MiB"):
        read(tmp_path, TUNING.text() + "#" * MOST_BYTES)
    with pytest.raises(TuningError, match="cannot read"):
        read_tuning(tmp_path / "absent")
