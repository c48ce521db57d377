// Which keys a GPU's group takes: its part of them, less those at either end that the mask excludes.
//
// With one part, a group writes the result. With more, `out` is scratch, in which each row has for each part its
// sums, its largest score and its total. gpu_join.cl finishes those.

#define PARTIAL_FLOATS (VALUE_WIDTH + 4)
// Loads of the mask that hide one another's latency.
#define ROWS_IN_FLIGHT 16
// Enough matrices that their last tasks give every compute unit one within a few turns.
#define BAND 32u

typedef struct { long first, end; } Keys;

// Under a causal mask, later rows see more keys. They start first, so that the short tasks fill the gaps.
// That goes by bands of matrices, whose keys stay in the cache.
INLINE uint own_task(const Geometry* g) {
    const uint turn = (uint)get_group_id(0) / (uint)g->parts, batch_m = g->batch_m;
    if (!g->mask.row) return turn;
    const uint first = turn / batch_m / BAND * BAND, matrices = min((uint)g->matrices - first, BAND), place = turn - first * batch_m;
    return (first + place % matrices + 1) * batch_m - 1 - place / matrices;
}

INLINE uint own_part(const Geometry* g) { return (uint)get_group_id(0) % (uint)g->parts; }

INLINE Keys keys_of_part(const Geometry* g) {
    const long first = own_part(g) * g->part_keys;
    return (Keys){first, min(first + g->part_keys, g->keys)};
}

INLINE global float* partial_of(global RESULT* scratch, long row, const Geometry* g) {
    return (global float*)scratch + (row * g->parts + own_part(g)) * PARTIAL_FLOATS;
}

INLINE bool is_seen(global const Input* column, long step, int rows) {
    bool seen = false;
#pragma unroll 1
    for (int last = step ? rows - 1 : 0; last >= 0 && !seen; last -= ROWS_IN_FLIGHT) {
        each(i, ROWS_IN_FLIGHT) seen |= widen(column[max(last - i, 0) * step]) != -INFINITY;
    }
    return seen;
}

// From the first key that any of `rows` sees, to the last. Each work-item looks at every GROUP_SIZE-th, from both ends;
// that is a power of two. Keys past the range of the 32-bit atomics are kept unseen.
// `mask` may be null: with barriers behind a branch, PoCL takes twice as long to compile.
INLINE Keys seen_keys(Keys all, global const Input* mask, const Operand* layout, int rows, local int* ends) {
    const int item = get_local_id(0), count = min(all.end - all.first, (long)INT_MAX / 2);
    if (!item) ends[0] = mask ? count : 0, ends[1] = mask ? 0 : count;
    barrier(CLK_LOCAL_MEM_FENCE);
    int first = item, last = count - 1 - ((count - 1 - item) & (GROUP_SIZE - 1));
    while (mask && last >= 0 && !is_seen(mask + (all.first + last) * layout->column, layout->row, rows)) last -= GROUP_SIZE;
    while (mask && first < last && !is_seen(mask + (all.first + first) * layout->column, layout->row, rows)) first += GROUP_SIZE;
    if (mask && last >= 0) atomic_min(ends, first), atomic_max(ends + 1, last + 1);
    barrier(CLK_LOCAL_MEM_FENCE);
    const Keys seen = {all.first + ends[0], all.first + count < all.end ? all.end : all.first + ends[1]};
    barrier(CLK_LOCAL_MEM_FENCE);
    return seen;
}

INLINE void store_result(global RESULT* address, float value) {
#ifdef ENCODING_HALF
    vstore_half_rte(value, 0, (global half*)address);  // In a loop with barriers, PoCL 3.0 miscompiles narrow's private copy.
#else
    *address = narrow(value);
#endif
}
