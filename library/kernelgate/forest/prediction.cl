// Adds to each row's sums the values of the leaves that it reaches in a grove of trees. They are integers,
// so the order of the trees does not matter. A work-item takes WIDTH rows down each tree side by side,
// which lets a CPU wait for their loads together.

// `next` is the left child, with the right one after it. In a leaf, whose column is -1, it numbers the leaf.
typedef struct { int column; float threshold; uint next; } Step;

typedef struct { long rows, columns, outputs, trees, span; } Geometry;

kernel void add_leaves(
    global const float* values, global const Step* steps, global const uint* roots, global const long* leaves,
    global long* sums, Geometry g
) {
    long start = get_global_id(0) * g.span, end = min(start + g.span, g.rows);
    for (uint tree = 0; tree < g.trees; tree++) {
        for (long first = start; first < end; first += WIDTH) {
            uint at[WIDTH];
            for (uint way = 0; way < WIDTH; way++) at[way] = roots[tree];
            for (uint is_moving = 1; is_moving;) {
                is_moving = 0;
                for (uint way = 0; way < WIDTH; way++) {
                    Step step = steps[at[way]];
                    uint is_split = step.column >= 0;
                    float value = values[min(first + way, end - 1) * g.columns + (step.column & -is_split)];
                    at[way] += (step.next + (value > step.threshold) - at[way]) & -is_split;
                    is_moving |= is_split;
                }
            }
            for (uint way = 0; way < WIDTH && first + way < end; way++) {
                global const long* leaf = leaves + steps[at[way]].next * g.outputs;
                for (uint output = 0; output < g.outputs; output++)
                    sums[(first + way) * g.outputs + output] += leaf[output];
            }
        }
    }
}
