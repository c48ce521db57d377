// The usual form of a CPU's attention, on panels of query rows.
//
// Everything is transposed, so that a vector's lanes are query rows: the softmax needs no work across lanes, no
// width wastes any, and K and V are read one number at a time. With READS_IN_PLACE they are float32 and read
// where they lie; otherwise the task copies each block of them.

// A panel is TILE_VECTORS vectors of rows. A tile of it is TILE_LINES keys, or columns of the result:
// twice as many where the panel is half empty, so that enough sums are in flight.
#define MOST_LINES 8
#define TILE_LINES (2 * vectors <= TILE_VECTORS ? MOST_LINES : MOST_LINES / 2)
#define PANEL_ROWS (TILE_VECTORS * LANES)
#define BLOCK_ROWS 128
// A panel's scores for this many keys stay in the first-level cache beside its queries.
#define BLOCK_KEYS 64

#if READS_IN_PLACE
typedef global const float* Factors;
#else
typedef const float* Factors;
#endif

typedef Floats Line[TILE_VECTORS];
typedef struct { Line queries[WIDEST], sums[WIDEST], largest, total; } Panel;
typedef struct { Factors at; long row, column; } Block;

#define each_vector(v) _Pragma("unroll") for (int v = 0; v < TILE_VECTORS; v++) if (v < vectors)
#define each_line(line) _Pragma("unroll") for (int line = 0; line < MOST_LINES; line++) if (line < TILE_LINES)

// tile[line] is the sum over the steps of factors[line][step] * lines[step]. Lines past `count` repeat the last.
INLINE void multiply_tile(Line tile[MOST_LINES], Factors factors, long across, long along, int count, const Line* lines,
                          int depth, const int vectors) {
    long places[MOST_LINES];
    each_line(line) {
        places[line] = at_most(line, count - 1) * across;
        each_vector(v) tile[line][v] = 0;
    }
#pragma unroll 2
    for (int step = 0; step < depth; step++, factors += along) {
        each_line(line) {
            const float factor = factors[places[line]];
            each_vector(v) tile[line][v] += factor * lines[step][v];
        }
    }
}

// Takes a block of keys into a panel's sums. With a mask, `scores` holds that to begin with.
INLINE void attend(Panel* panel, Line* scores, bool has_mask, Block k, Block v, int keys, const Geometry* g, const int vectors) {
    Line tile[MOST_LINES], largest, decay, total;
    each_vector(i) largest[i] = panel->largest[i], total[i] = 0;
    for (int key = 0; key < keys; key += TILE_LINES) {
        multiply_tile(tile, k.at + key * k.row, k.row, k.column, keys - key, panel->queries, g->width, vectors);
        each_line(line) {
            if (key + line >= keys) break;
            each_vector(i) {
                Floats score = tile[line][i] * g->scale;
                if (has_mask) score += scores[key + line][i];
                scores[key + line][i] = score;
                largest[i] = score > largest[i] ? score : largest[i];
            }
        }
    }
#pragma unroll 1
    for (int key = 0; key < keys; key++) {
        each_vector(i) total[i] += scores[key][i] = exp_of_nonpositive(scores[key][i] - largest[i]);
    }
    each_vector(i) {
        decay[i] = exp_of_nonpositive(panel->largest[i] - largest[i]);
        panel->largest[i] = largest[i], panel->total[i] = panel->total[i] * decay[i] + total[i];
    }
    for (int column = 0; column < g->value_width; column += TILE_LINES) {
        multiply_tile(tile, v.at + column * v.column, v.column, v.row, g->value_width - column, scores, keys, vectors);
        each_line(line) {
            each_vector(i) panel->sums[column + line][i] = panel->sums[column + line][i] * decay[i] + tile[line][i];
        }
    }
}

INLINE void open_panel(Panel* panel, global const Input* q, int rows, const Geometry* g) {
    const int vectors = TILE_VECTORS;
    // Lanes past the last row are never stored, but stray denormals there would be slow.
    for (int line = 0; rows % LANES && line < g->width; line++) panel->queries[line][rows / LANES] = 0;
    pack((float*)panel->queries, PANEL_ROWS, q, g->q.column, g->q.row, g->width, rows, 0, 0);
    for (int line = 0; line < (g->value_width + 7) / 8 * 8; line++) each_vector(i) panel->sums[line][i] = 0;
    each_vector(i) panel->largest[i] = NO_SCORE, panel->total[i] = 0;
}

INLINE void close_panel(const Panel* panel, global RESULT* out, int rows, int width) {
    for (int top = 0; top < rows; top += 8) {
        const Wide8 factor = reciprocal_of_total(((const Wide8*)panel->total)[top / 8]);
        for (int column = 0; column < width; column += 8) {
            Wide8 square[8];
#pragma unroll
            for (int i = 0; i < 8; i++) square[i] = ((const Wide8*)panel->sums[column + i])[top / 8] * factor;
            transpose8(square);
#pragma unroll 1
            for (int i = 0; i < at_most(rows - top, 8); i++) {
                store_some(out + (top + i) * width + column, square[i], at_most(width - column, 8));
            }
        }
    }
}

INLINE Block open_block(float* copy, global const STORED_KEY* origin, const Operand* operand, int keys, int width) {
#if READS_IN_PLACE
    return (Block){origin, operand->row, operand->column};
#else
    const int pitch = (width + 7) / 8 * 8;
    pack(copy, pitch, origin, operand->row, operand->column, keys, width, 0, 0);
    return (Block){copy, pitch, 1};
#endif
}
