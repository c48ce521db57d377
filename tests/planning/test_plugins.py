import site
import sys

import pytest

from kernelgate.planning import plugins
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


def test_the_digest_follows_an_operations_sources_and_a_helper_package(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    files = {
        "mine.py": "from kernelgate.kernels import own_operation\nfrom own_helpers.sizes import N\n"
        "own_operation('(n)->(n)', source='kernels/a.cl')(lambda x: x)",
        "kernels/a.cl": '#include "../shared/b.h"',
        "shared/b.h": "",
        "own_helpers/sizes.py": "N = 1",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    digests, known = set(), len(plugins.DECLARED)
    for name in files:
        (tmp_path / name).write_text(f"{files[name]}\n")
        digests.add(plugins.load_plugins([tmp_path / "mine.py"], ())[-1].digest)
        del plugins.DECLARED[known:]
    assert len(digests) == len(files)


@pytest.mark.parametrize("is_installed", [False, True])
def test_the_digest_follows_the_package_that_declares_the_operation(tmp_path, monkeypatch, is_installed):
    name = f"declaring_{is_installed}"
    (package := tmp_path / "src" / name).mkdir(parents=True)
    monkeypatch.syspath_prepend(package.parent)
    monkeypatch.setattr(site, "getsitepackages", lambda: [str(package.parent)] * is_installed)
    (tmp_path / "mine.py").write_text(f"from {name}.ops import same")
    (package / "ops.py").write_text(
        "from kernelgate.kernels import own_operation\n@own_operation('(n)->(n)')\ndef same(x): return x"
    )
    digests, known = set(), len(plugins.DECLARED)
    for edited in ("__init__.py", "ops.py", "sizes.py"):
        with (package / edited).open("a") as file:
            file.write("\n")
        digests.add(plugins.load_plugins([tmp_path / "mine.py"], ())[-1].digest)
        del plugins.DECLARED[known:], sys.modules[f"{name}.ops"]
    assert len(digests) == 3


def test_the_digest_follows_uninstalled_modules_that_others_import(tmp_path, monkeypatch):
    for folder in ("plugin", "plugin/templates", "elsewhere"):
        (tmp_path / folder).mkdir()
    monkeypatch.syspath_prepend(tmp_path / "elsewhere")
    (tmp_path / "plugin/templates/kernel.py").write_text("def {{ name }}")
    (tmp_path / "elsewhere/my_outer.py").write_text("import my_inner")
    (tmp_path / "plugin/mine.py").write_text(
        "import sys, types\nsys.modules['my_stub'] = types.ModuleType('my_stub')\n"
        "import my_stub, my_outer, templates"
    )

    def loaded_with(text):
        (tmp_path / "elsewhere/my_inner.py").write_text(text)
        plugin = load_plugins([tmp_path / "plugin/mine.py"], [])[-1]
        for name in ("my_stub", "my_outer", "my_inner", "templates"):
            del sys.modules[name]
        return plugin

    first, second = loaded_with(""), loaded_with("A = 1")
    assert first.digest != second.digest == loaded_with("A = 1").digest
    assert not second.is_edited_since(first.digest)
