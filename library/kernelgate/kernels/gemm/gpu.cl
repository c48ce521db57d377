// The product for GPUs. A group makes ROWS x COLUMNS of C. It is SLICES teams of work-items, each of which
// sums SLICE_DEPTH of every block along K. Several groups may share K too, and `join` then adds their sums.
//
// Blocks pass through a ring of STAGES buffers: the next few are on their way while one is multiplied,
// by gpu_portable.cl, gpu_tensor.cl or gpu_doubles.cl.

#define STAGE_BYTES (A_BYTES + B_BYTES)
#define ROW_QUADS (COLUMNS / 4)

kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void product(PARAMETERS) {
    local uint4 packets[STAGES * STAGE_BYTES / 16] __attribute__((aligned(128)));
    local uchar* ring = (local uchar*)packets;
    const uint item = get_local_id(0), slice = SLICES > 1 ? item / TEAM_SIZE : 0, member = item % TEAM_SIZE;
    const Task task = find_task(&g, ROWS, COLUMNS);
    const Matrix matrix = locate(task.matrix, table, &call, &scalars, &g);
    const int rows = min(call.rows - task.row, (long)ROWS), columns = min(g.n - task.column, (long)COLUMNS);
    const long first = task.part * g.part_depth;
    const int depth = min(g.k - first, g.part_depth), block_turns = ((uint)depth + DEPTH - 1) / DEPTH;

    Reader a_reader = open_reader(a + matrix.a + task.row * g.a.across + first * g.a.along, &g.a, rows, ROWS, A_RUNS_ALONG_K);
    Reader b_reader =
        open_reader(b + matrix.b + task.column * g.b.across + first * g.b.along, &g.b, columns, COLUMNS, B_RUNS_ALONG_K);
    Sums sums = {0};
    const int turns = rows > 0 ? (int)call.blocks * block_turns : 0;
    int depth_left = depth;
    uint filling = 0;
#pragma unroll 1
    for (int turn = 0; turn < turns + STAGES - 1; turn++) {
        await_copies();
        barrier(CLK_LOCAL_MEM_FENCE);
        if (turn < turns) {
            if (depth_left <= 0) {  // On to the next pair of blocks.
                a_reader.at += g.a.block - (depth - depth_left) * g.a.along;
                b_reader.at += g.b.block - (depth - depth_left) * g.b.along;
                depth_left = depth;
            }
            stage(ring + filling, &a_reader, &g.a, depth_left, ROWS, A_RUNS_ALONG_K);
            stage(ring + filling + A_BYTES, &b_reader, &g.b, depth_left, COLUMNS, B_RUNS_ALONG_K);
            a_reader.at += DEPTH * g.a.along, b_reader.at += DEPTH * g.b.along, depth_left -= DEPTH;
        }
        close_copies();
        // The next buffer in the ring holds the oldest block.
        filling = filling == (STAGES - 1) * STAGE_BYTES ? 0 : filling + STAGE_BYTES;
        if (turn >= STAGES - 1) multiply(&sums, ring + filling, ring + filling + A_BYTES, slice * SLICE_DEPTH, member, &g);
    }

    // The teams' sums meet in the ring, as many rows at a time as fit, and leave it as whole lines of C.
    local Number* meeting = (local Number*)ring;
    const int column = item % ROW_QUADS * 4, jump = GROUP_SIZE / ROW_QUADS;
    int row = item / ROW_QUADS;
    global Output* target = c + matrix.c + (task.row + row) * g.c_ld + task.column + column;
    global Number* partial = partials + partial_offset(&g, task.part, task.matrix, task.row + row, task.column + column);
    const Finish finish = prepare_finish(target, &matrix, bias, &g, task.column + column);
#pragma unroll 1
    for (int top = 0; top < ROWS; top += MEETING_ROWS) {
        barrier(CLK_LOCAL_MEM_FENCE);
        deposit(meeting + slice * (MEETING_ROWS * MEETING_PITCH), &sums, top, member);
        barrier(CLK_LOCAL_MEM_FENCE);
        const int end = column < columns ? min(top + MEETING_ROWS, rows) : 0;
#pragma unroll 1
        for (; row < end; row += jump, target += jump * g.c_ld, partial += jump * partial_pitch(&g)) {
            local const Number* met = meeting + (row - top) * MEETING_PITCH + column;
            Quad total, term;
            load_four(local, WIDE, met, total.at);
#pragma unroll
            for (int other = 1; other < SLICES; other++) {
                load_four(local, WIDE, met + other * MEETING_ROWS * MEETING_PITCH, term.at);
                add_quad(&total, &term);
            }
            if (partials) store_four(global, WIDE, partial, total.at);
            else finish_quad(total, target, &finish, &g);
        }
    }
}
