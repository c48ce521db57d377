import os
import subprocess
import tomllib

import pytest
import yaml

from tests.support.commands import BIN, kernelgate, refusal
from tests.support.harnesses import pytest_project
from tests.support.programs import require_program
from tests.support.projects import commit, config, contents, gate, git, library, write

pytestmark = pytest.mark.short_pilots

WORKFLOW = ".github/workflows/kernelgate.yml"
INSTALL = ("--install", "git+https://example.test/kernelgate@abc")


def test_from_init_to_a_failing_gate_by_its_workflow(tmp_path):
    own = b'[project]\r\nname = "toy" # no final line end'
    project = pytest_project(
        tmp_path / "repo/sub",
        {"docs/test_prose.py": "# benchmark", "perf_tools.py": "def run(benchmark): pass"},
    )
    (project / "pyproject.toml").write_bytes(own)
    commit(project.parent, {})
    kernelgate("init", *INSTALL, cwd=project / "tests")
    written = (project / "pyproject.toml").read_bytes()
    assert written.startswith(own)
    assert written.count(b"\n") == written.count(b"\r\n")
    assert tomllib.loads(written.decode())["tool"]["kernelgate"]["pytest"] == "tests"
    assert (project.parent / ".github/kernelgate.txt").read_text() == f"{INSTALL[1]}\n"
    commit(project.parent, {})
    commit(project.parent, {f"sub/{name}": text for name, text in library(a1=2.0).items()})

    job = yaml.safe_load((project.parent / WORKFLOW).read_text())["jobs"]["gate"]
    (script,) = (step["run"] for step in job["steps"] if step.get("name") == "Gate")
    (temporary := tmp_path / "runner").mkdir()
    for name in ("gate", "tests"):
        (temporary / name).symlink_to(BIN.parent)
    variables = {
        "RUNNER_TEMP": temporary,
        "GITHUB_WORKSPACE": project.parent,
        "GITHUB_STEP_SUMMARY": temporary / "said",
    }
    folder = project.parent / job["defaults"]["run"]["working-directory"]
    done = subprocess.run(["bash", "-e", "-c", script], cwd=folder, env={**os.environ, **variables})
    assert done.returncode == 1
    assert "Verdict: regression" in (temporary / "said").read_text()


def test_it_overwrites_nothing(tmp_path):
    write(
        pytest_project(tmp_path),
        {WORKFLOW: "mine", ".github/kernelgate.txt": "mine", "kernelgate.toml": "budget = 5"},
    )
    before = contents(tmp_path)
    assert 'pytest = "tests"' in kernelgate("init", *INSTALL, cwd=tmp_path).stdout
    assert contents(tmp_path) == before


def test_a_cmake_project_gets_a_build_that_works(tmp_path):
    require_program("cmake")
    lists = """
        find_package(benchmark REQUIRED)
        # add_executable(old old.cc)
        add_executable(speed speed.cc)
        target_link_libraries(speed PRIVATE benchmark::benchmark_main)
    """
    top = """
        cmake_minimum_required(VERSION 3.16)
        project(toy CXX)
        option(TOY_BUILD_BENCHMARKS "Build (all) benchmarks" OFF)
        option(TOY_DISABLE_BENCHMARKS "" OFF)
        if(TOY_BUILD_BENCHMARKS AND NOT TOY_DISABLE_BENCHMARKS)
          add_subdirectory(perf)
        endif()
    """
    source = """
        #include <benchmark/benchmark.h>
        static void BM_it(benchmark::State& state) { for (auto _ : state) state.SetIterationTime(1e-3); }
        BENCHMARK(BM_it)->UseManualTime();
    """
    commit(tmp_path, {"CMakeLists.txt": top, "perf/CMakeLists.txt": lists, "perf/speed.cc": source})
    kernelgate("init", cwd=tmp_path)
    assert "1.00 ms" in kernelgate("run", "--quick", cwd=tmp_path).stdout
    assert "build" not in git(tmp_path, "status", "--porcelain")
    assert subprocess.run([require_program("actionlint"), tmp_path / WORKFLOW]).returncode == 0


def test_a_command_is_kept_as_it_was_typed(tmp_path):
    command, pattern = """printf '%s\\n' "t: $(cat cost) \N{MICRO SIGN}s" # \t""", r"t: (\d+)"
    commit(tmp_path, {"cost": "10"})
    kernelgate("init", "--command", command, "--pattern", pattern, cwd=tmp_path)
    settings = tomllib.loads((tmp_path / "kernelgate.toml").read_text())
    assert (settings["command"], settings["pattern"]) == (command, pattern)
    commit(tmp_path, {})
    write(tmp_path, {"cost": "20"})
    assert gate(tmp_path, code=1, sides=["main"])["geomean"]["ratio"] == pytest.approx(2)


@pytest.mark.parametrize("has_asv", [True, False])
def test_the_workflow_is_valid(tmp_path, has_asv):
    files = {f"asv bench/{name}": text for name, text in config().items()} if has_asv else {}
    write(pytest_project(tmp_path), {**files, "pyproject.toml": "[project.optional-dependencies]\ntest = []"})
    kernelgate("init", cwd=tmp_path)
    assert ("--config 'asv bench/asv.conf.json'" if has_asv else "'.[test]'") in (
        tmp_path / WORKFLOW
    ).read_text()
    assert subprocess.run([require_program("actionlint"), tmp_path / WORKFLOW]).returncode == 0


def test_a_project_with_no_benchmark_is_told_what_to_give(tmp_path):
    commit(tmp_path, {"a.py": ""})
    assert "name yours with --pytest, --google-benchmark or --command" in refusal("init", cwd=tmp_path)
    commit(tmp_path, {"b.cc": "#include <benchmark/benchmark.h>"})
    assert "b.cc uses Google Benchmark" in refusal("init", cwd=tmp_path)
    assert not git(tmp_path, "status", "--porcelain")
