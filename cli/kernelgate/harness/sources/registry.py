"""The table of sources: each one's project, and the reader of its harness's result files."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from kernelgate.harness.sources.asv.plugin_project import PluginProject
from kernelgate.harness.sources.asv.source import AsvSource
from kernelgate.harness.sources.base import BenchmarkSource, Project
from kernelgate.harness.sources.command import results as hyperfine_results
from kernelgate.harness.sources.command.source import CommandProject
from kernelgate.harness.sources.folders import FolderProject
from kernelgate.harness.sources.google_benchmark import results as google_results
from kernelgate.harness.sources.google_benchmark.source import GoogleBenchmarkProject
from kernelgate.harness.sources.pytest import results as pytest_results
from kernelgate.harness.sources.pytest.project import PytestProject
from kernelgate.harness.sources.result_files import Report


def asv_project(path: Path) -> Project:
    from kernelgate.harness.sources.asv.project import AsvProject  # asv takes long to import.

    return AsvProject(path)


FOLDER_PROJECTS: dict[str, type[FolderProject]] = {
    "pytest": PytestProject,
    "google-benchmark": GoogleBenchmarkProject,
    "command": CommandProject,
}
"""By the option that names the benchmarks."""

REPORT_READERS: dict[str, Callable[[Mapping[str, Any]], Report | None]] = {
    "pytest-benchmark": pytest_results.read_report,
    "Google Benchmark": google_results.read_report,
    "hyperfine": hyperfine_results.read_report,
}

plugin_project = PluginProject.around


def built_in_source(timeout: float | None = None) -> BenchmarkSource:
    """That of kernelgate's own suites. `timeout` replaces each benchmark's own."""
    return AsvSource(timeout=timeout)
