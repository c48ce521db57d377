// A whole small network in one launch, for GPUs. A group takes ROWS rows through every layer, so it waits for no
// other group, and their values never leave local memory. In return, each group reads all the weights.
//
// In a layer, `lanes` work-items take four columns each, and the group's GROUP_SIZE / lanes slices take turns along K.

typedef JOIN(float, ROWS) Rows;
typedef union { Rows all; float at[ROWS]; } Column;

// These structs are filled in gpu_chain.py. `weights` and `bias` count bytes, and a row of weights is whole packets.
typedef struct { int k, n, lanes, weights, bias; } Layer;
typedef struct { long rows, x_ld; int activation, count; Layer layers[MOST_LAYERS]; } Geometry;

#define each(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)

// Indexing the argument would copy it all to private memory.
INLINE Layer layer_at(int index, const Geometry* g) {
    Layer layer = g->layers[0];
    each(i, MOST_LAYERS) if (i == index) layer = g->layers[i];
    return layer;
}

INLINE void sum_slice(Rows sums[4], local const Rows* values, global const uchar* packed, Layer layer) {
    const int item = get_local_id(0), quads = (layer.n + PACKET_LENGTH - 1) / PACKET_LENGTH * (PACKET_LENGTH / 4), slices = GROUP_SIZE / layer.lanes, slice = item / layer.lanes;
    global const JOIN(ELEMENT, 4)* weights = (global const JOIN(ELEMENT, 4)*)(packed + layer.weights) + min(item % layer.lanes, quads - 1);
    each(j, 4) sums[j] = 0;
#pragma unroll 1
    for (int first = 0; first < layer.k; first += IN_FLIGHT * slices) {
        JOIN(ELEMENT, 4) loaded[IN_FLIGHT];
        each(i, IN_FLIGHT) loaded[i] = weights[min(first + i * slices + slice, layer.k - 1) * quads];
        each(i, IN_FLIGHT) if (first + i * slices + slice < layer.k) {
            const Rows value = values[first + i * slices + slice];
            sums[0] += value * widen(loaded[i].x), sums[1] += value * widen(loaded[i].y);
            sums[2] += value * widen(loaded[i].z), sums[3] += value * widen(loaded[i].w);
        }
    }
}

kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
void chain(global const ELEMENT* x, const long x_start, global RESULT* out, const long out_start, global const uchar* packed,
           const Geometry g) {
    local Rows values[WIDEST], meeting[4 * GROUP_SIZE];
    const int item = get_local_id(0);
    const long top = get_group_id(0) * ROWS;
    for (int first = 0; first < g.layers[0].k; first += GROUP_SIZE) {
        const int at = min(first + item, g.layers[0].k - 1);
        Column column;
        each(row, ROWS) column.at[row] = widen(x[x_start + min(top + row, g.rows - 1) * g.x_ld + at]);
        if (at == first + item) values[at] = column.all;
    }
#pragma unroll 1
    for (int index = 0; index < g.count; index++) {
        const Layer layer = layer_at(index, &g);
        Rows sums[4];
        barrier(CLK_LOCAL_MEM_FENCE);
        sum_slice(sums, values, packed, layer);
        each(j, 4) meeting[j * GROUP_SIZE + item] = sums[j];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int first = 0; first < layer.n; first += GROUP_SIZE) {
            const int at = min(first + item, layer.n - 1);
            const float bias = ((global const float*)(packed + layer.bias))[at];
            Column column = {(Rows)0};
            for (int slice = 0; slice < GROUP_SIZE; slice += layer.lanes) column.all += meeting[at % 4 * GROUP_SIZE + slice + at / 4];
            each(row, ROWS) {
                const float value = column.at[row] + bias;
                const RESULT rounded = narrow(activated(value, g.activation));
                column.at[row] = widen(rounded);
                if (index == g.count - 1 && at == first + item && top + row < g.rows) out[out_start + (top + row) * layer.n + at] = rounded;
            }
            if (at == first + item) values[at] = column.all;
        }
    }
}
