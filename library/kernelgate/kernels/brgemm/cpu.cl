// The product for CPUs. A work-group is one work-item, which sums blocks of depth BLOCK_DEPTH into a
// private block of C, at most BLOCK_ROWS x BLOCK_PANELS panels. The innermost loop keeps a tile of
// TILE_ROWS x one panel in registers.

#define TILE_VECTORS (PANEL_WIDTH / LANES)
#define LINE_FLOATS 16

#ifdef __x86_64__
#define prefetch_to_l2(address) __builtin_prefetch((const void*)(size_t)(address), 0, 2)
#else
#define prefetch_to_l2(address) prefetch(address, 1)
#endif

// Adds `depth` steps to one tile, of which `vectors` columns of registers are in use.
// Meanwhile it fetches one line for every four steps, from `upcoming` on.
INLINE void add_tile(Vector* sums, global const float* const* a_rows, global const Vector* b, int depth,
                     bool is_first, const int vectors, global const float* upcoming) {
    Vector tile[TILE_ROWS][TILE_VECTORS];
#pragma unroll
    for (int row = 0; row < TILE_ROWS; row++) {
#pragma unroll
        for (int v = 0; v < TILE_VECTORS; v++) {
            if (v < vectors) tile[row][v] = is_first ? (Vector)0.0f : sums[row * TILE_VECTORS + v];
        }
    }
    // Not unrolled: the tile, B and one A fill all 16 registers, and LLVM spills when steps overlap.
#pragma unroll 1
    for (long step = 0; step < depth; step++, b += TILE_VECTORS) {
        prefetch_to_l2(upcoming + step * (LINE_FLOATS / 4));
#pragma unroll
        for (int row = 0; row < TILE_ROWS; row++) {
            const float factor = a_rows[row][step];
#pragma unroll
            for (int v = 0; v < TILE_VECTORS; v++) {
                if (v < vectors) tile[row][v] += factor * b[v];
            }
        }
    }
#pragma unroll
    for (int row = 0; row < TILE_ROWS; row++) {
#pragma unroll
        for (int v = 0; v < TILE_VECTORS; v++) {
            if (v < vectors) sums[row * TILE_VECTORS + v] = tile[row][v];
        }
    }
}

// Without min_vector_width, LLVM splits 512-bit vectors in two and the tile spills.
kernel __attribute__((reqd_work_group_size(1, 1, 1), min_vector_width(LANES * 32))) void product(PARAMETERS) {
    const long2 origin = block_origin(&g);
    const int rows = min(g.block_rows, g.m - origin.s0), columns = min(g.block_columns, g.n - origin.s1);
    const int panels = (columns + PANEL_WIDTH - 1) / PANEL_WIDTH;
    Vector sums[BLOCK_PANELS * BLOCK_ROWS * TILE_VECTORS];

    for (long first = 0; first < g.k; first += BLOCK_DEPTH) {
        const int depth = min((long)BLOCK_DEPTH, g.k - first);
        for (int panel = 0; panel < panels; panel++) {
            global const Vector* block = (global const Vector*)packed_at(b, &g, first, origin.s1 + panel * PANEL_WIDTH);
            global const float* next_block = panel + 1 < panels
                ? packed_at(b, &g, first, origin.s1 + (panel + 1) * PANEL_WIDTH)
                : packed_at(b, &g, first + depth, origin.s1);
            for (int row = 0; row < rows; row += TILE_ROWS) {
                // Past the last row, a tile repeats it, and the copies are never stored.
                global const float* a_rows[TILE_ROWS];
#pragma unroll
                for (int i = 0; i < TILE_ROWS; i++) {
                    a_rows[i] = a + a_offset + (origin.s0 + min(row + i, rows - 1)) * g.a_ld + first;
                }
                global const float* upcoming = next_block + min(row / TILE_ROWS, PANEL_WIDTH / 4 - 1) * BLOCK_DEPTH * 4;
                Vector* tile = sums + (panel * BLOCK_ROWS + row) * TILE_VECTORS;
                if (columns - panel * PANEL_WIDTH > LANES) {
                    add_tile(tile, a_rows, block, depth, first == 0, TILE_VECTORS, upcoming);
                } else {
                    add_tile(tile, a_rows, block, depth, first == 0, 1, upcoming);
                }
            }
        }
    }

    for (int row = 0; row < rows; row++) {
        global float* line = c + c_offset + (origin.s0 + row) * g.c_ld;
        for (int v = 0; v * LANES < columns; v++) {
            const long column = origin.s1 + v * LANES;
            const Vector total = sums[(v / TILE_VECTORS * BLOCK_ROWS + row) * TILE_VECTORS + v % TILE_VECTORS];
            store_clipped(finish(total, b, &g, column), line, column, g.n);
        }
    }
}
