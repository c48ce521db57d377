// Products in which one side has so few lines that a tile would be mostly empty, and a copy of the other
// would cost more than its use. Both read A and B where they lie, and add to real sums.

// Rounding errors grow with the length of a chain, and four lines this long stay in the first-level cache.
#define DOT_DEPTH 1024
// For the same reason, scaled rows sum this many terms apart, in the rows below their own.
#define SCALED_TERMS 128

typedef struct { global const ELEMENT* at; long across, pitch; int count; } Lines;  // `pitch` is in the sums.

INLINE Wide8 add8(Wide8 one, Wide8 other) { return one + other; }

// Four lines times two, along K.
INLINE Lanes eight_dots(global const ELEMENT* many[4], global const ELEMENT* few[2], long first, int depth) {
    Widest wide[8];
    each_of(i, 8) wide[i] = 0;
    long k = first;
#pragma unroll 1
    for (; k + WIDEST_LANES <= first + depth; k += WIDEST_LANES) {
        const Widest one = load_widest(few[0] + k), other = load_widest(few[1] + k);
        each_of(i, 4) {
            prefetch_ahead(many[i] + k, STREAM_AHEAD_BYTES);
            const Widest values = load_widest(many[i] + k);
            wide[i] += values * one, wide[4 + i] += values * other;
        }
    }
    Wide8 dots[8];
    each_of(i, 8) dots[i] = halved(wide[i], add8);
    if (k + 8 <= first + depth) {
        each_of(i, 8) dots[i] += load8(many[i % 4] + k) * load8(few[i / 4] + k);
        k += 8;
    }
    Lanes totals = {sum_each(dots)};
#pragma clang loop unroll(disable) vectorize(disable)
    for (; k < first + depth; k++) {
        each_of(i, 8) totals.lanes[i] += widen(many[i % 4][k]) * widen(few[i / 4][k]);
    }
    return totals;
}

// For operands that both run along K. A line from each quarter of `many` makes four streams.
INLINE void add_dots(WIDE* sums, Lines many, Lines few, long depth) {
    const int quarter = (many.count + 3) / 4;
    for (int line = 0; line < quarter; line++) {
        global const ELEMENT* lines[4];
        each_of(i, 4) lines[i] = many.at + at_most(line + i * quarter, many.count - 1) * many.across;
        for (long first = 0; first < depth; first += DOT_DEPTH) {
            for (int other = 0; other < few.count; other += 2) {
                global const ELEMENT* pair[2] = {few.at + other * few.across, few.at + at_most(other + 1, few.count - 1) * few.across};
                const Lanes dots = eight_dots(lines, pair, first, at_most(depth - first, DOT_DEPTH));
                each_of(i, 8) {
                    const int own = line + i % 4 * quarter, partner = other + i / 4;
                    if (own < many.count && partner < few.count) sums[own * many.pitch + partner * few.pitch] += dots.lanes[i];
                }
            }
        }
    }
}

INLINE void add_steps(WIDE* sums, global const ELEMENT* a, global const ELEMENT* b, int width, const Geometry* g, const int steps) {
    const long along = g->b.along;
    WIDE factors[8];
    each_of(i, 8) if (i < steps) factors[i] = widen(a[i * g->a.along]);
    int column = 0;
#pragma unroll 1
    for (; column + 8 <= width; column += 8) {
        Wide8 total = 0;
        each_of(i, 8) if (i < steps) total += factors[i] * load8(b + i * along + column);
        *(LooseWide8*)(sums + column) += total;
    }
#pragma clang loop unroll(disable) vectorize(disable)
    for (; column < width; column++) {
        WIDE total = 0;
        each_of(i, 8) if (i < steps) total += factors[i] * widen(b[i * along + column]);
        sums[column] += total;
    }
}

INLINE void settle(WIDE* sums, WIDE* recent, Lines a, int width) {
    for (int row = 0; row < a.count; row++) {
#pragma unroll 1
        for (long at = row * a.pitch; at < row * a.pitch + width; at += 8) {
            *(LooseWide8*)(sums + at) += *(LooseWide8*)(recent + at);
            *(LooseWide8*)(recent + at) = 0;
        }
    }
}

// For a B whose rows are dense: each row of the sums takes them in, eight at a time.
INLINE void add_scaled_rows(WIDE* sums, uint* terms, Lines a, global const ELEMENT* b, int width, const Geometry* g) {
    WIDE* recent = sums + a.count * a.pitch;
    for (long k = 0; k < g->k; k += k + 8 <= g->k ? 8 : 1) {
        for (int row = 0; row < a.count; row++) {
            global const ELEMENT* factors = a.at + row * a.across + k * g->a.along;
            if (k + 8 <= g->k) add_steps(recent + row * a.pitch, factors, b + k * g->b.along, width, g, 8);
            else add_steps(recent + row * a.pitch, factors, b + k * g->b.along, width, g, 1);
        }
        if (++*terms % SCALED_TERMS == 0) settle(sums, recent, a, width);
    }
}

INLINE void sum_thin(WIDE* sums, Lines a, Lines b, long blocks, const Geometry* g) {
    const bool scales_rows = g->form == SCALED_ROWS;
    uint terms = 0;
    for (int row = 0; row < a.count * (1 + scales_rows); row++) {
#pragma unroll 1
        for (int column = 0; column < b.count; column += 8) *(LooseWide8*)(sums + row * a.pitch + column) = 0;
    }
    for (long block = 0; block < blocks; block++, a.at += g->a.block, b.at += g->b.block) {
        if (scales_rows) add_scaled_rows(sums, &terms, a, b.at, b.count, g);
        else add_dots(sums, a.count > b.count ? a : b, a.count > b.count ? b : a, g->k);
    }
    if (scales_rows) settle(sums, sums + a.count * a.pitch, a, b.count);
}
