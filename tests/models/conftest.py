import tomllib

import pytest

from benchmarks.attention import AttentionCase
from benchmarks.gemm import GemmCase
from benchmarks.reduce import ReduceCase
from tests.support.onnx_models import found_in, write_cases


@pytest.fixture
def written(tmp_path, monkeypatch):
    """Gives the file and the notes, once the suites have read the file and agreed on its FLOPs."""

    def run(model, *options, **saving):
        text, notes = write_cases(model.save(tmp_path / "m.onnx", **saving), *options)
        (path := tmp_path / f"{len(list(tmp_path.iterdir()))}.toml").write_text(text, encoding="utf-8")
        monkeypatch.setenv("KERNELGATE_CASES", str(path))
        kinds = {"gemm": GemmCase, "reduce": ReduceCase, "attention": AttentionCase}
        read = [case for table, kind in kinds.items() for case in kind.load(table).values()]
        assert len(read) == len(found_in(text))
        assert sum(case.flops * case.use.count for case in read) == read[0].use.coverage.covered_flops
        assert all(f"# {note}\n" in text for note in notes)
        return text, notes

    return run


@pytest.fixture
def inventory(written):
    """Gives the cases, and what was left out."""

    def run(model, *options, **saving):
        text, notes = written(model, *options, **saving)
        return found_in(text), " ".join(note for note in notes if note.startswith("Left out"))

    return run


@pytest.fixture
def counted(written):
    """Gives the file's [[model]] entry, and the notes."""

    def run(model, *options, **saving):
        text, notes = written(model, *options, **saving)
        return tomllib.loads(text)["model"][0], "\n".join(notes)

    return run
