// The product for CPUs. A work-group is one work-item, which makes one block of C by cpu_block.cl.

INLINE Upcoming in_thirds(global const void* start, long bytes, long pace) {
    return (Upcoming){(size_t)start, (size_t)start + bytes / 3, (size_t)start + bytes / 3 * 2, pace};
}

CPU_KERNEL void product(PARAMETERS) {
    const Task task = find_task(&g, g.block_rows, g.block_columns);
    if (task.row >= call.rows) return;
    const Matrix matrix = locate(task.matrix, table, &call, &scalars, &g);
    const long next_row = task.row + g.block_rows;
    global const Input* next_a = a + matrix.a + next_row * g.a.across;
    global Output* next_c = c + matrix.c + next_row * g.c_ld;
    Upcoming upcoming = {(size_t)next_a, (size_t)next_c, (size_t)next_c, g.prefetch_pace};
    if (g.fetched == NEXT_MATRICES) {
        const Matrix after = locate(at_most(task.matrix + 1, g.matrices - 1), table, &call, &scalars, &g);
        upcoming = (Upcoming){(size_t)(a + after.a), (size_t)(b + after.b), (size_t)(c + after.c), g.prefetch_pace};
    } else if (g.fetched == NEXT_ROWS_OF_A) {
        upcoming = in_thirds(next_a, g.block_rows * g.a.across * sizeof(Input), g.prefetch_pace);
    } else if (g.fetched == NEXT_ROWS_OF_C) {
        upcoming = in_thirds(next_c, g.block_rows * g.c_ld * sizeof(Output), g.prefetch_pace);
    }
    make_block(a, b, c, bias, &matrix, &task, at_most(call.rows - task.row, g.block_rows), call.blocks, upcoming, &g);
}
