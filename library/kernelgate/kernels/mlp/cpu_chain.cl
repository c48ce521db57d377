// A whole network in one launch, for CPUs. A work-group is one work-item, which takes its own rows through every
// layer by cpu_block.cl. So it waits for no other, and in return it reads all the weights.

// These structs are filled in cpu_chain.py. `hidden` is where the layer's output starts in that buffer.
typedef struct { long k, n, c_ld, hidden, reads_a_in_place; } Layer;
typedef struct { long rows, task_rows, x_ld, activation, prefetch_pace, count; Layer layers[MOST_LAYERS]; } Network;

#if MOST_LAYERS != 8
#error "the kernel has two arguments for each of eight layers"
#endif
#define LAYER(i) global const Input* weights##i, global const WIDE* bias##i

// A bias may be null, and so are the buffers past the last layer.
CPU_KERNEL void chain(global const Input* x, const long x_start, global Output* out, const long out_start, global Output* hidden,
                      LAYER(0), LAYER(1), LAYER(2), LAYER(3), LAYER(4), LAYER(5), LAYER(6), LAYER(7), const Network network) {
    global const Input* weights[MOST_LAYERS] = {weights0, weights1, weights2, weights3, weights4, weights5, weights6, weights7};
    global const WIDE* biases[MOST_LAYERS] = {bias0, bias1, bias2, bias3, bias4, bias5, bias6, bias7};
    const Matrix matrix = {.alpha = 1};
    Task task = {.row = get_group_id(0) * network.task_rows};
    global const Input* a = x + x_start;
    long a_ld = network.x_ld;
    for (int index = 0; index < network.count; index++) {
        const Layer layer = network.layers[index];
        const Geometry g = {
            .n = layer.n, .k = layer.k, .c_ld = layer.c_ld, .activation = network.activation,
            .block_columns = BLOCK_PANELS * PANEL_WIDTH, .form = TILES, .block_depth = BLOCK_DEPTH,
            .reads_a_in_place = layer.reads_a_in_place, .columns_in_place = layer.n,
            .fetched = NEXT_PANEL, .prefetch_pace = network.prefetch_pace,
            .a = {.across = a_ld, .along = 1}, .b = {.across = 1, .along = PANEL_WIDTH, .panel = layer.k * PANEL_WIDTH},
        };
        global Output* c = index == network.count - 1 ? out + out_start : hidden + layer.hidden;
        for (task.column = 0; task.column < layer.n; task.column += g.block_columns) {
            make_block(a, weights[index], c, biases[index], &matrix, &task, at_most(network.rows - task.row, network.task_rows), 1,
                       (Upcoming){0}, &g);
        }
        a = c, a_ld = layer.c_ld;
    }
}
