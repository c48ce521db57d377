// A CPU task of a few rows, as when a model decodes. A panel's lanes would be mostly empty, so here they run
// along the width, and K and V are read where they lie. Their rows must be whole vectors.

#define FEW_ROWS 6

typedef union { Floats vectors[BLOCK_KEYS / LANES]; Wide8 eights[BLOCK_KEYS / 8]; float keys[BLOCK_KEYS]; } Weights;
typedef struct { Wide8 query[WIDEST / 8], sums[WIDEST / 8]; float largest, total; } Row;

INLINE bool has_few_rows(long rows, const Geometry* g) {
    return rows <= FEW_ROWS && g->k.column == 1 && g->v.column == 1 && (g->width | g->value_width) % 8 == 0;
}

// Eight rows of K or V from `key` on. Those past the last repeat it.
#define open_eight(lines, origin, step) \
    global const Input* lines[8]; \
    each_of(i, 8) lines[i] = origin + at_most(key + i, keys - 1) * step

INLINE void score_keys(Weights* scores, const Row* row, global const Input* k, int keys, const Geometry* g) {
    for (int key = 0; key < keys; key += 8) {
        open_eight(lines, k, g->k.row);
        Wide8 dots[8];
        each_of(i, 8) dots[i] = 0;
#pragma unroll 1
        for (int at = 0; at < g->width; at += 8) {
            each_of(i, 8) dots[i] += row->query[at / 8] * load8(lines[i] + at);
        }
        scores->eights[key / 8] = sum_each(dots) * g->scale;
    }
}

// Turns scores into weights, and gives the factor for what the row has summed so far.
INLINE float weigh_keys(Weights* weights, Row* row) {
    union { Floats whole; float lanes[LANES]; } largest = {(Floats)row->largest}, total = {(Floats)0};
    for (int i = 0; i < BLOCK_KEYS / LANES; i++) largest.whole = weights->vectors[i] > largest.whole ? weights->vectors[i] : largest.whole;
    float top = row->largest;
    for (int lane = 0; lane < LANES; lane++) top = largest.lanes[lane] > top ? largest.lanes[lane] : top;
    for (int i = 0; i < BLOCK_KEYS / LANES; i++) total.whole += weights->vectors[i] = exp_of_nonpositive(weights->vectors[i] - top);
    const float decay = exp_of_nonpositive((Floats)(row->largest - top)).s0;
    float sum = 0;
    for (int lane = 0; lane < LANES; lane++) sum += total.lanes[lane];
    row->largest = top, row->total = row->total * decay + sum;
    return decay;
}

// A block is summed on its own first, since rounding errors grow with the length of a chain.
INLINE void add_values(Row* row, float decay, const Weights* weights, global const Input* v, int keys, const Geometry* g) {
    Wide8 block[WIDEST / 8];
    for (int key = 0; key < keys; key += 8) {
        open_eight(lines, v, g->v.row);
#pragma unroll 1
        for (int at = 0; at < g->value_width; at += 8) {
            Wide8 sum = key ? block[at / 8] : 0;
            each_of(i, 8) if (key + i < keys) sum += weights->keys[key + i] * load8(lines[i] + at);
            block[at / 8] = sum;
        }
    }
#pragma unroll 1
    for (int i = 0; i < g->value_width / 8; i++) row->sums[i] = row->sums[i] * decay + block[i];
}

// Each pointer is at the task's first row or key. `mask` may be null.
INLINE void attend_few_rows(global const Input* q, global const Input* k, global const Input* v, global const Mask* mask,
                            global RESULT* out, const Task* task, const Geometry* g) {
    const int count = task->rows;
    Row rows[FEW_ROWS];
    for (int row = 0; row < count; row++) {
#pragma clang loop unroll(disable) vectorize(disable)
        for (int i = 0; i < g->width; i++) ((float*)rows[row].query)[i] = widen(q[row * g->q.row + i * g->q.column]);
        for (int i = 0; i < g->value_width / 8; i++) rows[row].sums[i] = 0;
        rows[row].largest = NO_SCORE, rows[row].total = 0;
    }
    for (long first = 0; first < end_of_keys(task->top + count - 1, g); first += BLOCK_KEYS) {
        for (int row = 0; row < count; row++) {
            const int keys = at_most(end_of_keys(task->top + row, g) - first, BLOCK_KEYS);
            global const Mask* added = mask + row * g->mask.row + first * g->mask.column;
            if (keys <= 0 || (mask && is_excluded(added, 1, keys, g))) continue;
            Weights weights;
            score_keys(&weights, rows + row, k + first * g->k.row, keys, g);
#pragma clang loop unroll(disable) vectorize(disable)
            for (int key = 0; mask && key < keys; key++) weights.keys[key] += bias_of(added[key * g->mask.column]);
            for (int key = keys; key < BLOCK_KEYS; key++) weights.keys[key] = -INFINITY;
            add_values(rows + row, weigh_keys(&weights, rows + row), &weights, v + first * g->v.row, keys, g);
        }
    }
    for (int row = 0; row < count; row++) {
        const float factor = reciprocal_of_total(rows[row].total);
#pragma unroll 1
        for (int at = 0; at < g->value_width; at += 8) store8(out + row * g->value_width + at, rows[row].sums[at / 8] * factor);
    }
}
