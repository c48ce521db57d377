// In float32, the producer's three idle warps transpose each block whose lines run along K, in place, between its
// arrival and its use. Four floats along K would reach registers of both banks, and half of their multiply-adds
// would meet a conflict. A panel of 32 lines is a square, and is not swizzled.

#define TRANSPOSES (A_RUNS_ALONG_K || B_RUNS_ALONG_K)
#define TRANSPOSING_WARPS 3
#define PANEL_BYTES (DEPTH * LINE_BYTES)

// Each buffer's third barrier. They follow the ring's own.
INLINE uint transposed(const Ring* ring, uint slot) { return filled(ring, STAGES) + 8 * slot; }

INLINE void read_quad(float* quad, uint place) {
    __asm__ volatile("ld.shared.v4.f32 {%0, %1, %2, %3}, [%4];"
                     : "=f"(quad[0]), "=f"(quad[1]), "=f"(quad[2]), "=f"(quad[3]) : "r"(place) : "memory");
}

// A lane moves 4 x 4 floats. Eight lanes take a diagonal of those, so that both their reads and their writes fall in
// different banks. `diagonals` has a hexadecimal digit for each eight lanes, and holds the mirror image of each.
INLINE void transpose_diagonals(uint panel, const uint diagonals) {
    const uint lane = get_local_id(0) % 32, across = lane % 8, down = (across + (diagonals >> lane / 8 * 4)) % 8;
    float square[4][4];
    each(i, 4) read_quad(square[i], panel + (4 * down + i) * LINE_BYTES + 16 * across);
    sync_warp();
    each(i, 4) {
        __asm__ volatile("st.shared.v4.f32 [%0], {%1, %2, %3, %4};" ::"r"(panel + (4 * across + i) * LINE_BYTES + 16 * down),
                         "f"(square[0][i]), "f"(square[1][i]), "f"(square[2][i]), "f"(square[3][i]) : "memory");
    }
}

// `own` counts the transposing warps from 0.
INLINE void transpose_blocks(Ring* ring, uint own, int turns) {
    const uint first = A_RUNS_ALONG_K ? 0 : A_BYTES, end = B_RUNS_ALONG_K ? STAGE_BYTES : A_BYTES;
#pragma unroll 1
    for (; turns; turns--, advance(ring)) {
        const uint buffer = await_buffer(ring);
#pragma unroll 1
        for (uint part = own; part < 2 * (end - first) / PANEL_BYTES; part += TRANSPOSING_WARPS) {
            transpose_diagonals(buffer + first + part / 2 * PANEL_BYTES, part % 2 ? 0x1726 : 0x3504);
        }
        // The copy engine writes there next.
        __asm__ volatile(HOPPER "fence.proxy.async.shared::cta;" ::: "memory");
        sync_warp();
        arrive_once(transposed(ring, ring->slot));
    }
}
