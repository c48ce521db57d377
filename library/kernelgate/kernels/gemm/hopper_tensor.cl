// The Hopper form's consumers for 16-bit floats. A warp has 16 x COLUMNS sums of each strip. They go to C a
// panel at a time, through STAGING_BYTES of local memory that are the warp's own.

#define PANELS (COLUMNS / PANEL_WIDTH)
#define STRIP_SUMS (COLUMNS / 2)
#define in_quad(i) (i)

INLINE Corner warp_corner(uint warp) { return (Corner)(0, warp / 4 * STRIPS * 64 + warp % 4 * WARP_ROWS, 0, 0); }

// A block's products are started before those of the last block are awaited, so the tensor cores never idle.
INLINE void sum_tile(float* sums, Ring* ring, uint warp, int turns) {
    each(i, SUMS) sums[i] = 0;
    pin(sums, SUMS);
    uint last = 0;
#pragma unroll 1
    for (int turn = 0; turn < turns; turn++, last = ring->slot, advance(ring)) {
        const uint a_block = await_buffer(ring) + warp / 4 * STRIPS * 64 * LINE_BYTES, b_block = current_buffer(ring) + A_BYTES;
        open_products();
        each(step, DEPTH / 16) each(strip, STRIPS) {
            multiply_blocks((sums + strip * STRIP_SUMS), true, describe_block(a_block + strip * 64 * LINE_BYTES, 16 * step, DEPTH, A_RUNS_ALONG_K),
                        describe_block(b_block, 16 * step, DEPTH, B_RUNS_ALONG_K), A_RUNS_ALONG_K, B_RUNS_ALONG_K);
        }
        close_products();
        await_products(1);
        if (turn) release_buffer(ring, last);
    }
    await_products(0);
    pin(sums, SUMS);
    if (turns) release_buffer(ring, last);
}

INLINE void scale_and_add_bias(float* sums, float alpha, global const float* bias, int column, int n) {
    each(j, COLUMNS / 8) {
        float2 pair = 0;
        if (bias && column + 8 * j < n) pair = ((global const float2*)(bias + column))[4 * j + get_local_id(0) % 4];
        each(i, 4) sums[4 * j + i] = fma(alpha, sums[4 * j + i], i % 2 ? pair.y : pair.x);
    }
}

#if RESULT_IS_WIDE
#define to_output(value) (value)
#else
#define to_output(value) (Output)narrow_pair(value, 0)  // One instruction, in place of `narrow`'s five.
#endif

// Each four rows start in different banks.
INLINE uint staged_place(uint staging, uint row, uint column) { return staging + 4 * (row * PANEL_WIDTH + (column ^ row % 4 * 8)); }

// For any C, beta and activation. A lane finishes one column at a time, so that a warp writes neighbours.
INLINE void store_by_lanes(const float* sums, global Output* c, float beta, uint staging, Corner corner, int rows, const Layout* g) {
    const uint lane = get_local_id(0) % 32;
    c += corner.z * g->c.outer[0] + corner.w * g->c.outer[1] + corner.y * g->c.pitch + corner.x;
    const int columns = min((int)g->n - corner.x, COLUMNS);
#pragma unroll 1
    for (int first = 0; first < columns; first += 32) {
        sync_warp();
        each(panel, PANELS) if (first == panel * PANEL_WIDTH) each(i, PANEL_SUMS / 2) {
            const float* pair = sums + panel * PANEL_SUMS + 2 * i;
            __asm__ volatile("st.shared.v2.f32 [%0], {%1, %2};"
                             ::"r"(staged_place(staging, lane / 4 + i % 2 * 8, i / 2 * 8 + lane % 4 * 2)), "f"(pair[0]), "f"(pair[1])
                             : "memory");
        }
        sync_warp();
        const int own_rows = first + lane < columns ? rows : 0;
#pragma unroll 1
        for (int top = 0; top < min(own_rows, WARP_ROWS); top += 8) {
            global Output* target = c + top * g->c.pitch + first + lane;
            float values[8];
            each(row, 8) {
                __asm__ volatile("ld.shared.f32 %0, [%1];" : "=f"(values[row])
                                 : "r"(staged_place(staging + 4 * top * PANEL_WIDTH, row, first % PANEL_WIDTH + lane)) : "memory");
            }
            if (beta != 0) each(row, 8) values[row] += beta * widen_result(target[min(row, own_rows - top - 1) * g->c.pitch]);
            if (g->activation != NONE) each(row, 8) values[row] = activated(values[row], g->activation);
            each(row, 8) if (top + row < own_rows) target[row * g->c.pitch] = to_output(values[row]);
        }
    }
}

// How a warp stores its sums. The copy engine does, unless `map` is null.
typedef struct { global uchar* map; uint staging, used_half; } Writer;

INLINE Writer open_writer(global uchar* map, uint staging, global Output* c, float beta, const Layout* g) {
    return (Writer){!RESULT_IS_WIDE && g->stores_by_map && (size_t)c % 16 == 0 && beta == 0 ? map : 0, staging, 0};
}

// By one warp, before the group's first barrier.
INLINE void describe_result(const Writer* writer, uint draft, global Output* c, long rows, const Layout* g) {
    const Tensor tensor = {c, {g->n, rows, g->outer[0], g->outer[1]}, {g->c.pitch, g->c.outer[0], g->c.outer[1]}, WARP_ROWS};
    if (writer->map) write_map(writer->map, draft, &tensor);
}

INLINE void start_writing(const Writer* writer) {
    if (writer->map && get_local_id(0) % 32 == 0) acquire_maps(writer->map, 1);
}

// `rows` are those of C from the corner on.
INLINE void write_sums(float* sums, Writer* writer, global Output* c, global const float* bias, const Scalars* scalars, Corner corner,
                       int rows, const Layout* g) {
    each(strip, STRIPS) if (64 * strip < rows) {
        float* own = sums + strip * STRIP_SUMS;
        const Corner at = corner + (Corner)(0, 64 * strip, 0, 0);
        if (bias || scalars->alpha != 1) scale_and_add_bias(own, scalars->alpha, bias, corner.x, g->n);
        if (writer->map) {
            if (g->activation == RELU) each(i, STRIP_SUMS) own[i] = activated(own[i], RELU);
            store_panels(own, COLUMNS, g->n, writer->map, at, writer->staging, &writer->used_half);
        } else {
            store_by_lanes(own, c, scalars->beta, writer->staging, at, rows - 64 * strip, g);
        }
    }
}
