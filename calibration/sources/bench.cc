// Eight cases for Google Benchmark.
#include <benchmark/benchmark.h>

#include "work.h"

static void BM_work(benchmark::State& state, uint64_t (*kind)(int)) {
    for (auto _ : state) benchmark::DoNotOptimize(work(kind, state.range(0)));
}
BENCHMARK_CAPTURE(BM_work, hashing, hashing)->Arg(1)->Arg(5);
BENCHMARK_CAPTURE(BM_work, sorting, sorting)->Arg(1)->Arg(5);
BENCHMARK_CAPTURE(BM_work, counting, counting)->Arg(1)->Arg(5);
BENCHMARK_CAPTURE(BM_work, printing, printing)->Arg(1)->Arg(5);
BENCHMARK_MAIN();
