// C = A B, for row-major float32. A work-item makes ROWS rows of LANES neighbouring columns, straight from
// global memory. n is a multiple of LANES.

typedef float Vector __attribute__((ext_vector_type(LANES)));

kernel void product(global const float* a, global const Vector* b, global Vector* c, long m, long k, long n) {
    const long column = get_global_id(0), row = get_global_id(1) * ROWS, pitch = n / LANES;
    if (column >= pitch || row >= m) return;
    Vector sums[ROWS];
#pragma unroll
    for (int i = 0; i < ROWS; i++) sums[i] = 0;
    for (long step = 0; step < k; step++) {
        const Vector across = b[step * pitch + column];
#pragma unroll
        for (int i = 0; i < ROWS; i++) sums[i] += a[(row + i < m ? row + i : m - 1) * k + step] * across;
    }
#pragma unroll
    for (int i = 0; i < ROWS; i++)
        if (row + i < m) c[(row + i) * pitch + column] = sums[i];
}
