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

// An operand's lines: those of its copy, or its own where it is read in place.
typedef struct { const WIDE* copy; global const WIDE* own; long pitch; bool is_own; } Source;

// Where finished sums go straight from their registers: the whole vectors within `width`. Others go by way of `sums`.
typedef struct { global RESULT* c; global const WIDE* bias; long pitch; int width; WIDE alpha; bool rectifies, bypasses_cache; } Sink;

typedef Vector Tile[TILE_ROWS][TILE_VECTORS];

// `vectors` columns of registers are in use. Rows past the last repeat it.
INLINE void multiply_tile(Tile tile, Source a, Source b, int rows, int depth, size_t upcoming, long pace, const int vectors,
                          const bool a_is_own, const bool b_is_own, const bool fetches) {
    global const WIDE* lines[TILE_ROWS];
    each_of(row, TILE_ROWS) lines[row] = a.own + at_most(row, rows - 1) * a.pitch;
    // Not unrolled: the tile, B and one A fill all 16 registers, and LLVM spills when steps overlap.
#pragma unroll 1
    for (long step = 0; step < depth; step++, b.own += b.pitch, b.copy += PANEL_WIDTH, upcoming += pace) {
        if (fetches) prefetch_line(upcoming, SECOND_LEVEL);
        each_of(row, TILE_ROWS) {
            const WIDE factor = a_is_own ? lines[row][step] : a.copy[row * A_PITCH + step];
            each_of(v, TILE_VECTORS) if (v < vectors) {
                tile[row][v] += factor * (b_is_own ? ((global const LooseVector*)b.own)[v] : ((const Vector*)b.copy)[v]);
            }
        }
    }
}

// A store that bypasses the caches need not read its line first. Other cores see it only after a fence.
#ifdef __x86_64__
#define store_bypassing(values, address) __builtin_nontemporal_store(values, address)
#define order_bypassing_stores() __builtin_ia32_sfence()
#else
#define store_bypassing(values, address) (*(address) = (values))
#define order_bypassing_stores()
#endif

INLINE void store_vector(global RESULT* address, const Vector* values, bool bypasses_cache) {
#if RESULT_IS_WIDE
    if (bypasses_cache) store_bypassing(*values, (global Vector*)address);
    else *(global LooseVector*)address = *values;
#else
    each_of(part, LANES / 8) store8(address + 8 * part, ((const Wide8*)values)[part]);
#endif
}

INLINE void keep_tile(Tile tile, Vector* sums, Sink sink, int rows, int width, bool is_first) {
    each_of(v, TILE_VECTORS) if (v * LANES < width) {
        if (!is_first) each_of(row, TILE_ROWS) tile[row][v] += sums[row * SUMS_PITCH + v];
        if ((v + 1) * LANES > sink.width) {
            each_of(row, TILE_ROWS) sums[row * SUMS_PITCH + v] = tile[row][v];
            continue;
        }
        each_of(row, TILE_ROWS) tile[row][v] *= sink.alpha;
        if (sink.bias) each_of(row, TILE_ROWS) tile[row][v] += ((global const LooseVector*)sink.bias)[v];
        if (sink.rectifies) each_of(row, TILE_ROWS) tile[row][v] = activated(tile[row][v], RELU);
        each_of(row, TILE_ROWS) if (row < rows) store_vector(sink.c + row * sink.pitch + v * LANES, &tile[row][v], sink.bypasses_cache);
    }
}

// Adds `depth` steps of `rows` rows of A, times one panel of B. A tile sums them on their own first, since
// rounding errors grow with the length of a chain.
INLINE void add_panel(Vector* sums, Sink sink, Source a, Source b, int rows, int width, int depth, bool is_first, Upcoming* upcoming) {
    for (; rows > 0; rows -= TILE_ROWS) {
        const size_t next = upcoming->first;
        const long pace = upcoming->pace;
        *upcoming = (Upcoming){upcoming->second, upcoming->third, next + depth * pace, pace};
        Tile tile;
        each_of(row, TILE_ROWS) each_of(v, TILE_VECTORS) tile[row][v] = (Vector)0;
#define multiply(vectors, a_is_own, b_is_own, fetches) \
    multiply_tile(tile, a, b, rows, depth, next, pace, vectors, a_is_own, b_is_own, fetches)
// Even a prefetch of nothing new slows the loop, so large products have a loop without one.
#define multiply_from(a_is_own, b_is_own)                                                \
    if (width > 2 * LANES && !b_is_own && !pace) multiply(3, a_is_own, b_is_own, false); \
    else if (width > 2 * LANES) multiply(3, a_is_own, b_is_own, true);                   \
    else if (width > LANES) multiply(2, a_is_own, b_is_own, true);                       \
    else multiply(1, a_is_own, b_is_own, true)
        const bool a_is_own = MAY_READ_IN_PLACE && a.is_own, b_is_own = MAY_READ_IN_PLACE && b.is_own;
        if (a_is_own && b_is_own) { multiply_from(true, true); }
        else if (a_is_own) { multiply_from(true, false); }
        else if (b_is_own) { multiply_from(false, true); }
        else { multiply_from(false, false); }
        keep_tile(tile, sums, sink, rows, width, is_first);
        sums += TILE_ROWS * SUMS_PITCH, sink.c += TILE_ROWS * sink.pitch, a.copy += TILE_ROWS * A_PITCH, a.own += TILE_ROWS * a.pitch;
    }
}

#if PARTS == 2
// A complex product is a real one of twice the depth, in which each row of B is followed by i times itself
// (Van Zee's 1m method). This fills those rows in, and takes on both conjugations.
INLINE void add_imaginary_rows(WIDE* panel, int pitch, int lines, const Geometry* g) {
    typedef WIDE Four __attribute__((ext_vector_type(4)));
    const WIDE a_sign = g->a.conjugates ? -1 : 1, b_sign = g->b.conjugates ? -1 : 1;
    for (int line = 0; line < lines; line++, panel += 2 * pitch) {
        for (int i = 0; i < pitch; i += 4) {
            const Four values = *(Four*)(panel + i) * (Four){1, b_sign, 1, b_sign};
            *(Four*)(panel + i) = values, *(Four*)(panel + pitch + i) = values.yxwz * (Four){-a_sign, a_sign, -a_sign, a_sign};
        }
    }
}
#endif

// `a` and `b` are at the block's first row and column. With nothing to sum, `sums` is left unwritten.
INLINE void sum_tiles(Vector* sums, Sink sink, global const Input* a, global const Input* b, int rows, long column, int width,
                      long blocks, Upcoming upcoming, const Geometry* g) {
    const int tiles = (rows + TILE_ROWS - 1) / TILE_ROWS, deepest = at_most(g->k * PARTS, BLOCK_DEPTH);
    const bool a_is_own = MAY_READ_IN_PLACE && g->reads_a_in_place;
    Vector a_copy[BLOCK_ROWS * A_PITCH / LANES], b_copy[BLOCK_DEPTH * TILE_VECTORS];

    // What lies past the edges is never stored, but stray denormals there would be slow.
    for (int row = rows; !a_is_own && row < tiles * TILE_ROWS; row++) {
        for (int v = 0; v * LANES < deepest; v++) a_copy[row * (A_PITCH / LANES) + v] = (Vector)0;
    }
    for (int v = 0; (PARTS == 2 || width % LANES) && v < deepest * TILE_VECTORS; v++) b_copy[v] = (Vector)0;

    for (long block = 0; block < blocks; block++, a += g->a.block, b += g->b.block) {
        for (long first = 0; first < g->k; first += g->block_depth) {
            const int depth = at_most(g->k - first, g->block_depth);
            const bool is_first = !block && !first, is_last = block == blocks - 1 && first + depth == g->k;
            const Source a_lines = {(WIDE*)a_copy, (global const WIDE*)(a + first), g->a.across * PARTS, a_is_own};
            if (!a_is_own) pack((WIDE*)a_copy, A_PITCH, a + first * g->a.along, g->a.across, g->a.along, rows, depth, 0, g->a.sign_bit);
            for (int panel = 0, left = 0; left < width; panel++, left += PANEL_WIDTH) {
                const int used = at_most(width - left, PANEL_WIDTH);
                global const Input* source = b + panel * g->b.panel + first * g->b.along;
                if (g->fetched == NEXT_PANEL) {
                    const size_t next = (size_t)(left + used == width ? b + (first + depth) * g->b.along : source + g->b.panel);
                    const size_t third = BLOCK_DEPTH * PANEL_WIDTH * sizeof(ELEMENT) / 3;
                    upcoming = (Upcoming){next, next + third, next + 2 * third, g->prefetch_pace};
                }
                const bool b_is_own = MAY_READ_IN_PLACE && column + left + used <= g->columns_in_place;
                if (!b_is_own) {
                    pack((WIDE*)b_copy, PANEL_WIDTH * PARTS, source, g->b.along, g->b.across, depth, used / PARTS,
                         g->b.interleave_mask, g->b.sign_bit);
#if PARTS == 2
                    add_imaginary_rows((WIDE*)b_copy, PANEL_WIDTH, depth, g);
#endif
                }
                Sink own = sink;
                own.c += left, own.bias = sink.bias ? sink.bias + left : 0, own.width = is_last ? sink.width - left : 0;
                add_panel(sums + panel * TILE_VECTORS, own, a_lines, (Source){(WIDE*)b_copy, (global const WIDE*)source, g->b.along, b_is_own},
                          rows, used, depth * PARTS, is_first, &upcoming);
            }
        }
    }
}
