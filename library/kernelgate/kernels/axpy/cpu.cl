// axpy for CPUs. A work-group is one work-item, which streams through its pieces with vectors.

INLINE long2 vector_range(const Geometry* g) {
    return (long2)(block_start(g), min(block_start(g) + g->block, g->vectors));
}

INLINE void update_piece(global const ELEMENT* x, global ELEMENT* y, WIDE alpha, long length, const Geometry* g) {
    long done = 0;
#if !IS_COMPLEX
    if (g->x_inc == 1 && g->y_inc == 1) {
        for (; done + 16 <= length; done += 16) {
            const Wide8 low = alpha * load8(x + done) + load8(y + done);
            const Wide8 high = alpha * load8(x + done + 8) + load8(y + done + 8);
            store8(y + done, low);
            store8(y + done + 8, high);
        }
    }
#endif
    for (; done < length; done++) y[done * g->y_inc] = updated(alpha, x[done * g->x_inc], y[done * g->y_inc]);
}
