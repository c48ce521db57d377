// Attention for GPUs in plain OpenCL. A group takes ROWS rows and KEYS keys at a time. ACROSS work-items share
// ITEM_ROWS rows, and take turns at their keys and at their columns of the result.
//
// Q and K pass through a ring of two buffers in slices of DEPTH columns, and then V in slices of VALUE_DEPTH keys.
// Only the weights stay in local memory, so that any width fits.

#define TO_EXPONENT M_LOG2E_F
#define ACROSS 8
#define ITEM_KEYS (KEYS / ACROSS)
#define ITEM_COLUMNS ((VALUE_WIDTH + ACROSS - 1) / ACROSS)
// Rows of neighbours that run in step. They read neighbouring lines, and idle together past the last row.
#define DOWN 4
// After a row's weights, its work-items' partial maxima and totals.
#define WEIGHTS_PITCH (KEYS + ACROSS)

#define Q_BYTES (ROWS * PITCH_BYTES(DEPTH))
#define STAGE_BYTES (Q_BYTES + KEYS * PITCH_BYTES(DEPTH))

// Columns go by fours for as long as whole fours are left.
INLINE int owned_column(int j, int seat) { return j < ITEM_COLUMNS / 4 * 4 ? (j / 4 * ACROSS + seat) * 4 + j % 4 : j * ACROSS + seat; }

INLINE void read_four(float* values, local const uchar* line, int column) {
    Input stored[4];
    load_four(local, ELEMENT, (local const Input*)line + column, stored);
    each(i, 4) values[i] = widen(stored[i]);
}

INLINE void add_scores(float scores[ITEM_ROWS][ITEM_KEYS], local const uchar* q, local const uchar* k, int depth,
                       const int item_keys) {
    each(four, DEPTH / 4) {
        if (4 * four >= depth) break;
        float queries[ITEM_ROWS][4], keys[ITEM_KEYS][4];
        each(i, ITEM_ROWS) read_four(queries[i], q + i * DOWN * PITCH_BYTES(DEPTH), 4 * four);
        each(j, item_keys) read_four(keys[j], k + j * ACROSS * PITCH_BYTES(DEPTH), 4 * four);
        each(step, 4) each(i, ITEM_ROWS) each(j, item_keys) scores[i][j] += queries[i][step] * keys[j][step];
    }
}

INLINE void add_values(float sums[ITEM_ROWS][ITEM_COLUMNS], local const float* weights, local const uchar* v, int seat,
                       int keys) {
#pragma unroll 2
    for (int key = 0; key < VALUE_DEPTH; key += 4) {
        if (key % 8 == 0 && key >= keys) break;
        float own[ITEM_ROWS][4], values[ITEM_COLUMNS];
        each(i, ITEM_ROWS) load_four(local, float, weights + i * DOWN * WEIGHTS_PITCH + key, own[i]);
        each(step, 4) {
            local const uchar* line = v + (key + step) * PITCH_BYTES(ITEM_COLUMNS * ACROSS);
            each(j, ITEM_COLUMNS) {
                if (j >= ITEM_COLUMNS / 4 * 4) values[j] = widen(((local const Input*)line)[owned_column(j, seat)]);
                else if (j % 4 == 0) read_four(values + j, line, owned_column(j, seat));
            }
            each(i, ITEM_ROWS) each(j, ITEM_COLUMNS) sums[i][j] += own[i][step] * values[j];
        }
    }
}

INLINE float join_row(local const float* weights, const bool sums) {
    const float4 low = *(local const float4*)(weights + KEYS), high = *(local const float4*)(weights + KEYS + 4);
    const float4 four = sums ? low + high : fmax(low, high);
    return sums ? four.x + four.y + (four.z + four.w) : fmax(fmax(four.x, four.y), fmax(four.z, four.w));
}

kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void attention(PARAMETERS) {
    local uint4 packets[2 * STAGE_BYTES / 16];
    local float4 all_weights[ROWS * WEIGHTS_PITCH / 4];
    local uchar* ring = (local uchar*)packets;
    const Task task = find_task(own_task(&g), call, &g);
    const int item = get_local_id(0), seat = item % ACROSS;
    const int own_row = item / (ACROSS * DOWN) * (DOWN * ITEM_ROWS) + item / ACROSS % DOWN;
    const int width = g.width, value_width = g.value_width;
    local float* weights = (local float*)all_weights + own_row * WEIGHTS_PITCH;
    q += task.at.q, k += task.at.k, v += task.at.v;
    const bool q_aligned = is_aligned(q, &g.q), k_aligned = is_aligned(k, &g.k), v_aligned = is_aligned(v, &g.v);

#pragma unroll 1
    for (long top = 0; top < task.rows; top += ROWS, q += ROWS * g.q.row) {
        const int rows = min(task.rows - top, (long)ROWS);
        const bool is_busy = own_row < rows;
        global const Mask* own_mask = mask ? mask + task.at.mask + top * g.mask.row : 0;
        const Keys taken = seen_keys(keys_of_part(task.top + top + rows - 1, &g), own_mask, &g.mask, rows, (local int*)ring);
        float sums[ITEM_ROWS][ITEM_COLUMNS] = {{0}}, largest[ITEM_ROWS], total[ITEM_ROWS] = {0};
        each(i, ITEM_ROWS) largest[i] = NO_SCORE;
        uint filling = 0;
#define stage_scores(first, from) \
    stage(ring + filling, q + (from) * g.q.column, &g.q, q_aligned, rows, width - (from), ROWS, DEPTH), \
    stage(ring + filling + Q_BYTES, k + (first) * g.k.row + (from) * g.k.column, &g.k, k_aligned, \
          min(taken.end - (first), (long)KEYS), width - (from), KEYS, DEPTH)
#define stage_values(key) \
    stage(ring + filling, v + (first + (key)) * g.v.row, &g.v, v_aligned, keys - (key), value_width, VALUE_DEPTH, ITEM_COLUMNS * ACROSS)
// Waits for the slice under way, and frees the other buffer for the next.
#define next_slice() close_copies(); await_copies(); barrier(CLK_LOCAL_MEM_FENCE); filling ^= STAGE_BYTES
#define filled (ring + (filling ^ STAGE_BYTES))
        if (taken.first < taken.end) stage_scores(taken.first, 0);
#pragma unroll 1
        for (long first = taken.first; first < taken.end; first += KEYS) {
            const int keys = min(taken.end - first, (long)KEYS);
            float scores[ITEM_ROWS][ITEM_KEYS] = {{0}};
#pragma unroll 1
            for (int column = 0; column < width; column += DEPTH) {
                next_slice();
                if (column + DEPTH < width) stage_scores(first, column + DEPTH);
                else stage_values(0);
                local const uchar *queries = filled + own_row * PITCH_BYTES(DEPTH), *own_keys = filled + Q_BYTES + seat * PITCH_BYTES(DEPTH);
                if (is_busy && keys > KEYS / 4) add_scores(scores, queries, own_keys, width - column, ITEM_KEYS);
                else if (is_busy) add_scores(scores, queries, own_keys, width - column, ITEM_KEYS / 4);  // A short last block.
            }
            each(i, ITEM_ROWS) each(j, ITEM_KEYS) scores[i][j] *= g.scale;
            if (mask) each(i, ITEM_ROWS) {
                global const Mask* line = own_mask + min(own_row + i * DOWN, rows - 1) * g.mask.row;
                each(j, ITEM_KEYS) scores[i][j] += bias_of(line[(first + min(j * ACROSS + seat, keys - 1)) * g.mask.column]);
            }
            if (keys_in_sight(task.top + top, first, keys, &g) < KEYS) each(i, ITEM_ROWS) {
                const int seen = keys_in_sight(task.top + top + own_row + i * DOWN, first, keys, &g);
                each(j, ITEM_KEYS) scores[i][j] = j * ACROSS + seat < seen ? scores[i][j] : -INFINITY;
            }
            each(i, ITEM_ROWS) {
                float own = largest[i];
                each(j, ITEM_KEYS) own = fmax(own, scores[i][j]);
                weights[i * DOWN * WEIGHTS_PITCH + KEYS + seat] = own;
            }
            barrier(CLK_LOCAL_MEM_FENCE);
            each(i, ITEM_ROWS) {
                local float* line = weights + i * DOWN * WEIGHTS_PITCH;
                const float now = join_row(line, false), decay = weight_of((largest[i] - now) * TO_EXPONENT);
                float added = 0;
                each(j, ITEM_KEYS) added += line[j * ACROSS + seat] = weight_of((scores[i][j] - now) * TO_EXPONENT);
                each(j, ITEM_COLUMNS) sums[i][j] *= decay;
                largest[i] = now, total[i] = total[i] * decay + added;
            }
#pragma unroll 1
            for (int key = 0; key < keys; key += VALUE_DEPTH) {
                next_slice();
                if (key + VALUE_DEPTH < keys) stage_values(key + VALUE_DEPTH);
                else if (first + KEYS < taken.end) stage_scores(first + KEYS, 0);
                if (is_busy) add_values(sums, weights + key, filled, seat, keys - key);
            }
        }
        each(i, ITEM_ROWS) weights[i * DOWN * WEIGHTS_PITCH + KEYS + seat] = total[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        each(i, ITEM_ROWS) {
            const float joined = join_row(weights + i * DOWN * WEIGHTS_PITCH, true), factor = reciprocal_of_total(joined);
            const long row = top + own_row + i * DOWN;
            // Not a branch for each: PoCL 5's compiler crashes on that.
            const int whole_columns = row < task.rows && g.parts == 1 ? value_width : 0;
            global RESULT* line = out + task.at.out + row * value_width;
            each(j, ITEM_COLUMNS) {
                if (owned_column(j, seat) < whole_columns) store_result(line + owned_column(j, seat), sums[i][j] * factor);
            }
            if (row < task.rows && g.parts > 1) {
                global float* partial = partial_of(out, task.first_row + row, own_part(&g), &g);
                each(j, ITEM_COLUMNS) {
                    if (j >= ITEM_COLUMNS / 4 * 4) partial[owned_column(j, seat)] = sums[i][j];
                    else if (j % 4 == 0) store_four(global, float, partial + owned_column(j, seat), sums[i] + j);
                }
                if (!seat) *(global float2*)(partial + VALUE_WIDTH) = (float2)(largest[i], joined);
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
