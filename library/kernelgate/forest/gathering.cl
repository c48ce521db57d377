// Copies each draw's rank in its node's chosen column into `gathered`, in the order of `draws`. The zooms and
// the partition then read in order what would cost each of them a cache miss for every draw.
// The first work-groups take a part each. In the others, a work-item takes a node that has no parts.

kernel void gather_ranks(
    global const uint* restrict features, global const Draw* restrict draws, global const Node* nodes,
    global const Part* parts, global uint* restrict gathered, Geometry g
) {
    bool has_part = get_group_id(0) < g.parts;
    Part part = has_part ? parts[get_group_id(0)] : (Part){get_global_id(0) - g.parts * GROUP, 0};
    if (part.node >= g.nodes) return;
    Node node = nodes[part.node];
    if (!node.is_chosen || has_part != (node.count > g.serial_draws)) return;
    uint start = node.start + part.first, end = start + min((uint)g.part_draws, node.count - part.first);
    for (uint at = start + has_part * get_local_id(0); at < end; at += has_part ? GROUP : 1) {
        PREFETCH(draws + at, &FEATURE_AT(features, row, node.column, g));
        gathered[at] = FEATURE_AT(features, draws[at].row, node.column, g);
    }
}
