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

    (tmp_path / "elsewhere").mkdir()
    monkeypatch.syspath_prepend(tmp_path / "elsewhere")
    version_after("my_limits.py", "import my_units")
    assert version_after("elsewhere/my_units.py", "") != version_after("elsewhere/my_units.py", "A = 1")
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
