// Attention on NVIDIA's tensor cores, for 16-bit floats. A warp keeps ITEM_ROWS rows of Q, of the scores and of
// the result in registers. The scores of two fragments lie just as the next product wants its weights, so they
// never leave them. K and V pass through a ring of two buffers, KEYS keys at a time.
// ITEM_ROWS, KEYS and WIDTH are multiples of 16, and VALUE_WIDTH of 8.

// Without a mask, the scale is applied with the change of base.
#define TO_EXPONENT ((HAS_MASK ? 1 : g.scale) * M_LOG2E_F)
#define STRIPS (ITEM_ROWS / 16)
#define STAGED_VALUES ((VALUE_WIDTH + 15) / 16 * 16)
#define K_PITCH PITCH_BYTES(WIDTH)
#define V_PITCH PITCH_BYTES(STAGED_VALUES)
#define STAGE_BYTES (KEYS * (K_PITCH + V_PITCH))

// A lane has two neighbouring columns of each fragment, in each of two rows that are eight apart.
#define each_row(strip, row) each(strip, STRIPS) each(row, 2)

INLINE uint read_pair(global const Input* line, long step, int column, int width, bool aligned) {
    if (aligned && column + 1 < width) return *(global const uint*)(line + column);
    return (column < width ? line[column * step] : 0) | (column + 1 < width ? (uint)line[(column + 1) * step] << 16 : 0);
}

// Two neighbouring values of the mask, as it stores them.
#if HAS_BOOLEAN_MASK
typedef ushort MaskPair;
#else
typedef uint MaskPair;
#endif
#define MASK_BITS (8 * (int)sizeof(Mask))

INLINE uint read_mask_pair(global const Mask* line, long step, int key, int keys) {
    return (key < keys ? line[key * step] : 0) | (key + 1 < keys ? (uint)line[(key + 1) * step] << MASK_BITS : 0);
}

kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void attention(PARAMETERS) {
    local uint4 packets[2 * STAGE_BYTES / 16] __attribute__((aligned(128)));
    local uchar* ring = (local uchar*)packets;
    const Task task = find_task(own_task(&g), call, &g);
    const int item = get_local_id(0), lane = item % 32, warp_row = item / 32 * ITEM_ROWS;
    const int own_row = warp_row + lane / 4, own_column = lane % 4 * 2, width = g.width, value_width = g.value_width;
    // Each eight lanes give the lines of one 8 x 8 matrix.
    const uint k_place = (lane % 8 + lane / 16 * 8) * K_PITCH + (lane & 8) * 2;
    const uint v_place = KEYS * K_PITCH + lane % 16 * V_PITCH + (lane & 16);
    q += task.at.q, k += task.at.k, v += task.at.v;
    const bool q_aligned = is_aligned(q, &g.q), k_aligned = is_aligned(k, &g.k), v_aligned = is_aligned(v, &g.v);
    const bool mask_aligned = g.mask.column == 1 && ((uint)(size_t)(mask + task.at.mask) / sizeof(Mask) | (uint)g.mask.row) % 2 == 0;
    const float to_exponent = TO_EXPONENT;

#pragma unroll 1
    for (long top = 0; top < task.rows; top += ROWS) {
        const int rows = min(task.rows - top, (long)ROWS);
        Keys taken = keys_of_part(task.top + top + rows - 1, &g);
        if (HAS_MASK) taken = seen_keys(taken, mask + task.at.mask + top * g.mask.row, &g.mask, rows, (local int*)ring);
        taken.first &= -2;  // So that the mask is still read in pairs.
        uint filling = 0;
#define stage_keys(first) { \
        const int count = min(taken.end - (first), (long)KEYS); \
        stage(ring + filling, k + (first) * g.k.row, &g.k, k_aligned, count, width, KEYS, WIDTH); \
        stage(ring + filling + KEYS * K_PITCH, v + (first) * g.v.row, &g.v, v_aligned, count, value_width, KEYS, STAGED_VALUES); \
        close_copies(); \
    }
        if (taken.first < taken.end) stage_keys(taken.first);
        uint queries[STRIPS][WIDTH / 16][4];
        float sums[STRIPS][VALUE_WIDTH / 8][4] = {{{0}}}, largest[STRIPS][2], total[STRIPS][2] = {{0}};
        each_row(strip, row) {
            global const Input* line = q + (top + min(own_row + 16 * strip + 8 * row, rows - 1)) * g.q.row;
            each(j, WIDTH / 8) queries[strip][j / 2][j % 2 * 2 + row] = read_pair(line, g.q.column, 8 * j + own_column, width, q_aligned);
            largest[strip][row] = NO_SCORE;
        }
#pragma unroll 1
        for (long first = taken.first; first < taken.end; first += KEYS) {
            await_copies();
            barrier(CLK_LOCAL_MEM_FENCE);
            local const uchar* filled = ring + filling;
            filling ^= STAGE_BYTES;
            if (first + KEYS < taken.end) stage_keys(first + KEYS);
            if (warp_row >= rows) continue;

            const int keys = min(taken.end - first, (long)KEYS);
            uint biases[STRIPS][2][KEYS / 8];  // They arrive while the scores are made.
            if (HAS_MASK) each_row(strip, row) {
                global const Mask* line = mask + task.at.mask + (top + min(own_row + 16 * strip + 8 * row, rows - 1)) * g.mask.row;
                line += first * g.mask.column;
                if (mask_aligned && keys == KEYS) each(j, KEYS / 8) biases[strip][row][j] = ((global const MaskPair*)(line + own_column))[4 * j];
                else each(j, KEYS / 8) biases[strip][row][j] = read_mask_pair(line, g.mask.column, 8 * j + own_column, keys);
            }
            float scores[STRIPS][KEYS / 8][4] = {{{0}}};
            uint operands[4];
            each(depth, WIDTH / 16) each(j, KEYS / 16) {
                load_matrices("", operands, filled + k_place + 16 * j * K_PITCH + 32 * depth);
                each(strip, STRIPS) each(side, 2) multiply_fragments(scores[strip][2 * j + side], queries[strip][depth], operands + 2 * side);
            }
#define score(j) scores[strip][(j) / 2][2 * row + (j) % 2]
#define key_of(j) ((j) / 2 * 8 + (j) % 2 + own_column)
            if (HAS_MASK) each_row(strip, row) each(j, KEYS / 4) score(j) = score(j) * g.scale + bias_of(biases[strip][row][j / 2] >> j % 2 * MASK_BITS);
            if (keys_in_sight(task.top + top + warp_row, first, keys, &g) < KEYS) each_row(strip, row) {
                const int seen = keys_in_sight(task.top + top + own_row + 16 * strip + 8 * row, first, keys, &g);
                each(j, KEYS / 4) score(j) = key_of(j) < seen ? score(j) : -INFINITY;
            }
            float own[STRIPS][2];
            bool has_grown = false;
            each_row(strip, row) {
                own[strip][row] = score(0);
                each(j, KEYS / 4) own[strip][row] = fmax(own[strip][row], score(j));
                has_grown |= (own[strip][row] - largest[strip][row]) * to_exponent > TOLERATED_GROWTH;
            }
            if (any_lane(has_grown)) each_row(strip, row) {
                const float now = fmax(largest[strip][row], join_row(own[strip][row], false));
                const float decay = weight_of((largest[strip][row] - now) * to_exponent);
                each(j, VALUE_WIDTH / 4) sums[strip][j / 2][2 * row + j % 2] *= decay;
                largest[strip][row] = now, total[strip][row] *= decay;
            }
            each_row(strip, row) {
                float added = 0;
                each(j, KEYS / 4) added += score(j) = weight_of((score(j) - largest[strip][row]) * to_exponent);
                total[strip][row] += added;
            }
            each(depth, KEYS / 16) {
                uint weights[STRIPS][4];
                each(strip, STRIPS) each(i, 4) {
                    weights[strip][i] = narrow_pair(scores[strip][2 * depth + i / 2][i % 2 * 2], scores[strip][2 * depth + i / 2][i % 2 * 2 + 1]);
                }
                each(j, STAGED_VALUES / 16) {
                    load_matrices(".trans", operands, filled + v_place + 16 * depth * V_PITCH + 32 * j);
                    each(strip, STRIPS) each(side, 2) {
                        if (2 * j + side < VALUE_WIDTH / 8) multiply_fragments(sums[strip][2 * j + side], weights[strip], operands + 2 * side);
                    }
                }
            }
        }
        const bool stores_pairs = ((uint)(size_t)(out + task.at.out) / 2 | value_width) % 2 == 0;
        each_row(strip, row) total[strip][row] = join_row(total[strip][row], true);
        each_row(strip, row) {
            const float joined = total[strip][row], factor = reciprocal_of_total(joined);
            const int index = own_row + 16 * strip + 8 * row;
            if (index >= rows) continue;
            if (g.parts > 1) {
                global float2* partial = (global float2*)partial_of(out, task.first_row + top + index, own_part(&g), &g);
                each(j, VALUE_WIDTH / 8) partial[4 * j + lane % 4] = (float2)(sums[strip][j][2 * row], sums[strip][j][2 * row + 1]);
                if (!own_column) partial[VALUE_WIDTH / 2] = (float2)(largest[strip][row], joined);
                continue;
            }
            global RESULT* line = out + task.at.out + (top + index) * value_width;
            each(j, VALUE_WIDTH / 8) {
                const int column = 8 * j + own_column;
                const uint pair = narrow_pair(sums[strip][j][2 * row] * factor, sums[strip][j][2 * row + 1] * factor);
                if (column >= value_width) continue;
                if (stores_pairs) *(global uint*)(line + column) = pair;
                else line[column] = pair;
                if (!stores_pairs && column + 1 < value_width) line[column + 1] = pair >> 16;
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
