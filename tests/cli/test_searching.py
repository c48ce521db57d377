"""What the command line adds to a search: its output file, and the versions of its trials."""

import pytest

from kernelgate import kernels
from kernelgate.cli import searching
from kernelgate.cli.errors import CommandError
from kernelgate.cli.search_output import OutputFile
from kernelgate.harness.sources.base import Case
from kernelgate.planning.plugins import Plugin
from kernelgate.planning.tuning import Tuning


@pytest.mark.parametrize("earlier_writes", [0, 2])
def test_an_edit_during_the_search_is_not_written_over(tmp_path, earlier_writes):
    output = OutputFile(path := tmp_path / "tuning.txt", "Gerät", [])
    for _ in range(earlier_writes):
        output.write(Tuning("Gerät", []))
    path.write_text("my edit")
    with pytest.raises(CommandError, match="was edited during the search"):
        output.write(Tuning("Gerät", []))
    assert path.read_text() == "my edit"


def test_a_rewritten_file_keeps_its_permissions(tmp_path):
    (path := tmp_path / "tuning.txt").touch(0o600)
    OutputFile(path, "device", []).write(found := Tuning("device", []))
    assert (path.read_text(), path.stat().st_mode & 0o777) == (found.text(), 0o600)


def test_a_version_follows_the_librarys_kernels_and_the_operations_own_plugins(tmp_path, monkeypatch):
    def version(source, own, other):
        (tmp_path / "gemm.cl").write_text(source)
        plugins = [Plugin("a.py", own, {"gemm": ["mine"]}, []), Plugin("b.py", other, {}, ["norm"])]
        (case,) = searching._versioned([Case(benchmark="gemm.time", suite="gemm", params={})], plugins)
        return case.version

    monkeypatch.setattr(kernels, "__file__", str(tmp_path / "__init__.py"))
    assert version("old", "1", "1") == version("old", "1", "2")
    assert len({version("old", "1", "1"), version("new", "1", "1"), version("old", "2", "1")}) == 3
