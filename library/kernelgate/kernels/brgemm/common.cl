// What the forms of C = activation(A @ B + bias) share. A and C are row-major floats. B is packed as
// [panel][k + 1][PANEL_WIDTH], with zeros past column n and the bias as each panel's last row.

#define INLINE static inline __attribute__((always_inline))

#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)
#define Vector JOIN(float, LANES)
#define load_vector(address) JOIN(vload, LANES)(0, address)
#define store_vector(values, address) JOIN(vstore, LANES)(values, 0, address)

// Filled by _geometry in launches.py. A work-group makes block_rows x block_columns of C.
typedef struct {
    long m, n, k, a_ld, c_ld;
    long adds_bias, activation;
    long block_rows, block_columns;
} Geometry;

#define PARAMETERS global const float* restrict a, long a_offset, global const float* restrict b, \
                   global float* restrict c, long c_offset, const Geometry g

enum { NONE, RELU, SIGMOID };

// The block's first row and column. Rows vary fastest, so groups that run together share their weights.
INLINE long2 block_origin(const Geometry* g) {
    const uint row_blocks = (g->m + g->block_rows - 1) / g->block_rows, group = get_group_id(0);
    return (long2)(group % row_blocks * g->block_rows, group / row_blocks * g->block_columns);
}

INLINE global const float* packed_at(global const float* b, const Geometry* g, long row, long column) {
    return b + ((ulong)column / PANEL_WIDTH * (g->k + 1) + row) * PANEL_WIDTH + (ulong)column % PANEL_WIDTH;
}

// `column` is a multiple of LANES. A NaN passes through relu, as in numpy.maximum.
INLINE Vector finish(Vector sums, global const float* b, const Geometry* g, long column) {
    if (g->adds_bias) sums += *(global const Vector*)packed_at(b, g, g->k, column);
    if (g->activation == RELU) return sums < 0.0f ? (Vector)0.0f : sums;
    if (g->activation == SIGMOID) return 1.0f / (1.0f + exp(-sums));
    return sums;
}

// Stores the lanes that lie before column n.
INLINE void store_clipped(Vector values, global float* row, long column, long n) {
    if (column + LANES <= n) {
        store_vector(values, row + column);
        return;
    }
    const union { Vector whole; float lanes[LANES]; } parts = {values};
#pragma unroll
    for (int lane = 0; lane < LANES - 1; lane++) {
        if (column + lane < n) row[column + lane] = parts.lanes[lane];
    }
}

// Loads the lanes that lie before column n; the others are zero.
INLINE Vector load_clipped(global const float* row, long column, long n) {
    if (column + LANES <= n) return load_vector(row + column);
    union { Vector whole; float lanes[LANES]; } parts;
#pragma unroll
    for (int lane = 0; lane < LANES; lane++) parts.lanes[lane] = column + lane < n ? row[column + lane] : 0.0f;
    return parts.whole;
}
