// Stores a slab of the table in the form that the search reads: bins, or the values themselves.
// A work-item takes `span` neighbouring values of one row.

typedef struct { long rows, columns, bins, first_row, slab_rows, span; } Slab;

kernel void store_features(
    global const float* restrict values, global const float* restrict quantiles,
    global FEATURE* restrict features, Slab g
) {
    uint spans = (g.columns + g.span - 1) / g.span, item = get_global_id(0);
    long row = item / spans, first = item % spans * g.span;
    if (row >= g.slab_rows) return;
    for (long column = first; column < min(first + g.span, g.columns); column++) {
        float value = values[row * g.columns + column];
#if BINNED
        FEATURE feature = lower_bound(quantiles + column * g.bins, g.bins, value);
        FEATURE_AT(features, g.first_row + row, column, g) = feature;
#else
        FEATURE feature = value;
#endif
        COLUMN_AT(features, column, g)[g.first_row + row] = feature;
    }
}
