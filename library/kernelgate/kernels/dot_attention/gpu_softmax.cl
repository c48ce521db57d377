// What all GPU forms share: the softmax's exponential, and where a row's results go.
//
// With one part, a group writes the result. With more, `out` is scratch, in which each row has for each part its
// sums, its largest score and its total. gpu_join.cl finishes those.

#define each(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)
#define PARTIAL_FLOATS (VALUE_WIDTH + 4)

INLINE global float* partial_of(global RESULT* scratch, long row, uint part, const Geometry* g) {
    return (global float*)scratch + (row * g->parts + part) * PARTIAL_FLOATS;
}

// 2 to the x.
INLINE float weight_of(float x) {
#if COPIES_ASYNCHRONOUSLY
    float power;
    __asm__("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
    return power;
#else
    return exp2(x);
#endif
}

INLINE void store_result(global RESULT* address, float value) {
#ifdef ENCODING_HALF
    vstore_half_rte(value, 0, (global half*)address);  // In a loop with barriers, PoCL 3.0 miscompiles narrow's private copy.
#else
    *address = narrow(value);
#endif
}
