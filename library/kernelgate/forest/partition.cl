// Moves each split node's draws into its range of `moved`, filling it from both ends.
// It also sums the left child's totals, which must start at zero. `ranks` counts the splits up to each node.
//
// Above the roots (`is_sampling`), the rows that were drawn go left, and there is no right child.

// Planes that a group sums in local memory first. Many planes seldom collide, so the rest go straight on.
#define LOCAL_PLANES 32

typedef struct { global const FEATURE* column; FEATURE highest_left; } Rule;

Rule rule_of(global const FEATURE* features, Record record, uint bin, Geometry g) {
    return (Rule){COLUMN_AT(features, record.column, g), BINNED ? (FEATURE)bin : (FEATURE)record.threshold};
}

uint goes_left(Draw draw, Rule rule, Geometry g) {
    return g.is_sampling ? weight_of(draw) > 0 : rule.column[draw.row] <= rule.highest_left;
}

// A work-item takes a node of at most `serial_draws` draws.
kernel void partition_nodes(
    global const FEATURE* features, global const Draw* restrict draws,
    global Node* nodes, global const Record* records, global const uint* bins, global const uint* ranks,
    global Draw* restrict moved, global Sum* restrict child_totals, Geometry g
) {
    uint index = get_global_id(0);
    if (index >= g.nodes || records[index].column < 0) return;
    Node node = nodes[index];
    if (node.count > g.serial_draws) return;
    Rule rule = rule_of(features, records[index], bins[index], g);
    global Sum* totals = child_totals + first_child(ranks[index], g) * g.planes;
    uint front = node.start, back = node.start + node.count - 1;
    Sum left_rows = 0, left_sum = 0;
    for (uint at = node.start; at < node.start + node.count; at++) {
        PREFETCH(draws + at, rule.column + row);
        Draw draw = draws[at];
        uint is_left = goes_left(draw, rule, g), weight = weight_of(draw) & -is_left;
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
}

// A work-group takes a part of a longer node: it counts, reserves room at both ends, and then moves.
kernel void partition_parts(
    global const FEATURE* features, global const Draw* restrict draws,
    global Node* nodes, global const Record* records, global const uint* bins, global const uint* ranks,
    global Draw* restrict moved, global Sum* child_totals, global const Part* parts, Geometry g
) {
    local Sum sums[LOCAL_PLANES];
    local uint lefts, front, back;
    uint item = get_local_id(0);
    Part part = parts[get_group_id(0)];
    global Node* node = nodes + part.node;
    Record record = records[part.node];
    uint count = record.column < 0 ? 0 : min((uint)g.part_draws, node->count - part.first);
    global const Draw* own = draws + node->start + part.first;
    Rule rule = rule_of(features, record, bins[part.node], g);
    global Sum* totals = child_totals + first_child(ranks[part.node], g) * g.planes;

    FOR_SHARE (plane, LOCAL_PLANES) sums[plane] = 0;
    if (item == 0) lefts = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint own_lefts = 0;
    Sum left_rows = 0, left_sum = 0;
    FOR_SHARE (at, count) {
        PREFETCH(own + at, rule.column + row);
        Draw draw = own[at];
        uint is_left = goes_left(draw, rule, g), weight = weight_of(draw) & -is_left;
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
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_SHARE (plane, LOCAL_PLANES)
        if (sums[plane]) ADD_ATOMICALLY(global, totals + plane, sums[plane]);
    if (item == 0) {
        front = node->start + atomic_add(&node->lefts, lefts);
        back = node->start + node->count - 1 - atomic_add(&node->rights, count - lefts);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
#if GROUP == 1
    for (uint at = 0, left = front, right = back; at < count; at++) {
        uint is_left = goes_left(own[at], rule, g);
        moved[right ^ ((left ^ right) & -is_left)] = own[at];
        left += is_left;
        right -= !is_left;
    }
#else
    FOR_SHARE (at, count)
        moved[goes_left(own[at], rule, g) ? atomic_inc(&front) : atomic_dec(&back)] = own[at];
#endif
}
