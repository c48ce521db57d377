// Finds a tile's best split with one work-item: prefix sums in place, then WIDTH bins at a time.
// The histograms' bins are a multiple of WIDTH.

typedef Sum LooseSums __attribute__((ext_vector_type(WIDTH), aligned(sizeof(Sum))));

INLINE Split best_of_tile(
    Tile tile, Parent parent, global const Sum* totals, global const long* logs, local Split* shared,
    Geometry g
) {
    long vectors = g.histogram_bins / WIDTH, planes = IS_REGRESSION ? 2 : g.planes;
    Split best = NO_SPLIT;
    for (uint feature = 0; feature < tile.count; feature++) {
        SPACE Sum* sums = tile.sums + feature * tile.cells;
        long used = ADAPTIVE && tile.windows[feature].is_whole ? WINDOW_BINS / WIDTH : vectors;
        for (long plane = 0; plane < planes; plane++) {
            if (!totals[plane] && !IS_REGRESSION) continue;
            SPACE Sum* line = sums + plane * g.histogram_bins;
            Sum running = 0;
            for (long vector = 0; vector < used; vector++, line += WIDTH)
                EACH_WAY line[way] = running += line[way];
        }
        Leaders leaders = {0};
        Ints bins = (Ints)(0, 1, 2, 3, 4, 5, 6, 7);
        for (long vector = 0; vector < used; vector++, bins += WIDTH) {
            SPACE const LooseSums* left = (SPACE const LooseSums*)sums + vector;
            Ints left_rows = 0;
            for (long plane = 0; plane < (IS_REGRESSION ? 1 : planes); plane++)
                left_rows += CONVERT(left[plane * vectors], Ints);
            Terms terms = 0;
            for (long plane = FIRST_SCORED_PLANE; plane < planes; plane++)
                if (totals[plane] || IS_REGRESSION)
                    terms += term_of(left[plane * vectors], left_rows, totals[plane], parent, logs);
            keep_leaders(&leaders, score_of(terms, left_rows, parent, logs), bins, left_rows);
        }
        best = best_leader(best, leaders, (Ints)(tile.columns[feature]), parent);
    }
    return best;
}
