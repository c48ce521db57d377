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
    local Window* windows;  // If ADAPTIVE.
    SPACE Sum* sums;
    SPACE Sum* prefixes;
    SPACE float* quantiles;  // Unless BINNED. A tile of values has one feature.
} Tile;

Tile tile_at(uint first, local uint* columns, local Window* windows, SPACE Sum* workspace, Geometry g) {
    SPACE Sum* sums = workspace + (IS_LOCAL ? 0 : get_group_id(0) * g.workspace_sums);
    uint cells = g.planes * g.histogram_bins;
    SPACE Sum* prefixes = sums + TWO_HISTOGRAMS * g.tile * cells;
    SPACE float* quantiles = (SPACE float*)(prefixes + g.tile * cells);
    return (Tile){min(g.tile, g.features - first), cells, columns, windows, sums, prefixes, quantiles};
}

// A window starts from `bounds`, or empty if that is null.
void name_columns(
    Tile tile, global const Bounds* bounds, global const uint* masks, uint index, Node node, uint first,
    global const FEATURE* features, Geometry g
) {
    FOR_SHARE (at, tile.count) {
        tile.columns[at] = IS_ZOOM(g) ? node.column : column_of(masks, index, first + at, g);
#if ADAPTIVE
        tile.windows[at].bounds = IS_ZOOM(g) ? bounds_around(node) : bounds ? bounds[at] : (Bounds){0, 0};
        tile.windows[at].shift = IS_ZOOM(g) ? 0 : SHIFT_OF(features, tile.columns[at], g);
#endif
    }
}

// Starts from `given`, or from zeros if that is null.
void start_sums(
    Tile tile, global const Sum* given, global const uint* masks, uint node, uint first,
    global const float* quantiles, Geometry g
) {
    uint end = tile.count * tile.cells;
    // Not a loop for each case: PoCL 5's compiler crashes on that before a barrier.
    FOR_SHARE (cell, end) tile.sums[cell] = given ? given[cell] : 0;
#if !BINNED
    global const float* own = quantiles + column_of(masks, node, first, g) * g.bins;
    FOR_SHARE (bin, g.bins) tile.quantiles[bin] = own[bin];
#endif
}

#if ADAPTIVE
// Widens each window to hold these draws' ranks, or enough of them to show that the whole column's will do.
void bound_draws(Tile tile, global const Draw* draws, uint count, global const FEATURE* features, Geometry g) {
    for (uint feature = 0; feature < tile.count; feature++) {
        uint column = tile.columns[feature], shift = tile.windows[feature].shift;
        Bounds own = {0, 0};
        FOR_SHARE (at, count) {
            if (!suits_whole_column(own, shift)) {
                PREFETCH(draws + at, &FEATURE_AT(features, row, column, g));
                own = widened(own, FEATURE_AT(features, draws[at].row, column, g));
            } else if (GROUP == 1) {
                break;
            }
        }
        if (own.not_lowest) JOIN_BOUNDS(&tile.windows[feature].bounds, own);
    }
}
#endif

INLINE uint bin_of(uint row, uint feature, Tile tile, global const FEATURE* features, Geometry g) {
    uint column = tile.columns[feature];
#if ADAPTIVE
    local const Window* window = tile.windows + feature;
    if (window->is_whole) return BIN_AT(features, row, column, g);
    return own_range_bin(FEATURE_AT(features, row, column, g), *window, g);
#elif BINNED
    return FEATURE_AT(features, row, column, g);
#elif GENERIC_SEARCH
    return generic_lower_bound(tile.quantiles, g.histogram_bins, FEATURE_AT(features, row, column, g));
#else
    return lower_bound(tile.quantiles, g.histogram_bins, FEATURE_AT(features, row, column, g));
#endif
}

INLINE void add_draw(SPACE Sum* sums, uint bin, Draw draw, Geometry g) {
    ADD_IN_GROUP(SPACE, sums + plane_of(draw) * (uint)g.histogram_bins + bin, amount_of(draw));
    if (IS_REGRESSION) ADD_IN_GROUP(SPACE, sums + bin, weight_of(draw));
}

// In a zoom, `features` holds the gathered ranks, one for each place in `draws`.
void add_draws(
    Tile tile, global const Draw* draws, uint start, uint count, global const FEATURE* features, Geometry g
) {
#if ADAPTIVE
    Window zoomed = tile.windows[0];
    FOR_SHARE (at, IS_ZOOM(g) ? count : 0)
        add_draw(tile.sums, zoomed_bin(features[start + at], zoomed), draws[start + at], g);
#endif
    FOR_SHARE (at, IS_ZOOM(g) ? 0 : count) {
#if ADAPTIVE
        PREFETCH_ROW(draws + start + at, BIN_AT, features, g);
#else
        PREFETCH_ROW(draws + start + at, FEATURE_AT, features, g);
#endif
        Draw draw = draws[start + at];
        SPACE Sum* sums = tile.sums;
        for (uint feature = 0; feature < tile.count; feature++, sums += tile.cells)
            add_draw(sums, bin_of(draw.row, feature, tile, features, g), draw, g);
    }
}

Candidate candidate_of(Split split, Tile tile, Geometry g) {
    Candidate candidate = {split.score, split.column, split.bin, 0};
#if ADAPTIVE
    for (uint at = 0; at < tile.count; at++)
        if (tile.columns[at] == split.column) candidate = candidate_in(tile.windows[at], split, g);
#endif
    return candidate;
}
