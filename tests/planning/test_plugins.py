import sys

from kernelgate.planning.plugins import load_plugins


def test_a_plug_ins_version_follows_the_modules_that_it_imports(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "mine.py").write_text("def plan():\n    from my_sizes import GROUP")
    (tmp_path / "my_sizes.py").write_text("import my_limits")

    def version_after(name, text):
        (tmp_path / name).write_text(text)
        return load_plugins([tmp_path / "mine.py"], [])[-1].digest

    assert (
        version_after("my_limits.py", "A = 1")
        == version_after("other.py", "")
        != version_after("my_limits.py", "")
    )
