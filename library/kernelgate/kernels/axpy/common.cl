// What both forms of axpy share. A vector is cut into `pieces`, and a work-group updates one piece
// of each of `block` vectors. x may be y itself, so no pointer is restrict.

// Filled by batch_launch in launches.py.
typedef struct {
    long n, vectors, x_inc, y_inc, x_stride, y_stride;
    long pieces, piece_length, block;
} Geometry;

INLINE ELEMENT updated(WIDE alpha, ELEMENT x, ELEMENT y) {
#if IS_COMPLEX
    return y + (WIDE)(alpha.x * x.x - alpha.y * x.y, alpha.x * x.y + alpha.y * x.x);
#else
    return narrow(alpha * widen(x) + widen(y));
#endif
}

// Each form says which vectors a work-item takes, and how it updates its share of a piece.
INLINE long2 vector_range(const Geometry* g);
INLINE void update_piece(global const ELEMENT* x, global ELEMENT* y, WIDE alpha, long length, const Geometry* g);

INLINE long block_start(const Geometry* g) { return (uint)get_group_id(0) / (uint)g->pieces * g->block; }

INLINE void update_vector(global const ELEMENT* x, global ELEMENT* y, WIDE alpha, const Geometry* g) {
    const long first = (uint)get_group_id(0) % (uint)g->pieces * g->piece_length;
    update_piece(x + first * g->x_inc, y + first * g->y_inc, alpha, min(g->piece_length, g->n - first), g);
}

#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))

KERNEL void axpy_strided(global const ELEMENT* x, long x_start, global ELEMENT* y, long y_start, WIDE alpha,
                         const Geometry g) {
    const long2 range = vector_range(&g);
    for (long vector = range.s0; vector < range.s1; vector++) {
        update_vector(x + x_start + vector * g.x_stride, y + y_start + vector * g.y_stride, alpha, &g);
    }
}

// The table holds every x offset, then every y offset, then every alpha.
KERNEL void axpy_offsets(global const ELEMENT* x, long x_start, global ELEMENT* y, long y_start,
                         global const long* table, const Geometry g) {
    global const WIDE* alphas = (global const WIDE*)(table + 2 * g.vectors);
    const long2 range = vector_range(&g);
    for (long vector = range.s0; vector < range.s1; vector++) {
        update_vector(x + x_start + table[vector], y + y_start + table[g.vectors + vector], alphas[vector], &g);
    }
}
