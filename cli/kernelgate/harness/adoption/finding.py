"""Looks through a project's files for benchmarks. It runs none of the project's code."""

import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from kernelgate.harness.sources.pytest.extensions import in_place_build
from kernelgate.harness.sources.pytest.suite_files import (
    benchmark_modules,
    holds_benchmarks,
    own_files,
    text_of,
)
from kernelgate.harness.suite_options import SuiteOptions

_CMAKE_CALL = re.compile(r"\b(add_executable|target_link_libraries|option)\s*\(([^()]*)\)", re.IGNORECASE)
_LIBRARY = re.compile(r"(benchmark::)?benchmark(_main)?|\$\{benchmark_LIBRARIES\}", re.IGNORECASE)
_NAME = re.compile(r"[\w.+-]+")
_SWITCH = re.compile(r"\w*bench(marks?|marking|es)?(_tests?)?", re.IGNORECASE)
_NEGATION = re.compile(r"(^|_)(disable|no|skip|without|exclude)_", re.IGNORECASE)
_CPP_SUFFIXES = (".cc", ".cpp", ".cxx", ".cu")
_BUILD_FOLDER = "build-kernelgate"


def find_suites(folder: Path) -> list[SuiteOptions]:
    """pytest's first, and then Google Benchmark's."""
    files = own_files(folder)
    return [each for each in (_pytest_suite(folder, files), _cmake_suite(folder, files)) if each.kind]


def google_benchmark_sources(folder: Path) -> list[Path]:
    sources = (each for each in own_files(folder) if each.suffix in _CPP_SUFFIXES)
    return [each for each in sources if "benchmark/benchmark.h" in text_of(folder / each)]


def _pytest_suite(folder: Path, files: Sequence[Path]) -> SuiteOptions:
    """Folders, so that a later module is found too. Files in the root, and oddly named ones, stand alone."""
    modules = benchmark_modules(folder, files)
    odd = (each for each in files if each not in modules and re.fullmatch(r"(bench|perf).*\.py", each.name))
    paths = {each.parent if each.parent.name else each for each in modules}
    paths.update(each for each in odd if holds_benchmarks(folder / each, "test"))
    outermost = (each for each in paths if each.suffix == ".py" or paths.isdisjoint(each.parents))
    return SuiteOptions(pytest=tuple(sorted(map(str, outermost))), build=in_place_build(folder, files))


def _cmake_suite(folder: Path, files: Sequence[Path]) -> SuiteOptions:
    """The executables that link the library by name. All are built into one folder, so that each is found."""
    calls = [
        call for each in files if each.name == "CMakeLists.txt" for call in _calls(text_of(folder / each))
    ]
    executables = {
        words[0] for name, words in calls if name == "add_executable" and _NAME.fullmatch(words[0])
    }
    targets = sorted(
        {
            words[0]
            for name, words in calls
            if name == "target_link_libraries" and any(map(_LIBRARY.fullmatch, words[1:]))
        }
        & executables
    )
    if not targets or not (folder / "CMakeLists.txt").is_file():
        return SuiteOptions()
    options = (words[0] for name, words in calls if name == "option" and _SWITCH.fullmatch(words[0]))
    switches = sorted({f"-D{each}={'OFF' if _NEGATION.search(each) else 'ON'}" for each in options})
    # `run` builds in the working tree, where git must not take the folder for a change.
    ignore = f"mkdir -p {_BUILD_FOLDER} && echo \\* > {_BUILD_FOLDER}/.gitignore"
    configure = shlex.join(["cmake", "-S", ".", "-B", _BUILD_FOLDER, "-DCMAKE_BUILD_TYPE=Release", *switches])
    output = f'-DCMAKE_RUNTIME_OUTPUT_DIRECTORY_RELEASE="$PWD/{_BUILD_FOLDER}/bin"'
    make = f'cmake --build {_BUILD_FOLDER} -j "$(nproc)" --target {" ".join(targets)}'
    return SuiteOptions(
        google_benchmark=tuple(f"{_BUILD_FOLDER}/bin/{each}" for each in targets),
        build=f"{ignore} && {configure} {output} && {make}",
    )


def _calls(text: str) -> Iterator[tuple[str, list[str]]]:
    bare = re.sub(r'"(?:[^"\\]|\\.)*"|#.*', lambda found: re.sub(r"^#.*|[()]", "", found[0]), text)
    for name, arguments in _CMAKE_CALL.findall(bare):
        if words := arguments.replace('"', "").split():
            yield name.lower(), words
