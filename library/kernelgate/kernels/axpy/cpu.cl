// axpy for CPUs. A work-group is one work-item, which streams through its pieces with vectors.

INLINE long2 vector_range(const Geometry* g) {
    return (long2)(block_start(g), min(block_start(g) + g->block, g->vectors));
}

#if !IS_COMPLEX
INLINE void update16(global const ELEMENT* x, global ELEMENT* y, WIDE alpha) {
    const Wide8 low = alpha * load8(x) + load8(y), high = alpha * load8(x + 8) + load8(y + 8);
    store8(y, low);
    store8(y + 8, high);
}
#endif

INLINE void update_piece(global const ELEMENT* x, global ELEMENT* y, WIDE alpha, long length, const Geometry* g) {
    long done = 0;
#if !IS_COMPLEX
    if (g->x_inc == 1 && g->y_inc == 1) {
        // Within the caches, the hardware's own prefetching along one stream is the faster.
        const long stream = g->n * g->vectors * 2 * sizeof(ELEMENT) > ONE_STREAM_BYTES ? stream_length(length, 16) : 0;
        for (long i = 0; i < stream; i += 16) {
#pragma unroll
            for (int s = 0; s < STREAMS; s++) {
                prefetch_ahead(x + s * stream + i, STREAM_AHEAD_BYTES);
                prefetch_ahead(y + s * stream + i, STREAM_AHEAD_BYTES);
                update16(x + s * stream + i, y + s * stream + i, alpha);
            }
        }
        for (done = STREAMS * stream; done + 16 <= length; done += 16) update16(x + done, y + done, alpha);
    }
#endif
    for (; done < length; done++) y[done * g->y_inc] = updated(alpha, x[done * g->x_inc], y[done * g->y_inc]);
}
