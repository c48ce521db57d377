// Multiplies two staged blocks of float64 on NVIDIA's tensor cores, which round as its other units do.

// Of a row of A, or a column of B.
INLINE double read_double(local const uchar* block, int across, int k, const int size, const bool runs_along_k) {
    const int pitch = packet_place(1, 0, LINE_PACKETS(size, runs_along_k)) / INPUT_BYTES;
    return ((local const double*)block)[runs_along_k ? across * pitch + k : k * pitch + across];
}

INLINE void multiply(Sums* sums, local const uchar* a_block, local const uchar* b_block, int first, uint member,
                     const Geometry* g) {
    const int across = member % 32 / 4, own_k = first + member % 4;
#pragma unroll
    for (int k = 0; k < SLICE_DEPTH; k += 4) {
        double b[WARP_COLUMNS / 8];
#pragma unroll
        for (int j = 0; j < WARP_COLUMNS / 8; j++) {
            b[j] = read_double(b_block, warp_column(member) + 8 * j + across, own_k + k, COLUMNS, B_RUNS_ALONG_K);
        }
#pragma unroll
        for (int i = 0; i < WARP_ROWS / 8; i++) {
            const double a = read_double(a_block, warp_row(member) + 8 * i + across, own_k + k, ROWS, A_RUNS_ALONG_K);
#pragma unroll
            for (int j = 0; j < WARP_COLUMNS / 8; j++) {
                __asm__("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                        : "+d"(sums->at[i][j][0]), "+d"(sums->at[i][j][1]) : "d"(a), "d"(b[j]));
            }
        }
    }
}
