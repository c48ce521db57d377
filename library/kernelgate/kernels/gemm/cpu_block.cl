// One work-item makes a block of C on a CPU. It sums by tiles or in a thin form, and then scales and stores the
// sums that are still in private memory.

INLINE Wide8 scaled(Wide8 values, Number factor) {
#if PARTS == 2
    return factor.x * values + factor.y * (Wide8){-1, 1, -1, 1, -1, 1, -1, 1} * values.s10325476;
#else
    return factor * values;
#endif
}

// Eight values of C, or the `count` that are left in the row.
INLINE void finish8(Wide8 sums, global RESULT* c, int count, const Matrix* matrix, global const WIDE* bias, int activation) {
    Lanes values = {scaled(sums, matrix->alpha)};
    if (!is_zero(matrix->beta)) {
        Lanes old = {(Wide8)0};
#if RESULT_IS_WIDE
        if (count == 8) old.whole = *(global const LooseWide8*)c;
#else
        if (count == 8) old.whole = load8(c);
#endif
        else for (int i = 0; i < count; i++) old.lanes[i] = widen_result(c[i]);
        values.whole += scaled(old.whole, matrix->beta);
    }
    if (bias) values.whole += *(global const LooseWide8*)bias;
    values.whole = activated(values.whole, activation);
    store_some(c, values.whole, count);
}

// Tiles store their own sums where that takes few instructions.
INLINE Sink open_sink(global Output* c, global const WIDE* bias, int width, const Matrix* matrix, const Geometry* g) {
    const WIDE* alpha = (const WIDE*)&matrix->alpha;
    const bool is_plain = g->form == TILES && is_zero(matrix->beta) && g->activation != SIGMOID && (PARTS == 1 || alpha[1] == 0);
    const bool is_aligned = ((size_t)c | g->c_ld * sizeof(Output)) % 64 == 0;
    return (Sink){(global RESULT*)c, bias, g->c_ld * PARTS, is_plain ? width / LANES * LANES : 0, alpha[0], g->activation == RELU,
                  g->bypasses_cache && is_aligned};
}

// Makes `rows` x `columns` of C from the task's corner on.
INLINE void make_block(global const Input* a, global const Input* b, global Output* c, global const WIDE* bias, const Matrix* matrix,
                       const Task* task, int rows, long blocks, Upcoming upcoming, const Geometry* g) {
    const int width = at_most(g->n - task->column, g->block_columns) * PARTS;
    const int pitch = SUMS_PITCH * LANES * (g->form == SCALED_ROWS ? THIN_WIDENING : 1);
    const bool is_empty = !blocks || !g->k;
    a += matrix->a + task->row * g->a.across;
    b += matrix->b + task->column / (PANEL_WIDTH / PARTS) * g->b.panel;
    const Sink sink = open_sink(c + matrix->c + task->row * g->c_ld + task->column, bias ? bias + task->column : 0, is_empty ? 0 : width, matrix, g);
    Vector sums[BLOCK_ROWS * SUMS_PITCH];

#if HAS_THIN_FORMS
    if (g->form != TILES) sum_thin((WIDE*)sums, (Lines){a, g->a.across, pitch, rows}, (Lines){b, g->b.across, 1, width}, blocks, g);
#endif
    if (g->form == TILES) sum_tiles(sums, sink, a, b, rows, task->column, width, blocks, upcoming, g);

    for (int row = 0; sink.width < width && row < rows; row++) {
        global RESULT* line = sink.c + row * sink.pitch;
        const WIDE* totals = (WIDE*)sums + row * pitch;
#define finish_from(i, count) \
    finish8(is_empty ? (Wide8)0 : *(const LooseWide8*)(totals + i), line + i, count, matrix, bias ? sink.bias + i : 0, g->activation)
        int i = sink.width;
#pragma unroll 1
        for (; i + 8 <= width; i += 8) finish_from(i, 8);
        if (i < width) finish_from(i, (width - i) % 8);
    }
    if (sink.bypasses_cache) order_bypassing_stores();
}

// Without min_vector_width, LLVM splits 512-bit vectors in two and the tile spills.
#define CPU_KERNEL kernel __attribute__((reqd_work_group_size(1, 1, 1), min_vector_width(sizeof(Vector) * 8)))
