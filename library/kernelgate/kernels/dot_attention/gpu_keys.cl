// Which keys a GPU's group takes: its part of them, less those at either end that the mask excludes.

// Loads of the mask that hide one another's latency.
#define ROWS_IN_FLIGHT 16
// Enough matrices that their last tasks give every compute unit one within a few turns.
#define BAND 32u

typedef struct { long first, end; } Keys;

// Under a causal mask, later rows see more keys. They start first, so that the short tasks fill the gaps.
// That goes by bands of matrices, whose keys stay in the cache.
INLINE uint own_task(const Geometry* g) {
    const uint turn = (uint)get_group_id(0) / (uint)g->parts, batch_m = g->batch_m;
    if (!g->mask.row && !g->is_causal) return turn;
    const uint first = turn / batch_m / BAND * BAND, matrices = min((uint)g->matrices - first, BAND), place = turn - first * batch_m;
    return (first + place % matrices + 1) * batch_m - 1 - place / matrices;
}

INLINE uint own_part(const Geometry* g) { return (uint)get_group_id(0) % (uint)g->parts; }

// Those that a row up to `last_row` of its matrix may see.
INLINE Keys keys_of_part(long last_row, const Geometry* g) {
    const long first = own_part(g) * g->part_keys;
    return (Keys){first, clamp(end_of_keys(last_row, g), first, first + g->part_keys)};
}

// How many of a block's keys that row sees.
INLINE int keys_in_sight(long row, long first, int keys, const Geometry* g) {
    return clamp(end_of_keys(row, g) - first, 0L, (long)keys);
}

INLINE bool is_seen(global const Mask* column, long step, int rows) {
    bool seen = false;
#pragma unroll 1
    for (int last = step ? rows - 1 : 0; last >= 0 && !seen; last -= ROWS_IN_FLIGHT) {
        each(i, ROWS_IN_FLIGHT) seen |= bias_of(column[max(last - i, 0) * step]) != -INFINITY;
    }
    return seen;
}

// From the first key that any of `rows` sees, to the last. Each work-item looks at every GROUP_SIZE-th, from both ends;
// that is a power of two. Keys past the range of the 32-bit atomics are kept unseen.
// `mask` may be null: with barriers behind a branch, PoCL takes twice as long to compile.
INLINE Keys seen_keys(Keys all, global const Mask* mask, const Operand* layout, int rows, local int* ends) {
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
