"""Small real projects for pytest and Google Benchmark, whose verdicts do not depend on this machine."""

import subprocess

from tests.support.commands import CHECKOUT
from tests.support.programs import missing, require_program
from tests.support.projects import library, write

CURRENT = CHECKOUT / ".ci/tools/benchmark"
"""Where `.ci/run` puts the current releases of Google Benchmark and hyperfine."""

TESTS = """
import pytest
import toy

@pytest.mark.benchmark(timer=toy.clock)
@pytest.mark.parametrize("name", ["a1", "a2"])
def test_work(benchmark, name):
    benchmark(toy.work, name)

def test_that_is_no_benchmark():
    raise SystemExit("it must not run")
"""

# Its manual times come from the file `cost`, so one binary serves every side.
PROGRAM = r"""
#include <benchmark/benchmark.h>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <unistd.h>

static std::string word(const char* file) { std::string text; std::ifstream(file) >> text; return text; }

static void BM_copy(benchmark::State& state, double factor) {
    const double cost = std::stod(word("cost"));
    for (auto _ : state) state.SetIterationTime(1e-6 * cost * factor * state.range(0));
    state.SetBytesProcessed(state.iterations() * state.range(0));
    state.counters["misses"] = 7 * cost;
}
BENCHMARK_CAPTURE(BM_copy, wide, 1)->ArgName("size")->Arg(100)->Arg(400)->UseManualTime()
    ->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(BM_copy, narrow, 2)->ArgName("size")->Arg(100)->Arg(400)->UseManualTime();

static void BM_sleep(benchmark::State& state) { for (auto _ : state) usleep(2000); }
BENCHMARK(BM_sleep)->Iterations(3)->Repetitions(2)->ReportAggregatesOnly();

static void BM_lumpy(benchmark::State& state) {
    int made = 0;
    const double lump = word("fault") == "lumps" ? 101e-3 : 1e-3;
    for (auto _ : state) state.SetIterationTime(++made % 100 ? 1e-3 : lump);
}
BENCHMARK(BM_lumpy)->UseManualTime()->Name("BM_lumpy<a/b>(x+y)[z]{1}|^$\\");

static void BM_faulty(benchmark::State& state) {
    const std::string fault = word("fault");
    if (fault == "error") state.SkipWithError("no device");
    if (fault == "crash") std::abort();
    if (fault == "hang") sleep(1000);
#ifdef HAS_SKIPS
    if (fault == "skip") state.SkipWithMessage("not here");
#endif
    for (auto _ : state) state.SetIterationTime(1e-3);
}
BENCHMARK(BM_faulty)->UseManualTime();

int main(int argc, char** argv) {
    std::puts("A banner of its own");
    benchmark::Initialize(&argc, argv);
    benchmark::RunSpecifiedBenchmarks();
}
"""


def pytest_project(folder, files=(), **costs):
    return write(folder, {**library(**costs), "tests/test_toy.py": TESTS, **dict(files)})


def compile_program(folder, release):
    """`release` is "system" or "current"."""
    options = []
    if release == "current":
        if not (CURRENT / "include/benchmark").is_dir():
            missing("the current Google Benchmark")
        options = ["-DHAS_SKIPS", f"-I{CURRENT}/include", f"-L{CURRENT}/lib", f"-Wl,-rpath,{CURRENT}/lib"]
    command = [require_program("g++"), "-x", "c++", "-", *options, "-lbenchmark", "-o", folder / "bench"]
    done = subprocess.run(command, input=PROGRAM, capture_output=True, text=True)
    if "benchmark/benchmark.h" in done.stderr and "No such file" in done.stderr:
        missing("Google Benchmark")
    assert done.returncode == 0, done.stderr
    return folder / "bench"
