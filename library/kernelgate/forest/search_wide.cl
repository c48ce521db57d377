// The split kernel: the best split of each wide node, from histograms.
// A work-group takes one lane of a node: every `wide_lanes`-th tile of its features.
//
// A node of more than `part_draws` draws has a slot in `large`, which `sum_parts` fills in a launch before.
// Each lane writes its own candidate. So no group waits for another, or reads what one is writing.

kernel void sum_parts(
    global const FEATURE* features, global const float* quantiles,
    global const Draw* draws, global const Node* nodes, global const uint* masks, global const Part* parts,
    global Sum* large, SPACE Sum* workspace, Geometry g
) {
    local uint columns[MOST_TILE];
    uint lanes = g.wide_lanes;
    for (uint task = get_group_id(0); task < g.parts * lanes; task += get_num_groups(0)) {
        Part part = parts[task / lanes];
        Node node = nodes[part.node];
        uint count = min((uint)g.part_draws, node.count - part.first);
        uint end = node.slot == NO_SLOT ? 0 : g.features;
        for (uint first = task % lanes * g.tile; first < end; first += lanes * g.tile) {
            Tile tile = tile_at(first, columns, workspace, g);
            start_tile(tile, 0, masks, part.node, first, quantiles, g);
            SYNC();
            add_draws(tile, draws + node.start + part.first, count, features, g);
            SYNC();
            global Sum* whole = large + (node.slot * g.features + first) * tile.cells;
            FOR_SHARE (cell, tile.count * tile.cells)
                if (tile.sums[cell]) ADD_ATOMICALLY(global, whole + cell, tile.sums[cell]);
            SYNC();
        }
    }
}

kernel void search_wide(
    global const FEATURE* features, global const float* quantiles,
    global const Draw* draws, global const Node* nodes, global const uint* masks, global const uint* wide,
    global const Sum* large, global const Sum* totals, global const long* logs, global Split* candidates,
    SPACE Sum* workspace, Geometry g
) {
    local uint columns[MOST_TILE];
    local Split shared[GROUP];
    uint lanes = g.wide_lanes;
    for (uint task = get_group_id(0); task < g.wide * lanes; task += get_num_groups(0)) {
        uint index = wide[task / lanes], lane = task % lanes;
        Node node = nodes[index];
        global const Sum* own_totals = totals + index * g.planes;
        Parent parent = parent_of(node.rows, own_totals, g);
        global Split* candidate = candidates + wide_candidates(task / lanes, g) + lane;
        bool is_summed = node.slot != NO_SLOT && !g.is_retry;
        uint end = node.is_open ? g.features : 0;
        for (uint first = lane * g.tile; first < end; first += lanes * g.tile) {
            Tile tile = tile_at(first, columns, workspace, g);
            global const Sum* given = is_summed ? large + (node.slot * g.features + first) * tile.cells : 0;
            start_tile(tile, given, masks, index, first, quantiles, g);
            SYNC();
            add_draws(tile, draws + node.start, is_summed ? 0 : node.count, features, g);
            SYNC();
            Split best = best_of_tile(tile, parent, own_totals, logs, shared, g);
            if (get_local_id(0) == 0 && (first == lane * g.tile || BEATS(best, *candidate)))
                *candidate = best;
        }
    }
}
