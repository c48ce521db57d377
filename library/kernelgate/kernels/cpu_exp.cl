// The exponential that a softmax needs, on LANES floats. PoCL's own is a call, and three times the work.

typedef float Floats __attribute__((ext_vector_type(LANES)));
typedef uint FloatBits __attribute__((ext_vector_type(LANES)));

// Adding this rounds to an integer, and leaves that plus a float's exponent bias in the lowest bits.
#define ROUNDER (0x1.8p23f + 127)
// Smaller weights count as 0, so that no product of one is a slow denormal.
#define LEAST_EXPONENT -100.0f

// For x <= 0, or NaN. The polynomial is a minimax fit of 2^f on [-0.5, 0.5], with a relative error of 1e-7.
INLINE Floats exp_of_nonpositive(Floats x) {
    const Floats power = x * M_LOG2E_F, rounded = power + ROUNDER, f = power - (rounded - ROUNDER);
    const Floats fraction = 1 + f * (0.693146978f + f * (0.240222421f + f * (0.0555073374f + f * (0.00967151265f + f * 0.00132647271f))));
    const Floats whole = __builtin_astype(__builtin_astype(rounded, FloatBits) << 23, Floats);
    return power < LEAST_EXPONENT ? 0.0f : fraction * whole;
}
