// What the forms of the product share. For each matrix of a batch they compute
//     C = activation(alpha * (the sum of A_i @ B_i over `blocks` pairs) + beta * C + bias).
// C is row-major. A and B have any strides. ELEMENT, WIDE and RESULT are real: a number is PARTS of them.

#if PARTS == 2
typedef JOIN(ELEMENT, 2) Input;
typedef JOIN(WIDE, 2) Number;
typedef JOIN(RESULT, 2) Output;
INLINE bool is_zero(Number value) { return value.x == 0 && value.y == 0; }
INLINE Number times_i(Number value) { return (Number)(-value.y, value.x); }
#else
typedef ELEMENT Input;
typedef WIDE Number;
typedef RESULT Output;
INLINE bool is_zero(Number value) { return value == 0; }
#endif

// These structs are filled in launches.py. Strides count numbers.
typedef struct { uint size, multiplier; long shift; } Divisor;

typedef struct {
    long across, along;    // From one row of A or column of B to the next; and one step along K.
    long block, panel;     // To the next pair's block; and to the next panel of columns, on a CPU.
    long interleave_mask;  // VNNI: these bits of k choose among neighbours in memory.
    long conjugates, sign_bit;
    long batch[BATCH_AXES];
} Operand;

typedef struct {
    long m, n, k, c_ld, activation, matrices;
    long block_rows, block_columns;  // Of C, for one work-group.
    long parts, part_depth;          // Groups that share K, and the share of each.
    long form, block_depth, reads_a_in_place, columns_in_place, fetched, prefetch_pace, bypasses_cache;  // On a CPU.
    long c_batch[BATCH_AXES];
    Operand a, b;
    Divisor row_blocks, column_blocks, layers, batch_sizes[BATCH_AXES];
} Geometry;

typedef struct {
    long a, b, c;  // Where each starts in its buffer.
    long rows;     // At most m: groups past these rows do nothing.
    long blocks;
} Call;

typedef struct { Number alpha, beta; } Scalars;

// `table`, `bias` and `partials` may be null. The bias is padded to whole vectors.
#define PARAMETERS global const Input* a, global const Input* b, global Output* c, global const Number* table, \
                   global const WIDE* bias, global Number* partials, const Call call, const Scalars scalars, const Geometry g

// Takes the lowest digit off a mixed-radix number under 2^31. A GPU divides in software, so this multiplies.
INLINE uint next_digit(uint* number, Divisor base) {
    const uint rest = (ulong)*number * base.multiplier >> base.shift, digit = *number - rest * base.size;
    *number = rest;
    return digit;
}

typedef struct { long a, b, c; Number alpha, beta; } Matrix;

// A table holds every matrix's alpha, then the betas, then the offsets in A, in B and in C.
INLINE Matrix locate(uint index, global const Number* table, const Call* call, const Scalars* scalars, const Geometry* g) {
    Matrix found = {call->a, call->b, call->c, scalars->alpha, scalars->beta};
    if (table) {
        global const long* offsets = (global const long*)(table + 2 * g->matrices) + index;
        found.a += offsets[0], found.b += offsets[g->matrices], found.c += offsets[2 * g->matrices];
        found.alpha = table[index], found.beta = table[g->matrices + index];
        return found;
    }
#pragma unroll
    for (int axis = 0; axis < BATCH_AXES; axis++) {
        if (!index) break;
        const uint at = next_digit(&index, g->batch_sizes[axis]);
        found.a += at * g->a.batch[axis], found.b += at * g->b.batch[axis], found.c += at * g->c_batch[axis];
    }
    return found;
}

typedef struct { long row, column; uint part, matrix; } Task;

// Rows vary fastest, so groups that run together share their columns of B.
INLINE Task find_task(const Geometry* g, long rows, long columns) {
    uint group = get_group_id(0);
    const long row = next_digit(&group, g->row_blocks) * rows, column = next_digit(&group, g->column_blocks) * columns;
    const uint part = next_digit(&group, g->layers);
    return (Task){row, column, part, group};
}

// On a CPU: as Form and Fetched in cpu_blocks.py.
enum { TILES, DOTS, SCALED_ROWS };
enum { NEXT_MATRICES, NEXT_PANEL, NEXT_ROWS_OF_A, NEXT_ROWS_OF_C, NEXT_ROWS };
