// Multiplies two staged blocks of 16-bit floats on NVIDIA's tensor cores, summing in float32. A warp holds
// ITEM_ROWS x ITEM_COLUMNS sums, both multiples of 16, as is SLICE_DEPTH.

// Each eight lanes give the lines of one 8 x 8 matrix, whose corner is at a row or column and a k.
INLINE uint lane_place(uint corner, uint k, uint lane, const int size, const bool runs_along_k) {
    const int packets = LINE_PACKETS(size, runs_along_k);
    return runs_along_k ? packet_place(corner + lane % 8, k / 8, packets) : packet_place(k + lane % 8, corner / 8, packets);
}

// Loads the four matrices that lie `skip` rows or columns, and k steps, on from the lanes' places.
INLINE void read_fragment(uint* registers, local const uchar* block, uint place, const int skip, const int k,
                          const int size, const bool runs_along_k) {
    const int packets = LINE_PACKETS(size, runs_along_k);
    if (runs_along_k) load_matrices("", registers, block + moved(place, skip, k / 8, packets));
    else load_matrices(".trans", registers, block + moved(place, k, skip / 8, packets));
}

INLINE void multiply(Sums* sums, local const uchar* a_block, local const uchar* b_block, int first, uint member,
                     const Geometry* g) {
    const uint lane = member % 32, odd = lane & 8, upper = lane / 16 * 8;
    const uint a_place = lane_place(warp_row(member) + odd, first + upper, lane, ROWS, A_RUNS_ALONG_K);
    const uint b_place = lane_place(warp_column(member) + upper, first + odd, lane, COLUMNS, B_RUNS_ALONG_K);
#pragma unroll
    for (int k = 0; k < SLICE_DEPTH; k += 16) {
        uint a[ITEM_ROWS / 16][4], b[ITEM_COLUMNS / 16][4];
#pragma unroll
        for (int j = 0; j < ITEM_COLUMNS / 16; j++) read_fragment(b[j], b_block, b_place, 16 * j, k, COLUMNS, B_RUNS_ALONG_K);
#pragma unroll
        for (int i = 0; i < ITEM_ROWS / 16; i++) read_fragment(a[i], a_block, a_place, 16 * i, k, ROWS, A_RUNS_ALONG_K);
#pragma unroll
        for (int i = 0; i < ITEM_ROWS / 16; i++) {
#pragma unroll
            for (int j = 0; j < ITEM_COLUMNS / 8; j++) multiply_fragments(sums->at[i][j], a[i], b[j / 2] + j % 2 * 2);
        }
    }
}
