// What a CPU adds to a block's scores: the mask, and minus infinity past a causal row's last key.

#if HAS_BOOLEAN_MASK
typedef uchar LooseMask8 __attribute__((ext_vector_type(8), aligned(1)));

INLINE Wide8 load_biases(global const Mask* address) {
    return __builtin_convertvector(*(global const LooseMask8*)address, int8) != 0 ? (Wide8)0 : (Wide8)(-INFINITY);
}

// scores[key][row], in squares of eight where the mask's rows are contiguous.
INLINE void pack_mask(float* scores, global const Mask* mask, int rows, int keys, const Geometry* g) {
    int key = 0;
    for (; g->mask.column == 1 && key + 8 <= keys; key += 8) {
        for (int top = 0; top < rows; top += 8) {
            Wide8 square[8];
            each_of(i, 8) square[i] = load_biases(mask + at_most(top + i, rows - 1) * g->mask.row + key);
            transpose8(square);
            each_of(i, 8) *(Wide8*)(scores + (key + i) * PANEL_ROWS + top) = square[i];
        }
    }
    for (; key < keys; key++) {
#pragma clang loop unroll(disable) vectorize(disable)
        for (int row = 0; row < rows; row++) scores[key * PANEL_ROWS + row] = bias_of(mask[row * g->mask.row + key * g->mask.column]);
    }
}
#else
#define load_biases load8
#define pack_mask(scores, address, rows, keys, g) pack(scores, PANEL_ROWS, address, (g)->mask.column, (g)->mask.row, keys, rows, 0, 0)
#endif

INLINE void read_mask(Line* scores, global const Mask* mask, int rows, int keys, const Geometry* g) {
    const int vectors = TILE_VECTORS;
    for (int key = 0; (g->mask.row == 0 || rows % LANES) && key < keys; key++) {
        const float first = bias_of(mask[key * g->mask.column]);
        each_vector(i) scores[key][i] = first;
    }
    if (g->mask.row) pack_mask((float*)scores, mask, rows, keys, g);
}

// Whether the mask excludes all these keys from all these rows. Most blocks fail at their first value.
INLINE bool is_excluded(global const Mask* mask, int rows, int keys, const Geometry* g) {
    if (bias_of(*mask) != -INFINITY) return false;
    for (int row = g->mask.row ? rows - 1 : 0; row >= 0; row--) {
        global const Mask* line = mask + row * g->mask.row;
        int8 is_seen = 0;
        int key = 0;
        for (; g->mask.column == 1 && key + 8 <= keys; key += 8) is_seen |= load_biases(line + key) != -INFINITY;
        for (; key < keys; key++) is_seen.s0 |= bias_of(line[key * g->mask.column]) != -INFINITY;
        const int4 half_seen = is_seen.lo | is_seen.hi;
        if (half_seen.s0 | half_seen.s1 | half_seen.s2 | half_seen.s3) return false;
    }
    return true;
}

constant float LANE_NUMBERS[16] __attribute__((aligned(64))) = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

// Row r of the panel sees the block's first `seen_by_all` + r keys.
INLINE void hide_later_keys(Line* scores, bool has_mask, int seen_by_all, int keys) {
    const int vectors = TILE_VECTORS;
    for (int key = 0; key < keys; key++) {
        each_vector(i) {
            const Floats rows = *(constant const Floats*)LANE_NUMBERS + (float)(i * LANES + seen_by_all);
            scores[key][i] = rows > (float)key ? (has_mask ? scores[key][i] : (Floats)0) : (Floats)(-INFINITY);
        }
    }
}
