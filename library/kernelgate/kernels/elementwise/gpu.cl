// The GPU form. A power of two of work-items share a piece of a row and take its values by turns, each
// ITEM_VALUES of them, which it loads before it uses the first.

// Work-items whose partial results each of them joins for itself, with no further barrier.
#define JOINED_AT_ONCE 16

INLINE float evaluate(const Row* row, long column, const Geometry* g) {
#define argument(i) widen(row->at[i][column * g->steps[i]])
    return EXPRESSION;
}

// Past `last` it reads that again: a branch around each load would make it wait for the one before.
INLINE void evaluate_own(float values[ITEM_VALUES], const Row* row, long first, uint lanes, int last, const Geometry* g) {
#pragma unroll
    for (int i = 0; i < ITEM_VALUES; i++) values[i] = evaluate(row, first + min((int)(i * lanes), last), g);
}

kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void map(PARAMETERS) {
    const uint item = get_local_id(0), group = get_group_id(0), lanes = 1 << g.lane_bits;
    const long index = group / (uint)g.pieces * g.block + (item >> g.lane_bits);
    const long first = group % (uint)g.pieces * g.piece_length + (item & (lanes - 1));
    if (index >= g.rows || first >= g.length) return;
    const Row row = row_at(index);
    const int left = min(g.length - first, g.piece_length);
    float values[ITEM_VALUES];
    evaluate_own(values, &row, first, lanes, left - 1, &g);
    out += call.out + index * g.pitch + first;
#pragma unroll
    for (int i = 0; i < ITEM_VALUES; i++) {
        if ((int)(i * lanes) < left) out[i * lanes] = narrow_result(values[i]);
    }
}

// Every work-item of a row gets the largest, or the sum, of their values.
INLINE float join_lanes(local float* shared, float value, uint lanes, const bool sums) {
    const uint item = get_local_id(0), lane = item & (lanes - 1);
    shared[item] = value;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);  // The result may replace an argument.
    if (lanes > JOINED_AT_ONCE && lane < JOINED_AT_ONCE) {
        for (uint i = JOINED_AT_ONCE; i < lanes; i += JOINED_AT_ONCE) value = sums ? value + shared[item + i] : fmax(value, shared[item + i]);
        shared[item] = value;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    value = shared[item - lane];
    for (uint i = 1; i < min(lanes, (uint)JOINED_AT_ONCE); i++) {
        value = sums ? value + shared[item - lane + i] : fmax(value, shared[item - lane + i]);
    }
    return value;
}

// A row is one piece. What lies past the values in registers is worked out again in each pass.
kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void softmax(PARAMETERS) {
    local float maxima[GROUP_SIZE], sums[GROUP_SIZE];
    const uint item = get_local_id(0), lanes = 1 << g.lane_bits, lane = item & (lanes - 1), kept = ITEM_VALUES * lanes;
    const long index = get_group_id(0) * g.block + (item >> g.lane_bits), length = index < g.rows ? g.length : 0;
    const Row row = row_at(index);
    const uint kept_length = min(length, (long)kept);
    float values[ITEM_VALUES], largest = -FLT_MAX, total = 0;  // Finite, so that a row of minus infinity gets weights of 0.
    if (length) evaluate_own(values, &row, lane, lanes, (int)kept_length - 1 - (int)lane, &g);
#pragma unroll
    for (int i = 0; i < ITEM_VALUES; i++) {
        values[i] = lane + i * lanes < kept_length ? values[i] : -INFINITY;
        largest = fmax(largest, values[i]);
    }
    for (long column = kept + lane; column < length; column += lanes) largest = fmax(largest, evaluate(&row, column, &g));
    largest = join_lanes(maxima, largest, lanes, false);
#pragma unroll
    for (int i = 0; i < ITEM_VALUES; i++) total += values[i] = exp(values[i] - largest);
    for (long column = kept + lane; column < length; column += lanes) total += exp(evaluate(&row, column, &g) - largest);
    total = join_lanes(sums, total, lanes, true);
    const float factor = total == 0 ? 0 : 1 / total;
    out += call.out + index * g.pitch;
#pragma unroll
    for (int i = 0; i < ITEM_VALUES; i++) {
        if (lane + i * lanes < kept_length) out[lane + i * lanes] = narrow_result(values[i] * factor);
    }
    for (long column = kept + lane; column < length; column += lanes) {
        out[column] = narrow_result(exp(evaluate(&row, column, &g) - largest) * factor);
    }
}
