// The softmax on a warp's fragments of tensor-core sums.

// Weights may reach 2 to this before a row is rescaled, which then is rare. float16 still holds them.
#define TOLERATED_GROWTH 8

// Four lanes share a row.
INLINE float join_row(float value, const bool sums) {
    each(bit, 2) {
        float other;
        __asm__ volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;" : "=f"(other) : "f"(value), "r"(1 << bit));
        value = sums ? value + other : fmax(value, other);
    }
    return value;
}

INLINE bool any_lane(bool value) {
    uint any;
    __asm__ volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.any.pred p, p, -1; selp.u32 %0, 1, 0, p; }"
                     : "=r"(any) : "r"((uint)value));
    return any;
}
