// A bias or an activation as a pass of its own over C, a vector at a time. A group's work-items take
// turns along each row of its block.

kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void epilogue(PARAMETERS) {
    const long2 origin = block_origin(&g);
    const long end_row = min(origin.s0 + g.block_rows, g.m), end_column = min(origin.s1 + g.block_columns, g.n);
    for (long row = origin.s0; row < end_row; row++) {
        global float* line = c + c_offset + row * g.c_ld;
        for (long column = origin.s1 + get_local_id(0) * LANES; column < end_column; column += GROUP_SIZE * LANES) {
            store_clipped(finish(load_clipped(line, column, g.n), b, &g, column), line, column, g.n);
        }
    }
}
