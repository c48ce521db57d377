// A driver of a project's own: `driver sorting` or `driver counting` works for some 50 ms, and prints its time.
#include <chrono>
#include <cstdio>

#include "work.h"

int main(int, char** arguments) {
    const auto started = std::chrono::steady_clock::now();
    uint64_t total = 0;
    for (int i = 0; i < 100; i++) total += work(std::string(arguments[1]) == "sorting" ? sorting : counting, 5);
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - started;
    std::printf("work: %.4f ms, result %llu\n", time.count(), static_cast<unsigned long long>(total));
}
