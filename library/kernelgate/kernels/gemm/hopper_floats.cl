// The Hopper form's consumers for float32, which multiply with plain fused multiply-adds. With the copy engine
// filling the ring, they issue little else. A warp has 32 x COLUMNS / 2 sums, and its lanes stand 4 down and 8 across.

#define LANES_DOWN 4
#define LANES_ACROSS 8
#define ITEM_ROWS 8
#define ITEM_COLUMNS (COLUMNS / 16)
// Storing four sums at once fixes their registers' banks. In this order, a sum and its number of B lie in different ones.
#define in_quad(i) ((i) ^ 1)

INLINE Corner warp_corner(uint warp) { return (Corner)(warp % 2 * (COLUMNS / 2), warp / 2 * 32, 0, 0); }

// A lane's i-th row or column, from its warp's corner. Either way, the packets that lanes read at once lie in different banks.
INLINE uint owned(const int i, uint seat, const int seats, const bool runs_along_k) {
    return runs_along_k ? seat + seats * i : 4 * (seat + i / 4 * seats) + i % 4;
}

// values[i][step], for the lane's rows or columns from `first` on, and the steps of K from 8 * `eighth` + `k` on.
// `part` is the warp's share of a block.
INLINE void read_square(float values[4][4], uint part, const int first, uint eighth, const int k, uint seat, const int seats,
                        const bool runs_along_k) {
    each(j, 4) {
        uint place;
        if (runs_along_k) {
            const int line = seats * (first + j);
            place = (part + seat * LINE_BYTES + 16 * (seat ^ line % 8 ^ (2 * eighth + k / 4))) + line * LINE_BYTES;
        } else {
            const int packet = first / 4 * seats, line = packet / 8 * DEPTH + k + j;
            place = (part + 8 * eighth * LINE_BYTES + 16 * (seat ^ packet % 8 ^ (k + j))) + line * LINE_BYTES;
        }
        float four[4];
        __asm__ volatile("ld.shared.v4.f32 {%0, %1, %2, %3}, [%4];"
                         : "=f"(four[0]), "=f"(four[1]), "=f"(four[2]), "=f"(four[3]) : "r"(place) : "memory");
        each(i, 4) *(runs_along_k ? &values[j][i] : &values[i][j]) = four[i];
    }
}

INLINE void sum_tile(float* sums, Ring* ring, uint warp, int turns) {
    const uint lane = get_local_id(0) % 32;
    const Corner corner = warp_corner(warp);
    each(i, SUMS) sums[i] = 0;
#pragma unroll 1
    for (int turn = 0; turn < turns; turn++, advance(ring)) {
        const uint buffer = await_buffer(ring), a_part = buffer + corner.y * LINE_BYTES, b_part = buffer + A_BYTES + corner.x * LINE_BYTES;
#pragma unroll 1
        for (uint eighth = 0; eighth < DEPTH / 8; eighth++) each(side, 2) {
            float a[ITEM_ROWS][4], b[ITEM_COLUMNS][4];
            each(i, ITEM_ROWS / 4) read_square(a + 4 * i, a_part, 4 * i, eighth, 4 * side, lane / LANES_ACROSS, LANES_DOWN, A_RUNS_ALONG_K);
            each(j, ITEM_COLUMNS / 4) read_square(b + 4 * j, b_part, 4 * j, eighth, 4 * side, lane % LANES_ACROSS, LANES_ACROSS, B_RUNS_ALONG_K);
            each(step, 4) each(i, ITEM_ROWS) each(across, ITEM_COLUMNS) {
                const int j = i % 2 ? ITEM_COLUMNS - 1 - across : across;  // So that each product reuses an operand of the last.
                sums[i * ITEM_COLUMNS + j] = fma(a[i][step], b[j][step], sums[i * ITEM_COLUMNS + j]);
            }
        }
        sync_warp();
        release_buffer(ring, ring->slot);
    }
}

// Lanes store their own sums, which takes little time beside the products.
typedef struct { bool stores_quads; } Writer;

INLINE Writer open_writer(global uchar* map, uint staging, global float* c, float beta, const Layout* g) {
    return (Writer){!B_RUNS_ALONG_K && ((uint)(size_t)c / 4 | (uint)(g->n | g->c.pitch | g->c.outer[0] | g->c.outer[1])) % 4 == 0};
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
        const int row = owned(i, lane / LANES_ACROSS, LANES_DOWN, A_RUNS_ALONG_K);
        global float* line = c + row * g->c.pitch;
        float values[ITEM_COLUMNS];
        each(j, ITEM_COLUMNS) values[j] = scalars->alpha * sums[j];
        each(j, SUMS - ITEM_COLUMNS) sums[j] = sums[j + ITEM_COLUMNS];  // Registers take no index, so the next row moves up.
        if (row >= rows) continue;
#define column_of(j) (int)owned(j, lane % LANES_ACROSS, LANES_ACROSS, B_RUNS_ALONG_K)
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
