// The Hopper form's consumers for float32, which multiply with plain fused multiply-adds. With the copy engine
// filling the ring, they issue little else. A warp has 32 x COLUMNS / 2 sums, and its lanes stand 4 down and 8 across.
// Both blocks reach them with lines that run across K.

#define LANES_DOWN 4
#define LANES_ACROSS 8
#define ITEM_ROWS 8
#define ITEM_COLUMNS (COLUMNS / 16)
// A pass of the loop costs a warp about 35 cycles beyond its instructions.
#define UNROLLED_STEPS 16
// Storing four sums at once fixes their registers' banks. In this order, a sum and its number of B lie in different ones.
#define in_quad(i) ((i) ^ 1)

INLINE Corner warp_corner(uint warp) { return (Corner)(warp % 2 * (COLUMNS / 2), warp / 2 * 32, 0, 0); }

// A lane's i-th row or column, from its warp's corner.
INLINE uint owned(const int i, uint seat, const int seats) { return 4 * (seat + i / 4 * seats) + i % 4; }

// A lane's `count` numbers of one step along K. `first` is the place of the first.
INLINE void read_step(float* values, const int count, uint first, const int seats) {
    each(quad, count / 4) read_quad(values + 4 * quad, first + quad * seats / 8 * PANEL_BYTES + quad * seats % 8 * 16);
}

INLINE void sum_tile(float* sums, Ring* ring, uint warp, int turns) {
    const uint lane = get_local_id(0) % 32;
    const Corner corner = warp_corner(warp);
    each(i, SUMS) sums[i] = 0;
#pragma unroll 1
    for (int turn = 0; turn < turns; turn++, advance(ring)) {
        const uint buffer = await_buffer(ring);
        if (TRANSPOSES) await_phase(transposed(ring, ring->slot), ring->parity);
        const uint a_first = buffer + corner.y * LINE_BYTES + 16 * (lane / LANES_ACROSS);
        const uint b_first = buffer + A_BYTES + corner.x * LINE_BYTES + 16 * (lane % LANES_ACROSS);
#pragma unroll 1
        for (uint line = 0; line < PANEL_BYTES; line += UNROLLED_STEPS * LINE_BYTES) each(step, UNROLLED_STEPS) {
            float a[ITEM_ROWS], b[ITEM_COLUMNS];
            read_step(a, ITEM_ROWS, a_first + line + step * LINE_BYTES, LANES_DOWN);
            read_step(b, ITEM_COLUMNS, b_first + line + step * LINE_BYTES, LANES_ACROSS);
            each(i, ITEM_ROWS) each(across, ITEM_COLUMNS) {
                const int j = i % 2 ? ITEM_COLUMNS - 1 - across : across;  // So that each product reuses an operand of the last.
                sums[i * ITEM_COLUMNS + j] = fma(a[i], b[j], sums[i * ITEM_COLUMNS + j]);
            }
        }
        sync_warp();
        release_buffer(ring, ring->slot);
    }
}

// Lanes store their own sums, which takes little time beside the products.
typedef struct { bool stores_quads; } Writer;

INLINE Writer open_writer(global uchar* map, uint staging, global float* c, float beta, const Layout* g) {
    return (Writer){((uint)(size_t)c / 4 | (uint)(g->n | g->c.pitch | g->c.outer[0] | g->c.outer[1])) % 4 == 0};
}

#define describe_result(writer, draft, c, rows, g)
#define start_writing(writer)

// `rows` are those of C from the corner on.
INLINE void write_sums(float* sums, Writer* writer, global float* c, global const float* bias, const Scalars* scalars, Corner corner,
                       int rows, const Layout* g) {
    const uint lane = get_local_id(0) % 32;
    const int columns = (int)g->n - corner.x;
    c += corner.z * g->c.outer[0] + corner.w * g->c.outer[1] + corner.y * g->c.pitch + corner.x;
#pragma unroll 1
    for (int i = 0; i < ITEM_ROWS; i++) {
        const int row = owned(i, lane / LANES_ACROSS, LANES_DOWN);
        global float* line = c + row * g->c.pitch;
        float values[ITEM_COLUMNS];
        each(j, ITEM_COLUMNS) values[j] = scalars->alpha * sums[j];
        each(j, SUMS - ITEM_COLUMNS) sums[j] = sums[j + ITEM_COLUMNS];  // Registers take no index, so the next row moves up.
        if (row >= rows) continue;
#define column_of(j) (int)owned(j, lane % LANES_ACROSS, LANES_ACROSS)
#define each_column(j) each(j, ITEM_COLUMNS) if (column_of(j) < columns)
        if (bias) each_column(j) values[j] += bias[corner.x + column_of(j)];
        if (scalars->beta != 0) each_column(j) values[j] += scalars->beta * line[column_of(j)];
        if (g->activation != NONE) each(j, ITEM_COLUMNS) values[j] = activated(values[j], g->activation);
        if (writer->stores_quads) {
            each_column(j) if (j % 4 == 0) *(global float4*)(line + column_of(j)) = (float4)(values[j], values[j | 1], values[j | 2], values[j | 3]);
        } else {
            each_column(j) line[column_of(j)] = values[j];
        }
    }
}
