// Four kinds of work, each made of STEPS equal steps for each unit of size. The build defines STEPS.
#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

inline const std::vector<uint32_t>& numbers() {
    static const auto made = [] {
        std::vector<uint32_t> values(4096);
        uint32_t state = 1;
        for (auto& each : values) each = state = state * 1664525 + 1013904223;
        return values;
    }();
    return made;
}

inline uint64_t hashing(int size) {
    uint64_t hash = 1;
    for (int i = 0; i < 400 * size; i++) hash = (hash ^ numbers()[i]) * 1099511628211u;
    return hash;
}

inline uint64_t sorting(int size) {
    std::vector<uint32_t> values(numbers().begin(), numbers().begin() + 60 * size);
    std::sort(values.begin(), values.end());
    return values[1];
}

inline uint64_t counting(int size) {
    std::map<uint32_t, int> counts;
    for (int i = 0; i < 20 * size; i++) counts[numbers()[i] >> 26]++;
    return counts.size();
}

inline uint64_t printing(int size) {
    std::string text;
    for (int i = 0; i < 20 * size; i++) text += std::to_string(numbers()[i]);
    return text.size();
}

// Volatile, so that the count is the only thing that differs between two builds' code.
static volatile int steps = STEPS;

inline uint64_t work(uint64_t (*volatile kind)(int), int size) {
    uint64_t total = 0;
    for (int i = 0, count = steps; i < count; i++) total += kind(size);
    return total;
}
