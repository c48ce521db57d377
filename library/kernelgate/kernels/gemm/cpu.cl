// The product for CPUs. A work-group is one work-item, which sums a block of C in private memory, by tiles or in a
// thin form, and then scales and stores it.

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

// Without min_vector_width, LLVM splits 512-bit vectors in two and the tile spills.
kernel __attribute__((reqd_work_group_size(1, 1, 1), min_vector_width(sizeof(Vector) * 8))) void product(PARAMETERS) {
    const Task task = find_task(&g, g.block_rows, g.block_columns);
    if (task.row >= call.rows) return;
    const Matrix matrix = locate(task.matrix, table, &call, &scalars, &g);
    const int rows = at_most(call.rows - task.row, g.block_rows), width = at_most(g.n - task.column, g.block_columns) * PARTS;
    const int pitch = SUMS_PITCH * LANES * (g.form == SCALED_ROWS ? THIN_WIDENING : 1);
    const bool is_empty = !call.blocks || !g.k;
    global const Input* a_rows = a + matrix.a + task.row * g.a.across;
    global const Input* b_columns = b + matrix.b + task.column / (PANEL_WIDTH / PARTS) * g.b.panel;
    Vector sums[BLOCK_ROWS * SUMS_PITCH];

#if HAS_THIN_FORMS
    if (g.form != TILES) {
        sum_thin((WIDE*)sums, (Lines){a_rows, g.a.across, pitch, rows}, (Lines){b_columns, g.b.across, 1, width}, call.blocks, &g);
    }
#endif
    if (g.form == TILES) {
        const Matrix after = locate(at_most(task.matrix + 1, g.matrices - 1), table, &call, &scalars, &g);
        const Upcoming upcoming = {(size_t)(a + after.a), (size_t)(b + after.b), (size_t)(c + after.c), g.prefetch_pace};
        sum_tiles(sums, a_rows, b_columns, rows, task.column, width, call.blocks, upcoming, &g);
    }

    if (bias) bias += task.column;
    for (int row = 0; row < rows; row++) {
        global RESULT* line = (global RESULT*)(c + matrix.c + (task.row + row) * g.c_ld + task.column);
        const LooseWide8* totals = (const LooseWide8*)((WIDE*)sums + row * pitch);
        int i = 0;
#pragma unroll 1
        for (; i + 8 <= width; i += 8) {
            finish8(is_empty ? (Wide8)0 : totals[i / 8], line + i, 8, &matrix, bias ? bias + i : 0, g.activation);
        }
        if (i < width) {
            finish8(is_empty ? (Wide8)0 : totals[i / 8], line + i, width % 8, &matrix, bias ? bias + i : 0, g.activation);
        }
    }
}
