// Finds a tile's best split with a whole work-group: prefix sums, a bin for each work-item, a reduction.
// Work-item 0 gets the result.
//
// VOLATILE_RECORD  whether a best split is updated through a volatile object, which keeps it in memory
// EXTRA_BARRIER    whether scoring waits at a barrier of its own, after the one that ends the prefix sums

// Near the root of 128 bins, and odd, so that neighbouring segments start in different banks.
#define SEGMENT 11

#if VOLATILE_RECORD
#define RECORD volatile Split
#else
#define RECORD Split
#endif

#define KEEP_BETTER(record, other) \
    if (BEATS(other, record, parent.shuffle)) { \
        (record).score = (other).score; \
        (record).column = (other).column; \
        (record).bin = (other).bin; \
        (record).left_rows = (other).left_rows; \
    }

// Within each segment of a plane, then along the segments' ends, then into the rest of each segment.
void sum_prefixes(Tile tile, uint planes, uint bins) {
    uint lines = tile.count * planes, segments = (bins + SEGMENT - 1) / SEGMENT;
    FOR_SHARE (task, lines * segments) {
        uint line = task / segments * bins, first = task % segments * SEGMENT;
        Sum running = 0;
        for (uint bin = first; bin < min(first + SEGMENT, bins); bin++)
            tile.prefixes[line + bin] = running += tile.sums[line + bin];
    }
    SYNC();
    FOR_SHARE (line, lines) {
        Sum running = 0;
        for (uint bin = SEGMENT - 1; bin < bins; bin += SEGMENT)
            tile.prefixes[line * bins + bin] = running += tile.prefixes[line * bins + bin];
    }
    SYNC();
    FOR_SHARE (bin, bins) {
        uint first = bin / SEGMENT * SEGMENT;
        if (first && bin != first + SEGMENT - 1)
            for (uint line = 0; line < lines * bins; line += bins)
                tile.prefixes[line + bin] += tile.prefixes[line + first - 1];
    }
    SYNC();
}

Split best_of_tile(
    Tile tile, Parent parent, global const Sum* totals, global const long* logs, local Split* shared,
    Geometry g
) {
    uint item = get_local_id(0), bins = g.histogram_bins, planes = g.planes;
    sum_prefixes(tile, planes, bins);
#if EXTRA_BARRIER
    SYNC();
#endif
    RECORD best = NO_SPLIT;
    for (uint feature = 0; feature < tile.count; feature++) {
        FOR_SHARE (bin, bins) {
            SPACE const Sum* left = tile.prefixes + feature * tile.cells + bin;
            uint left_rows = 0;
            for (uint plane = 0; plane < (IS_REGRESSION ? 1 : planes); plane++)
                left_rows += left[plane * bins];
            Term terms = 0;
            for (uint plane = FIRST_SCORED_PLANE; plane < planes; plane++)
                terms += term_of(left[plane * bins], left_rows, totals[plane], parent, logs);
            Split split = {score_of(terms, left_rows, parent, logs), tile.columns[feature], bin, left_rows};
            KEEP_BETTER(best, split);
        }
    }
    local RECORD* records = shared;
    records[item] = best;
    SYNC();
    for (uint step = GROUP / 2; step; step /= 2) {
        if (item < step) {
            Split other = shared[item + step];
            KEEP_BETTER(records[item], other);
        }
        SYNC();
    }
    return shared[item];
}
