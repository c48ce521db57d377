// The usual form of a CPU's product: it sums blocks of depth BLOCK_DEPTH into a private block of C, at most
// BLOCK_ROWS x BLOCK_PANELS panels. The innermost loop keeps a tile of TILE_ROWS x one panel in registers.
// Widths and depths in capitals count real values.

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

// `a` and `b` are at the block's first row and column. With nothing to sum, `sums` is left unwritten.
INLINE void sum_tiles(Vector* sums, global const Input* a, global const Input* b, int rows, long column, int width,
                      long blocks, Upcoming upcoming, const Geometry* g) {
    const int tiles = (rows + TILE_ROWS - 1) / TILE_ROWS, deepest = at_most(g->k * PARTS, BLOCK_DEPTH);
    Vector a_copy[BLOCK_ROWS * A_PITCH / LANES], b_copy[BLOCK_DEPTH * TILE_VECTORS];

    // What lies past the edges is never stored, but stray denormals there would be slow.
    for (int row = rows; row < tiles * TILE_ROWS; row++) {
        for (int v = 0; v * LANES < deepest; v++) a_copy[row * (A_PITCH / LANES) + v] = (Vector)0;
    }
    for (int v = 0; (PARTS == 2 || width % LANES) && v < deepest * TILE_VECTORS; v++) b_copy[v] = (Vector)0;

    bool is_empty = true;
    for (long block = 0; block < blocks; block++, a += g->a.block, b += g->b.block) {
        for (long first = 0; first < g->k; first += g->block_depth, is_empty = false) {
            const int depth = at_most(g->k - first, g->block_depth);
            pack((WIDE*)a_copy, A_PITCH, a + first * g->a.along, g->a.across, g->a.along, rows, depth, 0, g->a.sign_bit);
            for (int panel = 0; panel * PANEL_WIDTH < width; panel++) {
                const int used = at_most(width - panel * PANEL_WIDTH, PANEL_WIDTH);
                global const Input* source = b + panel * g->b.panel + first * g->b.along;
                if (g->matrices == 1) {  // A batch fetches its next matrices ahead, and a single product its next panel.
                    const bool is_last = (panel + 1) * PANEL_WIDTH >= width;
                    const size_t next = (size_t)(is_last ? b + (first + depth) * g->b.along : source + g->b.panel);
                    const size_t third = BLOCK_DEPTH * PANEL_WIDTH * sizeof(ELEMENT) / 3;
                    upcoming = (Upcoming){next, next + third, next + 2 * third, g->prefetch_pace};
                }
                Vector* panel_sums = sums + panel * TILE_VECTORS;
                if (MAY_READ_IN_PLACE && column + panel * PANEL_WIDTH + used <= g->columns_in_place) {
                    add_panel(panel_sums, (WIDE*)a_copy, b_copy, (global const WIDE*)source, g->b.along, rows, used, depth,
                              is_empty, &upcoming, true);
                    continue;
                }
                pack((WIDE*)b_copy, PANEL_WIDTH * PARTS, source, g->b.along, g->b.across, depth, used / PARTS,
                     g->b.interleave_mask, g->b.sign_bit);
#if PARTS == 2
                add_imaginary_rows((WIDE*)b_copy, PANEL_WIDTH, depth, g);
#endif
                add_panel(panel_sums, (WIDE*)a_copy, b_copy, 0, 0, rows, used, depth * PARTS, is_empty, &upcoming, false);
            }
        }
    }
}
