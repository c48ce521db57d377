// What the forms of attention share. For each matrix of a batch they compute
//     out = softmax(scale * Q @ transposed(K) + mask) @ V
// over blocks of keys, and rescale a row's sums whenever its largest score grows (Milakov and Gimelshein's
// online softmax, as in FlashAttention). The result is C-ordered; the operands have any strides.
//
// A work-group is one task of the split, kernel_m rows of one matrix, or on a GPU one part of that task's keys.

typedef ELEMENT Input;

#if HAS_BOOLEAN_MASK
typedef uchar Mask;
INLINE float bias_of(Mask keeps) { return keeps ? 0 : -INFINITY; }
#else
typedef Input Mask;
INLINE float bias_of(Mask value) { return widen(value); }
#endif

// A row starts from this largest score. It is finite, so that scores of minus infinity get weights of 0.
#define NO_SCORE (-FLT_MAX)

// These structs are filled in launches.py. Strides count elements.
typedef struct { long row, column, batch[BATCH_AXES]; } Operand;

typedef struct {
    long m, keys, width, value_width, batch_m, kernel_m;
    long matrices, parts, part_keys, is_causal;
    long batch_sizes[BATCH_AXES];
    Operand q, k, v, mask;
    float scale, padding;
} Geometry;

typedef struct { long q, k, v, mask, out; } Call;  // Where each starts in its buffer.

// `mask` may be null.
#define PARAMETERS global const Input* q, global const STORED_KEY* k, global const STORED_KEY* v, \
                   global const Mask* mask, global RESULT* out, const Call call, const Geometry g

// Q, the mask and the result are at its first row, which has the number `top` in its matrix and `first_row` among all.
typedef struct { Call at; long rows, top, first_row; } Task;

INLINE Task find_task(uint task, Call at, const Geometry* g) {
    uint matrix = task / (uint)g->batch_m;
    const long top = task % (uint)g->batch_m * g->kernel_m, first_row = matrix * g->m + top;
    at.q += top * g->q.row, at.mask += top * g->mask.row, at.out += first_row * g->value_width;
#pragma unroll
    for (int axis = 0; axis < BATCH_AXES; axis++) {
        if (!matrix) break;
        const uint place = matrix % (uint)g->batch_sizes[axis];
        matrix /= (uint)g->batch_sizes[axis];
        at.q += place * g->q.batch[axis], at.k += place * g->k.batch[axis];
        at.v += place * g->v.batch[axis], at.mask += place * g->mask.batch[axis];
    }
    return (Task){at, g->m - top < g->kernel_m ? g->m - top : g->kernel_m, top, first_row};
}

// Past the last key that the row of this number in its matrix may see.
INLINE long end_of_keys(long row, const Geometry* g) { return g->is_causal && row < g->keys ? row + 1 : g->keys; }

// A row that every mask excludes gives zeros.
#define reciprocal_of_total(total) ((total) == 0 ? 0.0f : 1 / (total))
