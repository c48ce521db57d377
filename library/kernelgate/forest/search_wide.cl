// The split kernel: the best split of each wide node, from histograms.
// A work-group takes one lane of a node: every `wide_lanes`-th tile of its features.
//
// A node of more than `part_draws` draws has a slot in `large`, which `sum_parts` fills in a launch before.
// If ADAPTIVE, it has one in `bounds` too, which `bound_parts` fills before that.
// Each lane writes its own candidate. So no group waits for another, or reads what one is writing.

#if ADAPTIVE
#define DECLARE_WINDOWS local Window windows[MOST_TILE]

kernel void bound_parts(
    global const FEATURE* features, global const Draw* draws, global const Node* nodes,
    global const uint* masks, global const Part* parts, global Bounds* bounds, Geometry g
) {
    local uint columns[MOST_TILE];
    DECLARE_WINDOWS;
    uint lanes = g.wide_lanes, task = get_group_id(0);
    Part part = parts[task / lanes];
    Node node = nodes[part.node];
    uint count = min((uint)g.part_draws, node.count - part.first);
    uint end = node.slot == NO_SLOT ? 0 : g.features;
    for (uint first = task % lanes * g.tile; first < end; first += lanes * g.tile) {
        Tile tile = {min(g.tile, g.features - first), 0, columns, windows};
        name_columns(tile, 0, masks, part.node, node, first, features, g);
        SYNC();
        bound_draws(tile, draws + node.start + part.first, count, features, g);
        SYNC();
        FOR_SHARE (at, tile.count) JOIN_BOUNDS(bounds + node.slot * g.features + first + at, windows[at].bounds);
        SYNC();
    }
}
#else
#define DECLARE_WINDOWS local Window* windows = 0
#endif

kernel void sum_parts(
    global const FEATURE* features, global const float* quantiles,
    global const Draw* draws, global const Node* nodes, global const uint* masks, global const Bounds* bounds,
    global const Part* parts, global Sum* large, SPACE Sum* workspace, Geometry g
) {
    local uint columns[MOST_TILE];
    DECLARE_WINDOWS;
    uint lanes = g.wide_lanes;
    for (uint task = get_group_id(0); task < g.parts * lanes; task += get_num_groups(0)) {
        Part part = parts[task / lanes];
        Node node = nodes[part.node];
        uint count = min((uint)g.part_draws, node.count - part.first);
        uint end = node.slot != NO_SLOT && is_searched(node, g) ? g.features : 0;
        for (uint first = task % lanes * g.tile; first < end; first += lanes * g.tile) {
            Tile tile = tile_at(first, columns, windows, workspace, g);
            long place = node.slot * g.features + first;
            name_columns(tile, bounds + place, masks, part.node, node, first, features, g);
            start_sums(tile, 0, masks, part.node, first, quantiles, g);
#if ADAPTIVE
            FOR_SHARE (at, tile.count) fit_bins(windows + at, g);
#endif
            SYNC();
            add_draws(tile, draws, node.start + part.first, count, features, g);
            SYNC();
            global Sum* whole = large + place * tile.cells;
            FOR_SHARE (cell, tile.count * tile.cells)
                if (tile.sums[cell]) ADD_ATOMICALLY(global, whole + cell, tile.sums[cell]);
            SYNC();
        }
    }
}

kernel void search_wide(
    global const FEATURE* features, global const float* quantiles,
    global const Draw* draws, global const Node* nodes, global const uint* masks, global const Bounds* bounds,
    global const uint* wide, global const Sum* large, global const Sum* totals, global const long* logs,
    global Candidate* candidates, SPACE Sum* workspace, Geometry g
) {
    local uint columns[MOST_TILE];
    local Split shared[GROUP];
    DECLARE_WINDOWS;
    uint lanes = g.wide_lanes;
    for (uint task = get_group_id(0); task < g.wide * lanes; task += get_num_groups(0)) {
        uint index = wide[task / lanes], lane = task % lanes;
        Node node = nodes[index];
        global const Sum* own_totals = totals + index * g.planes;
        Parent parent = parent_of(node, own_totals, g);
        global Candidate* candidate = candidates + wide_candidates(task / lanes, g) + lane;
        bool is_summed = node.slot != NO_SLOT && !g.is_retry;
        uint count = is_summed ? 0 : node.count, end = is_searched(node, g) ? g.features : 0;
        for (uint first = lane * g.tile; first < end; first += lanes * g.tile) {
            Tile tile = tile_at(first, columns, windows, workspace, g);
            long place = node.slot * g.features + first;
            name_columns(tile, is_summed ? bounds + place : 0, masks, index, node, first, features, g);
            start_sums(tile, is_summed ? large + place * tile.cells : 0, masks, index, first, quantiles, g);
            SYNC();
#if ADAPTIVE
            bound_draws(tile, draws + node.start, IS_ZOOM(g) ? 0 : count, features, g);
            SYNC();
            FOR_SHARE (at, tile.count) fit_bins(windows + at, g);
            SYNC();
#endif
            add_draws(tile, draws, node.start, count, features, g);
            SYNC();
            Split best = best_of_tile(tile, parent, own_totals, logs, shared, g);
            if (get_local_id(0) == 0 && (first == lane * g.tile || BEATS(best, *candidate, parent.shuffle)))
                *candidate = candidate_of(best, tile, g);
#if ADAPTIVE
            SYNC();  // The next tile overwrites the windows.
#endif
        }
    }
}
