// Four numbers at a time, and the last step of the GPU product: from sums to C.

typedef struct { Number at[4]; } Quad;

INLINE Number multiply_add(Number a, Number b, Number sum) {
#if PARTS == 2
    return sum + a.x * b + a.y * times_i(b);
#else
    return sum + a * b;
#endif
}

INLINE void add_quad(Quad* total, const Quad* term) {
#pragma unroll
    for (int i = 0; i < 4; i++) total->at[i] += term->at[i];
}

#if USES_TENSOR_CORES && defined(ENCODING_BFLOAT) && !RESULT_IS_WIDE
// One instruction for two, in place of a dozen.
INLINE void store_quad(global Output* target, const Quad* values) {
    *(global uint2*)target = (uint2)(narrow_pair(values->at[0], values->at[1]), narrow_pair(values->at[2], values->at[3]));
}
#else
INLINE void store_quad(global Output* target, const Quad* values) {
    Output results[4];
#pragma unroll
    for (int i = 0; i < 4; i++) results[i] = narrow_result(values->at[i]);
    store_four(global, RESULT, target, results);
}
#endif

// What stays the same down one column of quads.
typedef struct {
    Quad bias;
    Number alpha, beta;
    int count;
    bool is_plain;  // Whole aligned quads that need neither the old C nor a sigmoid.
} Finish;

INLINE Finish prepare_finish(global Output* target, const Matrix* matrix, global const WIDE* bias, const Geometry* g,
                             long column) {
    Finish finish = {{{(Number)0, (Number)0, (Number)0, (Number)0}}, matrix->alpha, matrix->beta, min(g->n - column, 4L)};
#if HAS_ACTIVATIONS
    if (bias && finish.count > 0) load_four(global, WIDE, bias + column, finish.bias.at);
#endif
    const bool is_aligned = ((uint)(size_t)target / sizeof(Output) | (uint)g->c_ld) % 4 == 0;
    finish.is_plain = is_aligned && finish.count == 4 && is_zero(finish.beta) && g->activation != SIGMOID;
    return finish;
}

INLINE void finish_quad(Quad values, global Output* target, const Finish* finish, const Geometry* g) {
#pragma unroll
    for (int i = 0; i < 4; i++) values.at[i] = multiply_add(finish->alpha, values.at[i], finish->bias.at[i]);
    if (finish->is_plain) {
#pragma unroll
        for (int i = 0; i < 4; i++) values.at[i] = activated(values.at[i], g->activation == RELU ? RELU : NONE);
        store_quad(target, &values);
        return;
    }
    if (!is_zero(finish->beta)) {
#pragma unroll
        for (int i = 0; i < 4; i++) {
            if (i < finish->count) values.at[i] = multiply_add(finish->beta, widen_result(target[i]), values.at[i]);
        }
    }
    if (g->activation != NONE) {
#pragma unroll
        for (int i = 0; i < 4; i++) values.at[i] = activated(values.at[i], g->activation);
    }
#pragma unroll
    for (int i = 0; i < 4; i++) {
        if (i < finish->count) target[i] = narrow_result(values.at[i]);
    }
}

// The sums of groups that share K wait in `partials`, as [part][matrix][m][n rounded up to quads].
INLINE long partial_pitch(const Geometry* g) { return (g->n + 3) & ~3L; }

INLINE long partial_offset(const Geometry* g, long part, long matrix, long row, long column) {
    return ((part * g->matrices + matrix) * g->m + row) * partial_pitch(g) + column;
}

// A work-item for each quad of C. With no parts, this is the epilogue alone.
kernel void join(PARAMETERS) {
    const Task task = find_task(&g, g.block_rows, g.block_columns);
    const uint at = 4 * get_local_id(0), width = g.block_columns;  // A power of two.
    const long row = task.row + (at >> (31 - clz(width))), column = task.column + (at & (width - 1));
    if (row >= call.rows || column >= g.n) return;
    const Matrix matrix = locate(task.matrix, table, &call, &scalars, &g);
    global Output* target = c + matrix.c + row * g.c_ld + column;
    const Finish finish = prepare_finish(target, &matrix, bias, &g, column);
    Quad total = {{(Number)0, (Number)0, (Number)0, (Number)0}}, term;
    partials += partial_offset(&g, 0, task.matrix, row, column);
#pragma unroll 4
    for (int part = 0; part < (int)g.parts; part++, partials += partial_offset(&g, 1, 0, 0, 0)) {
        load_four(global, WIDE, partials, term.at);
        add_quad(&total, &term);
    }
    finish_quad(total, target, &finish, &g);
}
