// The product for CPUs. A work-group is one work-item, which sums blocks of depth BLOCK_DEPTH into a
// private block of C, at most BLOCK_ROWS x BLOCK_PANELS panels. The innermost loop keeps a tile of
// TILE_ROWS x one panel in registers. Widths and depths in capitals count real values.

typedef WIDE Vector __attribute__((ext_vector_type(LANES)));
typedef WIDE LooseVector __attribute__((ext_vector_type(LANES), aligned(sizeof(WIDE))));

#define PANEL_WIDTH (TILE_VECTORS * LANES)
// A vector of padding spreads the rows over the cache's sets.
#define A_PITCH (BLOCK_DEPTH + LANES)
#define SUMS_PITCH (BLOCK_PANELS * TILE_VECTORS + 1)

// Three stretches of memory that are needed soon. Tiles fetch from them by turns, `pace` bytes a step.
typedef struct { size_t first, second, third; long pace; } Upcoming;

// Adds `depth` steps to one tile, of which `vectors` columns of registers are in use.
// They are summed on their own first, since rounding errors grow with the length of a chain.
INLINE void add_tile(Vector* sums, const WIDE* a, const Vector* b_copy, global const WIDE* b, long b_step, int depth,
                     bool is_first, size_t upcoming, long pace, const int vectors, const bool is_in_place) {
    Vector tile[TILE_ROWS][TILE_VECTORS];
#pragma unroll
    for (int row = 0; row < TILE_ROWS; row++) {
#pragma unroll
        for (int v = 0; v < TILE_VECTORS; v++) tile[row][v] = (Vector)0;
    }
    // Not unrolled: the tile, B and one A fill all 16 registers, and LLVM spills when steps overlap.
#pragma unroll 1
    for (long step = 0; step < depth; step++, b += b_step, b_copy += TILE_VECTORS, upcoming += pace) {
        prefetch_line(upcoming, SECOND_LEVEL);
#pragma unroll
        for (int row = 0; row < TILE_ROWS; row++) {
            const WIDE factor = a[row * A_PITCH + step];
#pragma unroll
            for (int v = 0; v < TILE_VECTORS; v++) {
                if (v < vectors) tile[row][v] += factor * (is_in_place ? ((global const LooseVector*)b)[v] : b_copy[v]);
            }
        }
    }
#pragma unroll
    for (int row = 0; row < TILE_ROWS; row++) {
#pragma unroll
        for (int v = 0; v < TILE_VECTORS; v++) {
            if (v < vectors && !is_first) tile[row][v] += sums[row * SUMS_PITCH + v];
            if (v < vectors) sums[row * SUMS_PITCH + v] = tile[row][v];
        }
    }
}

// Each of `rows` rows of the packed A, times one panel of B.
INLINE void add_panel(Vector* sums, const WIDE* a, const Vector* b_copy, global const WIDE* b, long b_step, int rows,
                      int width, int depth, bool is_first, Upcoming* upcoming, const bool is_in_place) {
    for (int row = 0; row < rows; row += TILE_ROWS, sums += TILE_ROWS * SUMS_PITCH, a += TILE_ROWS * A_PITCH) {
        const size_t next = upcoming->first;
        const long pace = upcoming->pace;
        *upcoming = (Upcoming){upcoming->second, upcoming->third, next + depth * pace, pace};
        if (width > 2 * LANES) add_tile(sums, a, b_copy, b, b_step, depth, is_first, next, pace, 3, is_in_place);
        else if (width > LANES) add_tile(sums, a, b_copy, b, b_step, depth, is_first, next, pace, 2, is_in_place);
        else add_tile(sums, a, b_copy, b, b_step, depth, is_first, next, pace, 1, is_in_place);
    }
}

#if PARTS == 2
// A complex product is a real one of twice the depth, in which each row of B is followed by i times itself
// (Van Zee's 1m method). This fills those rows in, and takes on both conjugations.
INLINE void add_imaginary_rows(WIDE* panel, int pitch, int lines, const Geometry* g) {
    const WIDE a_sign = g->a.conjugates ? -1 : 1, b_sign = g->b.conjugates ? -1 : 1;
    for (int line = 0; line < lines; line++, panel += 2 * pitch) {
        for (int i = 0; i < pitch; i += 2) {
            panel[i + 1] *= b_sign;
            panel[pitch + i] = -a_sign * panel[i + 1];
            panel[pitch + i + 1] = a_sign * panel[i];
        }
    }
}
#endif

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
    const int rows = at_most(call.rows - task.row, g.block_rows), columns = at_most(g.n - task.column, g.block_columns);
    const int width = columns * PARTS, tiles = (rows + TILE_ROWS - 1) / TILE_ROWS;
    const int deepest = at_most(g.k * PARTS, BLOCK_DEPTH);
    Vector sums[BLOCK_ROWS * SUMS_PITCH], a_copy[BLOCK_ROWS * A_PITCH / LANES], b_copy[BLOCK_DEPTH * TILE_VECTORS];

    // What lies past the edges is never stored, but stray denormals there would be slow.
    for (int row = rows; row < tiles * TILE_ROWS; row++) {
        for (int v = 0; v * LANES < deepest; v++) a_copy[row * (A_PITCH / LANES) + v] = (Vector)0;
    }
    for (int v = 0; (PARTS == 2 || width % LANES) && v < deepest * TILE_VECTORS; v++) b_copy[v] = (Vector)0;

    // A batch fetches its next matrices ahead, and a single product its next panel of B.
    const Matrix after = locate(at_most(task.matrix + 1, g.matrices - 1), table, &call, &scalars, &g);
    Upcoming upcoming = {(size_t)(a + after.a), (size_t)(b + after.b), (size_t)(c + after.c), g.prefetch_pace};
    a += matrix.a + task.row * g.a.across;
    b += matrix.b + task.column / (PANEL_WIDTH / PARTS) * g.b.panel;
    bool is_empty = true;
    for (long block = 0; block < call.blocks; block++, a += g.a.block, b += g.b.block) {
        for (long first = 0; first < g.k; first += g.block_depth, is_empty = false) {
            const int depth = at_most(g.k - first, g.block_depth);
            pack((WIDE*)a_copy, A_PITCH, a + first * g.a.along, g.a.across, g.a.along, rows, depth, 0, g.a.sign_bit);
            for (int panel = 0; panel * PANEL_WIDTH < width; panel++) {
                const int used = at_most(width - panel * PANEL_WIDTH, PANEL_WIDTH);
                global const Input* source = b + panel * g.b.panel + first * g.b.along;
                if (g.matrices == 1) {
                    const bool is_last = (panel + 1) * PANEL_WIDTH >= width;
                    const size_t next = (size_t)(is_last ? b + (first + depth) * g.b.along : source + g.b.panel);
                    const size_t third = BLOCK_DEPTH * PANEL_WIDTH * sizeof(ELEMENT) / 3;
                    upcoming = (Upcoming){next, next + third, next + 2 * third, g.prefetch_pace};
                }
                Vector* panel_sums = sums + panel * TILE_VECTORS;
                if (MAY_READ_IN_PLACE && task.column + panel * PANEL_WIDTH + used <= g.columns_in_place) {
                    add_panel(panel_sums, (WIDE*)a_copy, b_copy, (global const WIDE*)source, g.b.along, rows, used, depth,
                              is_empty, &upcoming, true);
                    continue;
                }
                pack((WIDE*)b_copy, PANEL_WIDTH * PARTS, source, g.b.along, g.b.across, depth, used / PARTS,
                     g.b.interleave_mask, g.b.sign_bit);
#if PARTS == 2
                add_imaginary_rows((WIDE*)b_copy, PANEL_WIDTH, depth, &g);
#endif
                add_panel(panel_sums, (WIDE*)a_copy, b_copy, 0, 0, rows, used, depth * PARTS, is_empty, &upcoming, false);
            }
        }
    }

    if (bias) bias += task.column;
    for (int row = 0; row < rows; row++) {
        global RESULT* line = (global RESULT*)(c + matrix.c + (task.row + row) * g.c_ld + task.column);
        const LooseWide8* totals = (const LooseWide8*)(sums + row * SUMS_PITCH);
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
