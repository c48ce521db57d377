"""Tells from a project's packaging files whether it has compiled modules, and how they are built."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path

from kernelgate.harness.errors import BuildError
from kernelgate.harness.sources.pytest.suite_files import files_under, own_files, text_of

_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".cu", ".f", ".f90", ".pyx", ".rs")
_SETUPTOOLS = re.compile(r"\b(ext[_-]modules|cffi_modules|rust_extensions)\b")
_OTHER_BACKENDS = re.compile(r"""build-backend\s*=\s*["'](maturin|mesonpy|scikit_build_core)""")
_BUILD_HOOKS = re.compile(r"""(?m)tool\.poetry\.build|^build\s*=\s*["']\S+\.py|hooks\.(custom|cython)""")


def in_place_build(folder: Path, files: Sequence[Path]) -> str | None:
    """The command that builds its compiled modules beside their sources, if setuptools has any to build."""
    has_script = (folder / "setup.py").is_file()
    if not _SETUPTOOLS.search(_packaging(folder)) or not any(each.suffix in _SOURCES for each in files):
        return None
    setup = "setup.py" if has_script else "-c 'import setuptools; setuptools.setup()'"
    return f"python {setup} build_ext --inplace"


def require_built(folder: Path, source_roots: Sequence[str], *, has_build: bool) -> None:
    """Unbuilt, a project would run its fallback in Python, and no change of the compiled code would show."""
    files, packaging = own_files(folder), _packaging(folder)
    suffixes, command = {each.suffix for each in files}, in_place_build(folder, files)
    has_hook = _BUILD_HOOKS.search(packaging) and not suffixes.isdisjoint(_SOURCES)
    if not (
        command or has_hook or _OTHER_BACKENDS.search(packaging) or (".pyx" in suffixes and not has_build)
    ):
        return
    importable = itertools.chain(files, *(files_under(folder / root, Path()) for root in source_roots))
    if not any(each.suffix == ".so" for each in importable):
        fault = "its build leaves none beside its code" if has_build else "nothing builds them"
        example = f', such as "{command}"' if command else " that builds them in place"
        other = (
            "add their folder to source-roots"
            if has_build
            else "--build '' if the benchmarks do not use them"
        )
        raise BuildError(f"it has compiled modules, and {fault}: give --build a command{example}, or {other}")


def _packaging(folder: Path) -> str:
    return "\n".join(text_of(folder / name) for name in ("setup.py", "pyproject.toml"))
