// The best split of each node of at most `small_draws` draws, without histograms: most of their bins would
// be empty. Each draw's bin or rank is tried as the threshold, against all the node's draws.
// A work-item takes one lane of a node: every `small_lanes`-th set of WIDTH features. It needs BINNED.
//
// MOST_DRAWS  the most that `small_draws` may be

kernel void search_small(
    global const FEATURE* features, global const Draw* draws,
    global const Node* nodes, global const uint* masks, global const Sum* totals, global const long* logs,
    global Candidate* candidates, Geometry g
) {
    uint lanes = g.small_lanes, index = get_global_id(0) / lanes, lane = get_global_id(0) % lanes;
    if (index >= g.nodes) return;
    Node node = nodes[index];
    if (!node.is_open || node.count > g.small_draws) return;
    global const Draw* own = draws + node.start;
    global const Sum* own_totals = totals + index * g.planes;
    Parent parent = parent_of(node, own_totals, g);

    // In order of plane, as terms must be added.
    uint planes[MOST_DRAWS + 1], rows[MOST_DRAWS];
    int weights[MOST_DRAWS];
    Sum amounts[MOST_DRAWS];
    for (uint at = 0; at < node.count; at++) {
        PREFETCH_ROW(own + at, FEATURE_AT, features, g);
        if (ADAPTIVE) PREFETCH(own + at, &FEATURE_AT(features, row, g.columns / 2, g));
        uint plane = plane_of(own[at]), rank = IS_REGRESSION ? at : 0;
        for (uint other = 0; other < (IS_REGRESSION ? 0 : node.count); other++)
            rank += plane_of(own[other]) < plane + (other < at);
        planes[rank] = plane;
        rows[rank] = own[at].row;
        weights[rank] = weight_of(own[at]);
        amounts[rank] = amount_of(own[at]);
    }
    planes[node.count] = UINT_MAX;

    Split best = NO_SPLIT;
    for (uint first = lane * WIDTH; first < g.features; first += lanes * WIDTH) {
        Ints columns, bins[MOST_DRAWS];
        EACH_WAY WAY(columns, way) = column_of(masks, index, min(first + way, (uint)g.features - 1), g);
        for (uint at = 0; at < node.count; at++) {
            Ints found;
            EACH_WAY WAY(found, way) = FEATURE_AT(features, rows[at], WAY(columns, way), g);
            bins[at] = found;
        }
        Leaders leaders = {0};
        for (uint tried = 0; tried < node.count; tried++) {
            Ints left_rows = 0;
            for (uint at = 0; at < node.count; at++) left_rows += weights[at] & MASK(bins[at] <= bins[tried]);
            Terms terms = 0;
            for (uint at = 0; at < node.count;) {
                uint plane = planes[at];
                Sums left = 0;
                for (; planes[at] == plane; at++)
                    left += amounts[at] & CONVERT(MASK(bins[at] <= bins[tried]), Sums);
                terms += term_of(left, left_rows, own_totals[plane], parent, logs);
            }
            keep_leaders(&leaders, score_of(terms, left_rows, parent, logs), bins[tried], left_rows);
        }
        best = best_leader(best, leaders, columns, parent);
    }
#if !ADAPTIVE
    // The empty bins above tie with it, and the highest wins.
    uint next = g.bins;
    for (uint at = 0; at < node.count && best.score > 0; at++) {
        uint bin = FEATURE_AT(features, rows[at], best.column, g);
        next = bin > best.bin ? min(next, bin) : next;
    }
    best.bin = next - 1;
#endif
    candidates[small_candidates(index, g) + lane] = (Candidate){best.score, best.column, best.bin, 0};
}
