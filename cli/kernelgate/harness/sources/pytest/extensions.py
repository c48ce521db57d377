"""Tells from a project's packaging files whether it has compiled modules, and how they are built."""

import re
from collections.abc import Sequence
from pathlib import Path

from kernelgate.harness.errors import BuildError
from kernelgate.harness.sources.pytest.suite_files import own_files, text_of

_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".cu", ".f", ".f90", ".pyx", ".rs")
_SETUPTOOLS = re.compile(r"\b(ext[_-]modules|cffi_modules|rust_extensions)\b")
_OTHER_BACKENDS = re.compile(r"""build-backend\s*=\s*["'](maturin|mesonpy|scikit_build_core)""")


def in_place_build(folder: Path, files: Sequence[Path]) -> str | None:
    """The command that builds its compiled modules beside their sources, if setuptools has any to build."""
    has_script = (folder / "setup.py").is_file()
    if not _SETUPTOOLS.search(_packaging(folder)) or not any(each.suffix in _SOURCES for each in files):
        return None
    setup = "setup.py" if has_script else "-c 'import setuptools; setuptools.setup()'"
    return f"python {setup} build_ext --inplace"


def require_built(folder: Path) -> None:
    """Unbuilt, a project would run its fallback in Python, and no change of the compiled code would show."""
    files = own_files(folder)
    suffixes, command = {each.suffix for each in files}, in_place_build(folder, files)
    if ".so" not in suffixes and (
        command or ".pyx" in suffixes or _OTHER_BACKENDS.search(_packaging(folder))
    ):
        example = f', such as "{command}"' if command else " that builds them in place"
        raise BuildError(
            f"it has compiled modules, and nothing builds them: give --build a command{example}, "
            "or --build '' if the benchmarks do not use them"
        )


def _packaging(folder: Path) -> str:
    return "\n".join(text_of(folder / name) for name in ("setup.py", "pyproject.toml"))
