// Replaces a block of the table's columns, in place, by their ranks: each value's first place in its column
// of `ordered`. It also stores the bins of each whole column's window.
// A work-item takes WIDTH rows of one column, whose searches a core then runs side by side.
//
// WIDTH  the rows for each work-item

typedef struct { long rows, columns, first_column, block_columns, has_fine_detail; } Block;

kernel void store_ranks(global const float* restrict ordered, global uint* restrict features, Block g) {
    long spans = (g.rows + WIDTH - 1) / WIDTH, column = get_global_id(0) / spans;
    long first_row = get_global_id(0) % spans * WIDTH;
    if (column >= g.block_columns) return;
    ordered += column * g.rows;
    column += g.first_column;
    float values[WIDTH + 1];  // The last is the column's maximum.
    uint ranks[WIDTH + 1] = {0};
    for (uint way = 0; way < WIDTH; way++)
        values[way] = as_float(FEATURE_AT(features, min(first_row + way, g.rows - 1), column, g));
#ifdef __x86_64__
    // A later work-item's rows, which arrive while this one searches.
    for (long row = first_row + 2 * WIDTH; row < min(first_row + 3 * WIDTH, g.rows); row++) {
        __builtin_prefetch((const void*)(size_t)&FEATURE_AT(features, row, column, g));
        __builtin_prefetch((const void*)(size_t)&BIN_AT(features, row, column, g));
    }
#endif
    values[WIDTH] = ordered[g.rows - 1];
    for (uint count = g.rows; count > 1; count -= count / 2) {
        uint step = count / 2;
        #pragma unroll
        for (uint way = 0; way <= WIDTH; way++)  // As in lower_bound.cl. Adding zero turns -0 into 0.
            ranks[way] += step & as_int(ordered[ranks[way] + step - 1] - values[way] + 0.0f) >> 31;
    }
    uint shift = shift_for(ranks[WIDTH], WINDOW_BITS);
    if (!first_row) SHIFT_OF(features, column, g) = shift && g.has_fine_detail ? FINE_DETAIL : shift;
    for (uint way = 0; way < WIDTH && first_row + way < g.rows; way++) {
        FEATURE_AT(features, first_row + way, column, g) = ranks[way];
        BIN_AT(features, first_row + way, column, g) = ranks[way] >> shift;
    }
}
