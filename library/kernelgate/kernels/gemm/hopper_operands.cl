// How the Hopper form sees its operands, and the kernel that copies those that a tensor map cannot describe.

// A consumer has STRIPS strips of 64 rows.
#define ROWS (64 * STRIPS * CONSUMERS)
#define DEPTH PANEL_WIDTH
// A buffer of the ring holds a block of A and then one of B.
#define A_BYTES (ROWS * LINE_BYTES)
// Of one work-item.
#define SUMS (STRIPS * COLUMNS / 2)

// These structs are filled in hopper_launches.py. Strides count numbers, and a shared matrix has an outer one of 0.
typedef struct { long pitch, step, outer[2], interleave_mask; } View;

typedef struct {
    long m, n, k, activation, stores_by_map;
    long outer[2];  // The batch's sizes. With no batch, the first axis holds the pairs of blocks that are summed.
    long whole_tiles, shared_tiles, parts;  // Of each shared tile, `parts` groups sum a part of K.
    View a, b, c, a_copy, b_copy;
} Layout;

// `bias` and `partials` may be null. So may a copy, and its operand is then read where it lies.
#define HOPPER_PARAMETERS global const Input* a, global const Input* b, global Output* c, global const WIDE* bias, \
                          global Input* a_copy, global Input* b_copy, global float4* partials, global uint* workspace, \
                          const Call call, const Scalars scalars, const Layout g

// `extent` is the rows of A or the columns of B.
INLINE Tensor operand_tensor(global const Input* origin, const View* view, long extent, const bool runs_along_k,
                             const Call* call, const Layout* g) {
    const uint layers = view->outer[0] ? g->outer[0] * max(call->blocks, 1L) : 1;
    return (Tensor){
        origin,
        {runs_along_k ? g->k : extent, runs_along_k ? extent : g->k, layers, view->outer[1] ? g->outer[1] : 1},
        {view->pitch, view->outer[0], view->outer[1]},
    };
}

#if INPUT_BYTES == 2
typedef ushort Bits;
#else
typedef uint Bits;
#endif

// A transposing copy takes a few packets of each line at a time, so that both its reads and its writes fill sectors.
INLINE void copy_operand(global Input* copy, const View* to, const Tensor* source, const View* from) {
    const uint length = source->sizes[0], lines = source->sizes[1], layers = source->sizes[2];
    const uint packets = (length + PACKET_LENGTH - 1) / PACKET_LENGTH, run = from->pitch == 1 ? 4 : packets, runs = (packets + run - 1) / run;
    const ulong count = (ulong)run * lines * runs * layers * source->sizes[3];
    for (ulong index = get_global_id(0); index < count; index += get_global_size(0)) {
        const uint line = (uint)index / run % lines, band = (uint)index / run / lines, matrix = band / runs;
        const uint first = (band % runs * run + (uint)index % run) * PACKET_LENGTH, inner = matrix % layers, outer = matrix / layers;
        if (first >= length) continue;
        global const Input* numbers = (global const Input*)source->origin + inner * from->outer[0] + outer * from->outer[1] +
                                      line_offset(line, from->pitch, from->interleave_mask) + first * from->step;
        global uint4* packet = (global uint4*)(copy + inner * to->outer[0] + outer * to->outer[1] + line * to->pitch + first);
        if (from->step == 1 && (size_t)numbers % 16 == 0 && first + PACKET_LENGTH <= length) {
            *packet = *(global const uint4*)numbers;
            continue;
        }
        uint words[4] = {0, 0, 0, 0};
        each(i, PACKET_LENGTH) {
            words[i * INPUT_BYTES / 4] |= (uint)(first + i < length ? ((global const Bits*)numbers)[i * from->step] : 0) << i * INPUT_BYTES % 4 * 8;
        }
        *packet = (uint4)(words[0], words[1], words[2], words[3]);
    }
}

// A work-item makes 16 bytes at a time.
kernel void copy_operands(HOPPER_PARAMETERS) {
    const Tensor a_tensor = operand_tensor(a + call.a, &g.a, call.rows, A_RUNS_ALONG_K, &call, &g);
    const Tensor b_tensor = operand_tensor(b + call.b, &g.b, g.n, B_RUNS_ALONG_K, &call, &g);
    if (a_copy) copy_operand(a_copy, &g.a_copy, &a_tensor, &g.a);
    if (b_copy) copy_operand(b_copy, &g.b_copy, &b_tensor, &g.b);
}
