// The bootstrap: every tree lists every row, and counts how often it draws it.
// A work-item takes one row, or one draw. `nodes` holds a node for each tree, above its root.

// Without a bootstrap, `samples` is 0 and each row counts once.
kernel void list_rows(global const long* labels, global Draw* draws, Geometry g) {
    uint item = get_global_id(0);
    if (item >= g.nodes * g.rows) return;
    uint row = item % (uint)g.rows;
    draws[item] = (Draw){row, (uint)labels[row] << WEIGHT_BITS | !g.samples, labels[row] >> (32 - WEIGHT_BITS)};
}

kernel void draw_rows(global const Node* nodes, global Draw* draws, Geometry g) {
    uint item = get_global_id(0), tree = item / (uint)g.samples;
    if (tree >= g.nodes) return;
    uint row = random_below(nodes[tree].key, item % (uint)g.samples, g.rows);
    atomic_inc(&draws[nodes[tree].start + row].low);
}
