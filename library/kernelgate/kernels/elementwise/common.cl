// What the forms share. The result is rows of `length` values, `pitch` apart; `map` makes each value from an
// EXPRESSION of up to ARGUMENTS arrays, and `softmax` takes each row's softmax of that. The arrays have any strides.

// These structs are filled in launches.py. Strides count elements.
typedef struct { long size, strides[ARGUMENTS]; } Axis;

typedef struct {
    long rows, length, pitch;
    long block;                  // Rows for each work-group.
    long pieces, piece_length;   // Groups that share a row, and the share of each.
    long lane_bits;              // On a GPU, 2 to this many work-items share a piece.
    long axes;
    long steps[ARGUMENTS];       // Along a row.
    Axis across[ROW_AXES];       // Innermost first.
} Geometry;

typedef struct { long starts[ARGUMENTS], out; } Call;

#define PARAMETERS global const ELEMENT* x0, global const ELEMENT* x1, global const ELEMENT* x2, \
                   global const ELEMENT* x3, global RESULT* out, const Call call, const Geometry g

typedef struct { global const ELEMENT* at[ARGUMENTS]; } Row;

INLINE Row find_row(Row row, long index, const Call* call, const Geometry* g) {
#pragma unroll
    for (int i = 0; i < ARGUMENTS; i++) row.at[i] += call->starts[i];
#pragma unroll
    for (int axis = 0; axis < ROW_AXES; axis++) {
        if (axis >= g->axes) break;
        const long rest = axis + 1 < g->axes ? index / g->across[axis].size : 0, place = index - rest * g->across[axis].size;
#pragma unroll
        for (int i = 0; i < ARGUMENTS; i++) row.at[i] += place * g->across[axis].strides[i];
        index = rest;
    }
    return row;
}

#define row_at(index) find_row((Row){{x0, x1, x2, x3}}, index, &call, &g)
