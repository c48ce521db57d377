// How a warp holds its sums on NVIDIA's tensor cores: in fragments of FRAGMENT_ROWS x 8.

#if INPUT_BYTES == 8
// A warp holds the sums of 4 x 8 of gpu_portable.cl's work-items, whose tiles float64 takes.
#define WARP_ROWS (4 * ITEM_ROWS)
#define WARP_COLUMNS (8 * ITEM_COLUMNS)
#define FRAGMENT_ROWS 8
#else
#define WARP_ROWS ITEM_ROWS
#define WARP_COLUMNS ITEM_COLUMNS
#define FRAGMENT_ROWS 16
#endif

// Of each fragment, a lane has two neighbouring columns in every eighth row.
typedef struct { WIDE at[WARP_ROWS / FRAGMENT_ROWS][WARP_COLUMNS / 8][FRAGMENT_ROWS / 4]; } Sums;
typedef JOIN(WIDE, 2) Pair;

INLINE int warp_row(uint member) { return member / 32 % (ROWS / WARP_ROWS) * WARP_ROWS; }
INLINE int warp_column(uint member) { return member / 32 / (ROWS / WARP_ROWS) * WARP_COLUMNS; }

// Writes the member's sums for MEETING_ROWS rows of the block, from `top` on.
INLINE void deposit(local WIDE* meeting, const Sums* sums, int top, uint member) {
#pragma unroll
    for (int down = 0; down < WARP_ROWS; down += 8) {
        const uint row = warp_row(member) + down + member % 32 / 4 - top;
        if (row >= MEETING_ROWS) continue;
        local Pair* pairs = (local Pair*)(meeting + row * MEETING_PITCH + warp_column(member)) + member % 4;
        const int i = down / FRAGMENT_ROWS, first = down % FRAGMENT_ROWS / 4;
#pragma unroll
        for (int j = 0; j < WARP_COLUMNS / 8; j++) pairs[4 * j] = (Pair)(sums->at[i][j][first], sums->at[i][j][first + 1]);
    }
}
