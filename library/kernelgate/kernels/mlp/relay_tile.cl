// Sums a tile of ROWS x COLUMNS on the tensor cores, with operands that go from global memory straight into registers.
// No two warps need the same numbers, since the group's WARPS take turns along K, so local memory would only add latency.
//
// The order of a sum's terms is free, so a lane gives the tensor cores eight neighbours along K, which it loads at once.
// The rows of A and of B start on a packet, and are whole packets.

#define GROUP_SIZE (32 * WARPS)
#define STRIPS (ROWS / 16)
#define OCTETS (COLUMNS / 8)
// A warp loads STEPS of these before it uses any.
#define STEP_DEPTH 32

#define each(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)

// An operand from the tile's corner on. `extent` is the rows of A, or the columns of B, that exist from there.
typedef struct { global const ELEMENT* corner; long pitch; int extent; } Lines;

typedef struct { float at[STRIPS][OCTETS][4]; } Sums;

// Gives zeros unless the numbers exist.
#define load_words(kind, words, count, address, exists)                                                            \
    each(word, count) (words)[word] = 0;                                                                           \
    if (count == 4)                                                                                                \
        __asm__ volatile("{ .reg .pred p; setp.ne.u32 p, %5, 0; @p " kind ".v4.u32 {%0, %1, %2, %3}, [%4]; }"      \
                         : "+r"((words)[0]), "+r"((words)[1]), "+r"((words)[2 % count]), "+r"((words)[3 % count])  \
                         : "l"(address), "r"((uint)(exists)) : "memory");                                          \
    else                                                                                                           \
        __asm__ volatile("{ .reg .pred p; setp.ne.u32 p, %3, 0; @p " kind ".v2.u32 {%0, %1}, [%2]; }"              \
                         : "+r"((words)[0]), "+r"((words)[1]) : "l"(address), "r"((uint)(exists)) : "memory")

#define LOAD_A "ld.global"
// A group reads B once, and may use only part of a cache line.
#define LOAD_B "ld.global.nc.L1::no_allocate.L2::256B"

// A lane has eight rows of OCTETS neighbouring columns. The j-th of those belongs to the tensor cores' j-th octet.
INLINE void load_b(uint words[4 * OCTETS], const Lines* b, int k, bool exists) {
    const int column = get_local_id(0) % 32 / 4 * OCTETS;
    each(line, 8) {
        load_words(LOAD_B, words + line * (OCTETS / 2), (OCTETS / 2), b->corner + k * b->pitch + column + line * b->pitch,
                   exists && column < b->extent);
    }
}

// Two of those rows, in column j.
INLINE uint b_pair(const uint words[4 * OCTETS], const int j, const int pair) {
    uint both;
    __asm__("prmt.b32 %0, %1, %2, %3;" : "=r"(both)
            : "r"(words[pair * OCTETS + j / 2]), "r"(words[pair * OCTETS + OCTETS / 2 + j / 2]), "r"(j % 2 ? 0x7632 : 0x5410));
    return both;
}

// Adds this warp's share of the `end` terms.
INLINE void sum_share(Sums* sums, const Lines* a, const Lines* b, int end) {
    const int lane = get_local_id(0) % 32, warp = get_local_id(0) / 32;
#pragma unroll 1
    for (int start = warp * STEPS * STEP_DEPTH; start < end; start += WARPS * STEPS * STEP_DEPTH) {
        uint a_words[STEPS][2 * STRIPS][4], b_words[STEPS][4 * OCTETS];
        const int k = start + lane % 4 * 8;
        each(step, STEPS) load_b(b_words[step], b, k + step * STEP_DEPTH, k + step * STEP_DEPTH < end);
        each(step, STEPS) each(i, 2 * STRIPS) {
            const int row = 8 * i + lane / 4;
            load_words(LOAD_A, a_words[step][i], 4, a->corner + row * a->pitch + k + step * STEP_DEPTH,
                       row < a->extent && k + step * STEP_DEPTH < end);
        }
        each(step, STEPS) each(side, 2) each(strip, STRIPS) each(j, OCTETS) {
            const uint *top = a_words[step][2 * strip] + 2 * side, *bottom = a_words[step][2 * strip + 1] + 2 * side;
            const uint left[4] = {top[0], bottom[0], top[1], bottom[1]};
            const uint right[2] = {b_pair(b_words[step], j, 2 * side), b_pair(b_words[step], j, 2 * side + 1)};
            multiply_fragments(sums->at[strip][j], left, right);
        }
    }
}

// Each of the group's first HOLDERS work-items ends up with two neighbouring totals in every eighth row.
#define HOLDERS (32 * OCTETS)
#define MEETING_PAIRS (WARPS * HOLDERS)

INLINE int held_row(const int i) { return 8 * i + get_local_id(0) % 32 / 4; }

INLINE int held_column(void) { return 2 * (get_local_id(0) % 4 * OCTETS + get_local_id(0) / 32); }

// For the whole group. Adds up the warps' sums, in the rows that exist.
INLINE void add_shares(float2 totals[ROWS / 8], const Sums* sums, local float2* meeting, int rows) {
    const int item = get_local_id(0);
    each(i, ROWS / 8) {
        totals[i] = 0;
        if (8 * i >= rows) continue;
        if (i) barrier(CLK_LOCAL_MEM_FENCE);
        each(pair, OCTETS) {
            const int j = 2 * pair % OCTETS, at = i % 2 * 2 + 2 * pair / OCTETS;
            meeting[item / 32 * HOLDERS + 32 * pair + item % 32] = (float2)(sums->at[i / 2][j][at], sums->at[i / 2][j + 1][at]);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < HOLDERS) each(warp, WARPS) totals[i] += meeting[warp * HOLDERS + item];
    }
}
