// A node's life outside the search: it is opened, takes its best candidate, and ends as a split or a leaf.
// A work-item takes one node.

// A leaf holds its mean label, or each class's share of its rows times this.
#define WHOLE_SHARE (1UL << 32)

// Floyd's sampling: every set of `features` columns is equally likely.
void draw_columns(global uint* mask, ulong key, Geometry g) {
    for (uint word = 0; word < MASK_WORDS(g); word++) mask[word] = 0;
    for (uint last = g.columns - g.features; last < g.columns; last++) {
        uint column = random_below(key, last, last + 1);
        if (mask[column / 32] >> column % 32 & 1) column = last;
        mask[column / 32] |= 1u << column % 32;
    }
}

uint parts_in(uint draws, Geometry g) { return (draws - 1) / (uint)g.part_draws + 1; }

GapRows joined_gap(global const Gap* gaps, uint count) {
    Gap gap = {0, 0};
    for (uint at = 0; at < count; at++) gap = (Gap){max(gap.below, gaps[at].below), max(gap.above, gaps[at].above)};
    return rows_of(gap);
}

// Makes the children of the level's splits, once they are partitioned, and lists the work that they need.
kernel void open_children(
    global const Node* nodes, global const Record* records, global const uint* ranks,
    global const Sum* totals, global Node* children, global Sum* child_totals, global uint* masks,
    global uint* wide, global Part* parts, global Counts* counts,
    global const Gap* part_gaps, global GapRows* gaps, Geometry g
) {
    uint index = get_global_id(0);
    if (index >= g.nodes || records[index].column < 0) return;
    Node node = nodes[index];
    if (ADAPTIVE && !g.is_sampling && node.count > g.serial_draws)
        gaps[ranks[index] - 1] = joined_gap(part_gaps + node.first_part, parts_in(node.count, g));
    for (uint side = 0; side < (g.is_sampling ? 1 : 2); side++) {
        uint at = first_child(ranks[index], g) + side;
        global Sum* own = child_totals + at * g.planes;
        uint rows = 0, commonest = 0;
        for (uint plane = 0; plane < g.planes; plane++) {
            if (side) own[plane] = totals[index * g.planes + plane] - own[plane - g.planes];
            if (IS_REGRESSION && plane) continue;
            rows += own[plane];
            commonest = max(commonest, (uint)own[plane]);
        }
        uint start = node.start + side * node.lefts, count = side ? node.count - node.lefts : node.lefts;
        bool is_mixed = IS_REGRESSION ? count > 1 : commonest < rows;
        bool is_open = !g.is_last && is_mixed && rows >= g.least_to_split && rows / 2 >= g.least_in_leaf;
        Node child = {random_at(node.key, side), start, count, rows, is_open, 0, NO_SLOT};
        if (is_open && g.features < g.columns) draw_columns(masks + at * MASK_WORDS(g), child.key, g);
        if (is_open && count > g.small_draws) wide[child.place = atomic_inc(&counts->wide)] = at;
        if (ADAPTIVE && is_open && count > g.small_draws) atomic_max(&counts->longest, count);
        if (is_open && count > g.part_draws) child.slot = atomic_inc(&counts->slots);
        if (is_open && count > g.serial_draws) {
            child.first_part = atomic_add(&counts->parts, parts_in(count, g));
            global Part* part = parts + child.first_part;
            for (uint first = 0; first < count; first += g.part_draws) *part++ = (Part){at, first};
        }
        children[at] = child;
    }
}

// A node stays open if its columns offer no split at all, so that it may try the others.
// If ADAPTIVE, the host works out the threshold, from the rows of the split's gap.
kernel void choose_splits(
    global Node* nodes, global const Candidate* candidates, global const float* quantiles,
    global Record* records, global Counts* counts, Geometry g
) {
    uint index = get_global_id(0);
    if (index >= g.nodes) return;
    Node node = nodes[index];
    if (!g.is_retry && !IS_ZOOM(g)) records[index] = (Record){-1, 0.0f, 0.0f, node.rows};
    if (!is_searched(node, g)) return;
    bool is_small = node.count <= g.small_draws;
    global const Candidate* own =
        candidates + (is_small ? small_candidates(index, g) : wide_candidates(node.place, g));
    Candidate best = own[0];
    for (uint lane = 1; lane < (is_small ? g.small_lanes : g.wide_lanes); lane++)
        if (BEATS(own[lane], best, node.key)) best = own[lane];
    if (best.score == 0) {
        atomic_inc(&counts->open);
        return;
    }
    nodes[index].is_open = 0, nodes[index].is_chosen = 1;
    nodes[index].column = best.column, nodes[index].bin = best.bin, nodes[index].shift = best.shift;
    float gain = gain_of(best.score, node.rows);
    if (gain * (int)node.rows <= as_float((uint)g.least_decrease_bits)) return;
    float threshold = ADAPTIVE ? 0.0f : quantiles[best.column * g.bins + best.bin];
    records[index] = (Record){best.column, threshold, gain, node.rows};
}

kernel void value_leaves(
    global const Record* records, global const uint* ranks, global const Sum* totals, global long* values,
    Geometry g
) {
    uint index = get_global_id(0);
    if (index >= g.nodes || records[index].column >= 0) return;
    long leaf = index - ranks[index], rows = records[index].rows;
    global const Sum* own = totals + index * g.planes;
#if IS_REGRESSION
    values[leaf] = (long)own[1] / rows;
#else
    for (uint plane = 0; plane < g.planes; plane++)
        values[leaf * g.planes + plane] = own[plane] * WHOLE_SHARE / rows;
#endif
}
