"""Which differences in a file are none to a benchmark, and which functions a change edits."""

import _ctypes
from pathlib import Path

import pytest

from kernelgate.harness.reach.contents import as_used, differ_only_in_commit
from kernelgate.harness.reach.edits import outline_of
from kernelgate.harness.reach.opens import OpenWatch

OLD, NEW = "1a2b3c4d" * 5, "9f8e7d6c" * 5

SCM = "__version__ = version = {0!r}\n__version_tuple__ = version_tuple = {1}\n"
SCM += "__commit_id__ = commit_id = {2!r}\n"
VERSIONEER = '{{\n "date": "{0}",\n "dirty": {1},\n "full-revisionid": "{2}",\n "version": "{3}"\n}}\n'


@pytest.mark.parametrize(
    ("base", "head", "is_same"),
    [
        (f"BUILD = '{OLD}'", f"BUILD = '{NEW}'", True),
        (
            SCM.format("1.0", (1, 0), None),
            SCM.format("1.1.dev1+g9f8e7d6c9", (1, 1, "dev1", "g9f8e7d6c9"), "g9f8e7d6c9"),
            True,
        ),
        (
            VERSIONEER.format("2026-01-01", "false", OLD, "1.0+3.g1a2b3c4"),
            VERSIONEER.format("2026-02-02", "true", NEW, "1.0+4.g9f8e7d6.dirty"),
            True,
        ),
        ("Name: toy\nVersion: 1.1.dev2+gabcdef12", "Name: toy\nVersion: 1.1.dev3+g12abcdef.d20260101", True),
        ("Version: 1.1.dev2", "Version: 1.1.dev3", True),
        ("version = '1.0+20240101'", "version = '1.0+20250101'", False),
        ("format_version = 1\nversion = '1.dev1'", "format_version = 2\nversion = '1.dev2'", False),
        ("__version__ = '1.0'", "__version__ = '2.0'", False),
        (f"VERSION = 1\nBUILD = '{OLD}'", f"VERSION = 2\nBUILD = '{NEW}'", False),
        (f"SIZE = 1\nversion = '1+g{OLD}'", f"SIZE = 2\nversion = '1+g{NEW}'", False),
        (f"version = '1+g{OLD}'", f"version = slow('1+g{NEW}')", False),
        ("REVISION = 'abcdef123'", "REVISION = '123abcdef'", False),
        ("SEED = 12345678", "SEED = 87654321", False),
    ],
)
def test_a_version_string_that_only_carries_the_commit(base, head, is_same):
    assert differ_only_in_commit("toy/_version.py", [base.encode(), head.encode()], [[OLD], [NEW]]) == is_same


def test_a_data_file_is_no_version_stamp():
    assert not differ_only_in_commit(
        "toy/model.json", [b'"version": "1.dev1"', b'"version": "1.dev2"'], [[], []]
    )


def test_an_object_file_counts_whole_and_a_library_with_what_is_appended():
    library = Path(_ctypes.__file__).read_bytes()
    assert as_used("a.so", library) != as_used("a.so", library + b"payload")
    assert as_used("a.o", unlinked := library[:16] + b"\1\0" + library[18:]) == unlinked


def test_a_distributions_readme_is_not_used_and_its_requirements_are():
    assert as_used("toy.dist-info/METADATA", b"Requires-Dist: six\n\n# Toy") == b"Requires-Dist: six"
    assert as_used("toy/METADATA", b"a\n\nb") == b"a\n\nb"


SOURCE = """
LIMIT = 3
class Box:
    @staticmethod
    def size(n):
        '''Counts.'''
        def inner():
            return [each for each in range(n)]
        return min(inner(), LIMIT) - 1
"""


@pytest.mark.parametrize(
    ("old", "new", "edited"),
    [
        ("'''Counts.'''", "'''Adds.'''  # More.\n", set()),
        ("range(n)", "range(2 * n)", {"Box.size.inner"}),
        ("inner(), LIMIT", "LIMIT, inner()", {"Box.size"}),
        ("- 1", "- 1.0", {"Box.size"}),
        ("(n):", "(n=1):", {"Box.size"}),
        ("LIMIT = 3", "LIMIT = 4", {"<module>"}),
    ],
)
def test_an_edit_is_put_down_to_the_innermost_function(tmp_path, old, new, edited):
    (tmp_path / "base.py").write_text(SOURCE)
    (tmp_path / "head.py").write_text(SOURCE.replace(old, new))
    base, head = (outline_of(tmp_path / name) for name in ("base.py", "head.py"))
    assert {
        one.name for one, other in zip(base.functions, head.functions, strict=True) if one.code != other.code
    } == edited
    places = [(4, "size"), (8, "<listcomp>"), (1, "<module>")]
    assert [base.at(*each).name for each in places] == ["Box.size", "Box.size.inner", "<module>"]


def test_a_watch_that_loses_events_says_so(tmp_path):
    for name in "ab":
        (tmp_path / name).touch()
    watch = OpenWatch({tmp_path: tmp_path})
    (tmp_path / "a").read_bytes()
    assert watch.take() == {tmp_path / "a"}
    with Path("/proc/sys/fs/inotify/max_queued_events").open() as limit:
        for at in range(int(limit.read()) + 1):
            (tmp_path / "ab"[at % 2]).read_bytes()
    with pytest.raises(OSError, match="too many"):
        watch.take()
    watch.close()
