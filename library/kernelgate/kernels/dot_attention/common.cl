// What the forms of attention share. For each matrix of a batch they compute
//     out = softmax(scale * Q @ transposed(K) + mask) @ V
// over blocks of keys, and rescale a row's sums whenever its largest score grows (Milakov and Gimelshein's
// online softmax, as in FlashAttention). The result is C-ordered; the operands have any strides.
//
// A work-group is one task of the split: kernel_m rows of one matrix.

typedef ELEMENT Input;

// A row starts from this largest score. It is finite, so that scores of minus infinity get weights of 0.
#define NO_SCORE (-FLT_MAX)

// These structs are filled in launches.py. Strides count elements.
typedef struct { long row, column, batch[BATCH_AXES]; } Operand;

typedef struct {
    long m, keys, width, value_width, batch_m, kernel_m;
    long batch_sizes[BATCH_AXES];
    Operand q, k, v, mask;
    float scale, padding;
} Geometry;

typedef struct { long q, k, v, mask, out; } Call;  // Where each starts in its buffer.

// `mask` may be null.
#define PARAMETERS global const Input* q, global const STORED_KEY* k, global const STORED_KEY* v, \
                   global const Input* mask, global RESULT* out, const Call call, const Geometry g

typedef struct { Call at; long rows; } Task;  // Q, the mask and the result are at the task's first row.

INLINE Task find_task(Call at, const Geometry* g) {
    uint matrix = (uint)get_group_id(0) / (uint)g->batch_m;
    const long top = (uint)get_group_id(0) % (uint)g->batch_m * g->kernel_m;
    at.q += top * g->q.row, at.mask += top * g->mask.row, at.out += (matrix * g->m + top) * g->value_width;
#pragma unroll
    for (int axis = 0; axis < BATCH_AXES; axis++) {
        if (!matrix) break;
        const uint place = matrix % (uint)g->batch_sizes[axis];
        matrix /= (uint)g->batch_sizes[axis];
        at.q += place * g->q.batch[axis], at.k += place * g->k.batch[axis];
        at.v += place * g->v.batch[axis], at.mask += place * g->mask.batch[axis];
    }
    return (Task){at, g->m - top < g->kernel_m ? g->m - top : g->kernel_m};
}

// A row that every mask excludes gives zeros.
#define reciprocal_of_total(total) ((total) == 0 ? 0.0f : 1 / (total))
