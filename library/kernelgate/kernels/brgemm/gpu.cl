// The product for GPUs. A group makes ROWS x COLUMNS of C. It is SLICES teams of work-items, each of
// which sums SLICE_DEPTH of every block along K, so a small batch fills the device with no scratch
// memory and no second launch. A work-item holds ITEM_ROWS x ITEM_COLUMNS sums.
//
// Blocks pass through two buffers of local memory: the next is fetched while this one is multiplied.
// COLUMNS, ITEM_COLUMNS and SLICE_DEPTH are multiples of 4.

#define TEAM_ROWS (ROWS / ITEM_ROWS)
#define TEAM_COLUMNS (COLUMNS / ITEM_COLUMNS)
#define TEAM_SIZE (TEAM_ROWS * TEAM_COLUMNS)
#define GROUP_SIZE (TEAM_SIZE * SLICES)
#define DEPTH (SLICES * SLICE_DEPTH)

// Sizes from here on count float4s. One of padding puts neighbouring rows of A in different banks.
#define ITEM_QUADS (ITEM_COLUMNS / 4)
#define A_QUADS (DEPTH / 4)
#define A_PITCH (A_QUADS + 1)
#define B_QUADS (COLUMNS / 4)
#define BUFFER_QUADS (ROWS * A_PITCH + DEPTH * B_QUADS)
#define A_LOADS (ROWS * A_QUADS / GROUP_SIZE)
#define B_LOADS (DEPTH * B_QUADS / GROUP_SIZE)

#if A_LOADS * GROUP_SIZE != ROWS * A_QUADS || B_LOADS * GROUP_SIZE != DEPTH * B_QUADS
#error "the work-items must share a block's loads evenly"
#endif
#if GROUP_SIZE % A_QUADS || GROUP_SIZE % B_QUADS || GROUP_SIZE * ITEM_QUADS > 2 * BUFFER_QUADS
#error "the group does not suit the tile"
#endif

INLINE void multiply(float4 sums[ITEM_ROWS][ITEM_QUADS], local const float4* a_block, local const float4* b_block) {
#pragma unroll
    for (int quad = 0; quad < SLICE_DEPTH / 4; quad++) {
        float4 factors[ITEM_ROWS];
#pragma unroll
        for (int i = 0; i < ITEM_ROWS; i++) factors[i] = a_block[i * TEAM_ROWS * A_PITCH + quad];
#pragma unroll
        for (int step = 0; step < 4; step++) {
            float4 weights[ITEM_QUADS];
#pragma unroll
            for (int j = 0; j < ITEM_QUADS; j++) weights[j] = b_block[(quad * 4 + step) * B_QUADS + j * TEAM_COLUMNS];
#pragma unroll
            for (int i = 0; i < ITEM_ROWS; i++) {
                const float4 four = factors[i];
                const float factor = step == 0 ? four.x : step == 1 ? four.y : step == 2 ? four.z : four.w;
#pragma unroll
                for (int j = 0; j < ITEM_QUADS; j++) sums[i][j] += factor * weights[j];
            }
        }
    }
}

kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void product(PARAMETERS) {
    local float4 buffers[2 * BUFFER_QUADS];
    const uint item = get_local_id(0), slice = item / TEAM_SIZE;
    const uint team_row = item % TEAM_SIZE / TEAM_COLUMNS, team_column = item % TEAM_COLUMNS;
    const long2 origin = block_origin(&g);

    // What this work-item fetches. Past the last row or column it repeats one, and the copies are never stored.
    const uint a_row = item / A_QUADS, a_quad = item % A_QUADS, b_row = item / B_QUADS, b_quad = item % B_QUADS;
    global const float* a_lines[A_LOADS];
#pragma unroll
    for (int i = 0; i < A_LOADS; i++) {
        a_lines[i] = a + a_offset + min(origin.s0 + a_row + i * (GROUP_SIZE / A_QUADS), g.m - 1) * g.a_ld + a_quad * 4;
    }
    global const float* b_line = packed_at(b, &g, b_row, min(origin.s1 + b_quad * 4, (g.n - 1) & ~3L));
    const bool is_aligned = (((size_t)(a + a_offset) & 15) | (g.a_ld & 3)) == 0;

    float4 sums[ITEM_ROWS][ITEM_QUADS] = {{(float4)0.0f}};
    float4 a_fetched[A_LOADS], b_fetched[B_LOADS];
    uint filling = 0;
    // Each turn fetches block `first` and multiplies the one before it.
    for (long first = 0; first < g.k + DEPTH; first += DEPTH) {
        const long left = g.k - first;
        if (is_aligned && left >= DEPTH) {
#pragma unroll
            for (int i = 0; i < A_LOADS; i++) a_fetched[i] = *(global const float4*)(a_lines[i] + first);
#pragma unroll
            for (int i = 0; i < B_LOADS; i++) {
                b_fetched[i] = *(global const float4*)(b_line + (first + i * (GROUP_SIZE / B_QUADS)) * PANEL_WIDTH);
            }
        } else {
#pragma unroll
            for (int i = 0; i < A_LOADS; i++) a_fetched[i] = load_clipped(a_lines[i] + first, 0, left - a_quad * 4);
#pragma unroll
            for (int i = 0; i < B_LOADS; i++) {
                const int row = i * (GROUP_SIZE / B_QUADS);
                global const float4* quad = (global const float4*)(b_line + (first + row) * PANEL_WIDTH);
                b_fetched[i] = b_row + row < left ? *quad : 0.0f;
            }
        }
        if (first > 0) {
            local const float4* ready = buffers + (BUFFER_QUADS - filling);
            multiply(sums, ready + team_row * A_PITCH + slice * (SLICE_DEPTH / 4),
                     ready + ROWS * A_PITCH + slice * SLICE_DEPTH * B_QUADS + team_column);
        }
#pragma unroll
        for (int i = 0; i < A_LOADS; i++) {
            buffers[filling + (a_row + i * (GROUP_SIZE / A_QUADS)) * A_PITCH + a_quad] = a_fetched[i];
        }
#pragma unroll
        for (int i = 0; i < B_LOADS; i++) buffers[filling + ROWS * A_PITCH + i * GROUP_SIZE + item] = b_fetched[i];
        filling = BUFFER_QUADS - filling;
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    // The slices' sums meet in local memory, as many of each work-item's rows at a time as fit.
#define FITTING_ROWS (2 * BUFFER_QUADS / (GROUP_SIZE * ITEM_QUADS))
#define MEETING_ROWS (FITTING_ROWS >= ITEM_ROWS ? ITEM_ROWS : FITTING_ROWS >= 4 ? 4 : FITTING_ROWS >= 2 ? 2 : 1)
#define MEETING_QUADS (MEETING_ROWS * TEAM_ROWS * B_QUADS)
#pragma unroll
    for (int first = 0; first < ITEM_ROWS; first += MEETING_ROWS) {
#pragma unroll
        for (int i = 0; i < MEETING_ROWS; i++) {
#pragma unroll
            for (int j = 0; j < ITEM_QUADS; j++) {
                const uint quad = (i * TEAM_ROWS + team_row) * B_QUADS + j * TEAM_COLUMNS + team_column;
                buffers[slice * MEETING_QUADS + quad] = sums[first + i][j];
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint quad = item; quad < MEETING_QUADS; quad += GROUP_SIZE) {
            float4 total = buffers[quad];
#pragma unroll
            for (int other = 1; other < SLICES; other++) total += buffers[other * MEETING_QUADS + quad];
            const long row = origin.s0 + first * TEAM_ROWS + quad / B_QUADS, column = origin.s1 + quad % B_QUADS * 4;
            if (row < g.m && column < g.n) {
                store_clipped(finish(total, b, &g, column), c + c_offset + row * g.c_ld, column, g.n);
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
