// The CPU form. A work-group is one work-item, which goes through its rows eight values at a time.

// A softmax keeps this many values of a row, and works out any after them again in each pass.
#define KEPT_VALUES 32768

INLINE Wide8 load_some(global const ELEMENT* address, long step, int count) {
    if (step == 1 && count == 8) return load8(address);
    if (step == 0) return (Wide8)widen(*address);
    Wide8 values = 0;
#pragma unroll
    for (int i = 0; i < 8; i++) {
        if (i < count) values[i] = widen(address[i * step]);
    }
    return values;
}

INLINE Wide8 evaluate(const Row* row, long column, int count, const Geometry* g) {
#define argument(i) load_some(row->at[i] + column * g->steps[i], g->steps[i], count)
    return EXPRESSION;
}

kernel __attribute__((reqd_work_group_size(1, 1, 1))) void map(PARAMETERS) {
    const long top = get_group_id(0) / g.pieces * g.block, first = get_group_id(0) % g.pieces * g.piece_length;
    const long end = first + at_most(g.length - first, g.piece_length), bottom = top + at_most(g.rows - top, g.block);
    for (long index = top; index < bottom; index++) {
        const Row row = row_at(index);
        global RESULT* line = out + call.out + index * g.pitch;
        long column = first;
        for (; column + 8 <= end; column += 8) store8(line + column, evaluate(&row, column, 8, &g));
        if (column < end) store_some(line + column, evaluate(&row, column, end - column, &g), end - column);
    }
}

// Minus infinity past the row's end.
INLINE Wide8 score(const Row* row, long column, const Geometry* g) {
    if (column + 8 <= g->length) return evaluate(row, column, 8, g);
    const int count = g->length - column;
    return (int8)(0, 1, 2, 3, 4, 5, 6, 7) < count ? evaluate(row, column, count, g) : -INFINITY;
}

#define larger(a, b) ((a) > (b) ? (a) : (b))
#define join_lanes(values, join) \
    values = join(values, values.s45670123), values = join(values, values.s23016745), values = join(values, values.s10325476)

kernel __attribute__((reqd_work_group_size(1, 1, 1))) void softmax(PARAMETERS) {
    Wide8 kept[KEPT_VALUES / 8];
    const long top = get_group_id(0) * g.block, bottom = top + at_most(g.rows - top, g.block);
    const int kept_length = at_most(g.length, KEPT_VALUES);
    for (long index = top; index < bottom; index++) {
        const Row row = row_at(index);
        Wide8 largest = -FLT_MAX, total = 0;  // Finite, so that a row of minus infinity gets weights of 0.
        for (long column = 0; column < g.length; column += 8) {
            const Wide8 values = score(&row, column, &g);
            if (column < KEPT_VALUES) kept[column / 8] = values;
            largest = larger(values, largest);
        }
        join_lanes(largest, larger);
        for (int i = 0; i * 8 < kept_length; i++) total += kept[i] = exp_of_nonpositive(kept[i] - largest);
        for (long first = KEPT_VALUES; first < g.length; first += KEPT_VALUES) {
            Wide8 part = 0;  // Rounding errors grow with the length of a chain.
            for (int i = 0; i < at_most(g.length - first, KEPT_VALUES); i += 8) {
                part += exp_of_nonpositive(score(&row, first + i, &g) - largest);
            }
            total += part;
        }
        join_lanes(total, add);
        const Wide8 factor = total == 0 ? 0.0f : 1 / total;
        global RESULT* line = out + call.out + index * g.pitch;
        for (long column = 0; column < g.length; column += 8) {
            const Wide8 weights = column < KEPT_VALUES ? kept[column / 8] : exp_of_nonpositive(score(&row, column, &g) - largest);
            store_some(line + column, weights * factor, at_most(g.length - column, 8));
        }
    }
}
