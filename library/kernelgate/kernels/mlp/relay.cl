// A whole network of 16-bit floats in one launch, on the tensor cores. A group makes one tile of one layer, by
// relay_tile.cl, once the layer before has made all its tiles in the same rows.
//
// Groups take their jobs from a counter, layer by layer. So a group waits only for groups that have started, in
// whatever order the device starts them.

// These structs are filled in relay.py. `weights` and `bias` count bytes, and `hidden` numbers. Rows are whole packets.
typedef struct { int k, n, weights, bias, hidden, first_job; } Layer;
typedef struct { long x_ld; int rows, activation, count, jobs; Layer layers[MOST_LAYERS]; } Geometry;

// After these, each layer has a counter of its finished tiles in each band of ROWS rows.
enum { STARTED, ENDED, FINISHED_TILES };

INLINE uint read_counter(global const uint* counter) {
    uint value;
    __asm__ volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(counter) : "memory");
    return value;
}

kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
void relay(global const ELEMENT* x, const long x_start, global RESULT* out, const long out_start, global ELEMENT* hidden,
           global uint* counters, global const uchar* packed, const Geometry g) {
    local float2 meeting[MEETING_PAIRS];
    local int own_job;
    const int item = get_local_id(0);
    if (!item) own_job = take_job(counters + STARTED, g.jobs);
    barrier(CLK_LOCAL_MEM_FENCE);

    // Indexing the argument would copy it all to private memory.
    Layer layer = g.layers[0];
    int index = 0, source = 0;
    each(i, MOST_LAYERS) if (i && i < g.count && own_job >= g.layers[i].first_job) source = layer.hidden, layer = g.layers[i], index = i;
    const int pitch = (layer.n + PACKET_LENGTH - 1) & -PACKET_LENGTH, across = (layer.n + COLUMNS - 1) / COLUMNS;
    const int band = (own_job - layer.first_job) / across, left = (own_job - layer.first_job) % across * COLUMNS;
    const int top = band * ROWS, rows = min(g.rows - top, ROWS), bands = (g.rows + ROWS - 1) / ROWS, column = left + held_column();
    const bool is_last = index == g.count - 1, holds = item < HOLDERS && column < layer.n;
    const float2 added = holds ? *(global const float2*)(packed + layer.bias + 4 * column) : (float2)0;
    global uint* finished = counters + FINISHED_TILES + index * bands + band;
    if (index && !item) while (read_counter(finished - bands) < (layer.k + COLUMNS - 1) / COLUMNS);
    barrier(CLK_GLOBAL_MEM_FENCE);

    const long a_pitch = index ? layer.k : g.x_ld;
    const Lines a = {(index ? hidden + source : x + x_start) + top * a_pitch, a_pitch, rows};
    const Lines b = {(global const ELEMENT*)(packed + layer.weights) + left, pitch, pitch - left};
    Sums sums = {0};
    sum_share(&sums, &a, &b, layer.k);
    float2 totals[ROWS / 8];
    add_shares(totals, &sums, meeting, rows);

    each(i, ROWS / 8) if (holds && held_row(i) < rows) {
        const float2 biased = totals[i] + added;
        const uint pair = narrow_pair(activated(biased.x, g.activation), activated(biased.y, g.activation));
        const int at = (top + held_row(i)) * layer.n + column;
        if (is_last) {
            out[out_start + at] = pair;
            if (column + 1 < layer.n) out[out_start + at + 1] = pair >> 16;
        } else {
            *(global uint*)(hidden + layer.hidden + at) = pair;
        }
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (item) return;
    if (!is_last) {
        __asm__ volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(finished) : "memory");
    } else if (take_job(counters + ENDED, bands * across) == bands * across - 1) {
        // Every other group has done waiting, since the last layer waited for it.
        for (int i = 0; i < index * bands; i++) counters[FINISHED_TILES + i] = 0;
    }
}
