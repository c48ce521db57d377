// Sums a range of draws into the histograms of a tile of features, laid out [feature][plane][bin].
// The work-items of a group share the draws out.
//
// SPACE           where a group's workspace lies: local, or global if one histogram does not fit there
// IS_LOCAL        whether that is local
// MOST_TILE       the most features in a tile
// TWO_HISTOGRAMS  whether prefix sums get a histogram of their own
// GENERIC_SEARCH  whether values find their bins by `generic_lower_bound`

#define SYNC() barrier(IS_LOCAL ? CLK_LOCAL_MEM_FENCE : CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

typedef struct {
    uint count, cells;  // Its features, and the sums in each one's histogram.
    local uint* columns;
    SPACE Sum* sums;
    SPACE Sum* prefixes;
    SPACE float* quantiles;  // Unless BINNED. A tile of values has one feature.
} Tile;

Tile tile_at(uint first, local uint* columns, SPACE Sum* workspace, Geometry g) {
    SPACE Sum* sums = workspace + (IS_LOCAL ? 0 : get_group_id(0) * g.workspace_sums);
    uint cells = g.planes * g.histogram_bins;
    SPACE Sum* prefixes = sums + TWO_HISTOGRAMS * g.tile * cells;
    SPACE float* quantiles = (SPACE float*)(prefixes + g.tile * cells);
    return (Tile){min(g.tile, g.features - first), cells, columns, sums, prefixes, quantiles};
}

// Starts from `given`, or from zeros if that is null.
void start_tile(
    Tile tile, global const Sum* given, global const uint* masks, uint node, uint first,
    global const float* quantiles, Geometry g
) {
    uint end = tile.count * tile.cells;
    FOR_SHARE (at, tile.count) tile.columns[at] = column_of(masks, node, first + at, g);
    // Not a loop for each case: PoCL 5's compiler crashes on that before a barrier.
    FOR_SHARE (cell, end) tile.sums[cell] = given ? given[cell] : 0;
#if !BINNED
    global const float* own = quantiles + column_of(masks, node, first, g) * g.bins;
    FOR_SHARE (bin, g.bins) tile.quantiles[bin] = own[bin];
#endif
}

uint bin_of(FEATURE feature, Tile tile, uint bins) {
#if BINNED
    return feature;
#elif GENERIC_SEARCH
    return generic_lower_bound(tile.quantiles, bins, feature);
#else
    return lower_bound(tile.quantiles, bins, feature);
#endif
}

void add_draws(Tile tile, global const Draw* draws, uint count, global const FEATURE* features, Geometry g) {
    uint bins = g.histogram_bins;
    FOR_SHARE (at, count) {
        PREFETCH_ROW(draws + at, features, g);
        Draw draw = draws[at];
        Sum amount = amount_of(draw);
        uint plane = plane_of(draw) * bins;
        SPACE Sum* sums = tile.sums;
        for (uint feature = 0; feature < tile.count; feature++, sums += tile.cells) {
            uint bin = bin_of(FEATURE_AT(features, draw.row, tile.columns[feature], g), tile, bins);
            ADD_IN_GROUP(SPACE, sums + plane + bin, amount);
            if (IS_REGRESSION) ADD_IN_GROUP(SPACE, sums + bin, weight_of(draw));
        }
    }
}
