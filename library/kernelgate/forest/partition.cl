// Moves each split node's draws into its range of `moved`, filling it from both ends.
// It also sums the left child's totals, which must start at zero. `ranks` counts the splits up to each node.
// If ADAPTIVE, it finds each split's gap too: a short node's whole, and a longer node's part by part.
//
// Above the roots (`is_sampling`), the rows that were drawn go left, and there is no right child.

// Planes that a group sums in local memory first. Many planes seldom collide, so the rest go straight on.
#define LOCAL_PLANES 32

// If ADAPTIVE, `features` holds the gathered ranks, one for each place in `draws`.
typedef struct { global const FEATURE* column; FEATURE highest_left; } Rule;

Rule rule_of(global const FEATURE* features, Record record, uint bin, Geometry g) {
    global const FEATURE* column = ADAPTIVE ? features : COLUMN_AT(features, record.column, g);
    return (Rule){column, BINNED ? (FEATURE)bin : (FEATURE)record.threshold};
}

INLINE uint goes_left(Draw draw, uint at, Rule rule, Geometry g) {
    return g.is_sampling ? weight_of(draw) > 0 : rule.column[ADAPTIVE ? at : draw.row] <= rule.highest_left;
}

INLINE Gap narrowed(Gap gap, Draw draw, uint at, uint is_left, Rule rule, Geometry g) {
    if (!ADAPTIVE || g.is_sampling) return gap;
    ulong key = (ulong)rule.column[at] << 32 | draw.row, if_left = -(ulong)is_left;
    return (Gap){max(gap.below, key & if_left), max(gap.above, ~(key | if_left))};
}

// A work-item takes a node of at most `serial_draws` draws.
kernel void partition_nodes(
    global const FEATURE* features, global const Draw* restrict draws,
    global Node* nodes, global const Record* records, global const uint* ranks,
    global Draw* restrict moved, global Sum* restrict child_totals, global GapRows* gaps, Geometry g
) {
    uint index = get_global_id(0);
    if (index >= g.nodes || records[index].column < 0) return;
    Node node = nodes[index];
    if (node.count > g.serial_draws) return;
    Rule rule = rule_of(features, records[index], node.bin, g);
    global Sum* totals = child_totals + first_child(ranks[index], g) * g.planes;
    uint front = node.start, back = node.start + node.count - 1;
    Sum left_rows = 0, left_sum = 0;
    Gap gap = {0, 0};
    for (uint at = node.start; at < node.start + node.count; at++) {
        if (!ADAPTIVE) PREFETCH(draws + at, rule.column + row);
        Draw draw = draws[at];
        uint is_left = goes_left(draw, at, rule, g), weight = weight_of(draw) & -is_left;
        gap = narrowed(gap, draw, at, is_left, rule, g);
        // Both ends are still free, and a second store costs less than a branch that cannot be predicted.
        moved[front] = moved[back] = draw;
        front += is_left;
        back -= !is_left;
        left_rows += weight;
        if (IS_REGRESSION) left_sum += amount_of(draw) & -(Sum)is_left;
        else totals[plane_of(draw)] += weight;
    }
    if (IS_REGRESSION) totals[0] = left_rows, totals[1] = left_sum;
    nodes[index].lefts = front - node.start;
    if (ADAPTIVE) gaps[ranks[index] - 1] = rows_of(gap);
}

// A work-group takes a part of a longer node: it counts, reserves room at both ends, and then moves.
kernel void partition_parts(
    global const FEATURE* features, global const Draw* restrict draws,
    global Node* nodes, global const Record* records, global const uint* ranks,
    global Draw* restrict moved, global Sum* child_totals, global const Part* parts, global Gap* part_gaps,
    Geometry g
) {
    local Sum sums[LOCAL_PLANES];
    local uint lefts, front, back;
    local uint below[2], above[2];  // The high word and the low, as 64-bit atomics are optional.
    uint item = get_local_id(0);
    Part part = parts[get_group_id(0)];
    global Node* node = nodes + part.node;
    Record record = records[part.node];
    uint count = record.column < 0 ? 0 : min((uint)g.part_draws, node->count - part.first);
    uint start = node->start + part.first;
    global const Draw* own = draws + start;
    Rule rule = rule_of(features, record, node->bin, g);
    global Sum* totals = child_totals + first_child(ranks[part.node], g) * g.planes;

    FOR_SHARE (plane, LOCAL_PLANES) sums[plane] = 0;
    if (item == 0) lefts = below[0] = below[1] = above[0] = above[1] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint own_lefts = 0;
    Sum left_rows = 0, left_sum = 0;
    Gap gap = {0, 0};
    FOR_SHARE (at, count) {
        if (!ADAPTIVE) PREFETCH(own + at, rule.column + row);
        Draw draw = own[at];
        uint is_left = goes_left(draw, start + at, rule, g), weight = weight_of(draw) & -is_left;
        gap = narrowed(gap, draw, start + at, is_left, rule, g);
        own_lefts += is_left;
        left_rows += weight;
        if (IS_REGRESSION) left_sum += amount_of(draw) & -(Sum)is_left;
        else if (plane_of(draw) >= LOCAL_PLANES) ADD_ATOMICALLY(global, totals + plane_of(draw), weight);
        else ADD_IN_GROUP(local, sums + plane_of(draw), weight);
    }
    if (IS_REGRESSION) {
        ADD_IN_GROUP(local, sums, left_rows);
        ADD_IN_GROUP(local, sums + 1, left_sum);
    }
    atomic_add(&lefts, own_lefts);
    if (ADAPTIVE) atomic_max(below, (uint)(gap.below >> 32)), atomic_max(above, (uint)(gap.above >> 32));
    barrier(CLK_LOCAL_MEM_FENCE);
    if (ADAPTIVE && gap.below >> 32 == below[0]) atomic_max(below + 1, (uint)gap.below);
    if (ADAPTIVE && gap.above >> 32 == above[0]) atomic_max(above + 1, (uint)gap.above);
    FOR_SHARE (plane, LOCAL_PLANES)
        if (sums[plane]) ADD_ATOMICALLY(global, totals + plane, sums[plane]);
    if (item == 0) {
        front = node->start + atomic_add(&node->lefts, lefts);
        back = node->start + node->count - 1 - atomic_add(&node->rights, count - lefts);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (ADAPTIVE && item == 0)
        part_gaps[get_group_id(0)] = (Gap){(ulong)below[0] << 32 | below[1], (ulong)above[0] << 32 | above[1]};
#if GROUP == 1
    for (uint at = 0, left = front, right = back; at < count; at++) {
        uint is_left = goes_left(own[at], start + at, rule, g);
        moved[right ^ ((left ^ right) & -is_left)] = own[at];
        left += is_left;
        right -= !is_left;
    }
#else
    FOR_SHARE (at, count)
        moved[goes_left(own[at], start + at, rule, g) ? atomic_inc(&front) : atomic_dec(&back)] = own[at];
#endif
}
