// The product for Hopper. Each compute unit keeps one group, which makes one tile of ROWS x COLUMNS after another.
// The producer has the copy engine fill a ring of STAGES buffers with blocks of A and B, DEPTH deep, and each
// consumer multiplies its share of the rows, by hopper_tensor.cl or hopper_floats.cl.
//
// The last tiles may be too few for all groups, which then share their turns.

// Tiles go down bands of this many, so those under way together share most of A and B in the cache.
#define BAND (2048u / ROWS)

enum { A_MAP, B_MAP, C_MAP };

// One tile's turns from `first` to `end`. A turn sums one block's depth.
typedef struct { Corner corner; int first, end, shared_tile, part; } Job;

#define each_job(index, g) \
    _Pragma("unroll 1") for (uint index = (uint)get_group_id(0); index < (uint)((g)->whole_tiles + (g)->shared_tiles * (g)->parts); \
                             index += (uint)get_num_groups(0))

INLINE uint turns_a_pair(const Layout* g) { return ((uint)g->k + DEPTH - 1) / DEPTH; }

INLINE Corner corner_of(uint tile, const Layout* g) {
    const uint down = ((uint)g->m + ROWS - 1) / ROWS, across = ((uint)g->n + COLUMNS - 1) / COLUMNS;
    const uint matrix = tile / (down * across), own = tile % (down * across);
    const uint top = own / across / BAND * BAND, height = min(down - top, BAND), place = own - top * across;
    return (Corner)(place / height * COLUMNS, (top + place % height) * ROWS,
                    matrix % (uint)g->outer[0], matrix / (uint)g->outer[0]);
}

INLINE Job find_job(uint index, const Call* call, const Layout* g) {
    const uint turns = (uint)call->blocks * turns_a_pair(g), whole = g->whole_tiles;
    if (index < whole) return (Job){corner_of(index, g), 0, turns, -1, 0};
    const uint tile = (index - whole) % (uint)g->shared_tiles, part = (index - whole) / (uint)g->shared_tiles;
    const uint share = turns / (uint)g->parts, rest = turns % (uint)g->parts, first = part * share + min(part, rest);
    return (Job){corner_of(whole + tile, g), first, first + share + (part < rest), tile, part};
}

// A block is one panel whose lines run along K, or else a row of panels.
#define box_lines(size, runs_along_k) ((runs_along_k) ? (size) : DEPTH)

// The copy engine is slow to fill rows past A's last with zeros. Left as they were, they reach only sums that are never stored.
INLINE uint copied_rows(const Layout* g) { return A_RUNS_ALONG_K ? min(((uint)g->m + 7) & -8, (uint)ROWS) : ROWS; }

INLINE void load_block(uint block, global const uchar* map, const View* view, int first, int k, int2 outer, uint arrived,
                       const int size, const bool runs_along_k) {
    const int2 matrix = (int2)(view->outer[0] ? outer.x : 0, view->outer[1] ? outer.y : 0);
    each(panel, runs_along_k ? 1 : size / PANEL_WIDTH) {
        const int2 at = runs_along_k ? (int2)(k, first) : (int2)(first + panel * PANEL_WIDTH, k);
        load_box(block + panel * DEPTH * LINE_BYTES, map, (int4)(at, matrix), arrived);
    }
}

// Where the producer starts a job.
typedef struct { Corner corner; int k, turns; } Start;

INLINE Start find_start(uint index, const Call* call, const Layout* g) {
    const Job job = find_job(index, call, g);
    return (Start){job.corner + (Corner)(0, 0, job.first / turns_a_pair(g), 0), job.first % turns_a_pair(g) * DEPTH, job.end - job.first};
}

// `at` is that of the group's first job.
INLINE void produce(Ring* ring, global const uchar* maps, Start at, const Call* call, const Layout* g) {
    const uint bytes = STAGE_BYTES - A_BYTES + copied_rows(g) * LINE_BYTES;
    acquire_maps(maps, B_MAP + 1);
    each_job(index, g) {
        if (index != (uint)get_group_id(0)) at = find_start(index, call, g);
#pragma unroll 1
        for (; at.turns; at.turns--, advance(ring)) {
            const uint buffer = current_buffer(ring), arrived = claim_buffer(ring, bytes);
            load_block(buffer, maps + A_MAP * MAP_BYTES, &g->a, at.corner.y, at.k, at.corner.zw, arrived, ROWS, A_RUNS_ALONG_K);
            load_block(buffer + A_BYTES, maps + B_MAP * MAP_BYTES, &g->b, at.corner.x, at.k, at.corner.zw, arrived, COLUMNS, B_RUNS_ALONG_K);
            if ((at.k += DEPTH) >= (int)g->k) at.k = 0, at.corner.z++;  // On to the next pair of blocks.
        }
    }
}

kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void product(HOPPER_PARAMETERS) {
    const uint warp = own_warp(), lane = get_local_id(0) % 32;
    // Local memory holds the ring's buffers, each warp's staging, the drafts of three maps, and the barriers.
    const uint start = open_local_memory(), stagings = start + STAGES * STAGE_BYTES;
    const uint drafts = stagings + CONSUMER_WARPS * STAGING_BYTES;
    Ring ring = {start, drafts + 3 * MAP_BYTES, 0, 0};
    global uchar* maps = own_maps(workspace);
    c += call.c;
    Writer writer = open_writer(maps + C_MAP * MAP_BYTES, stagings + warp * STAGING_BYTES, c, scalars.beta, &g);
    Start first = {0};

    if (warp == A_MAP) {
        const View view = a_copy ? g.a_copy : g.a;
        Tensor tensor = operand_tensor(a_copy ? a_copy : a + call.a, &view, call.rows, A_RUNS_ALONG_K, &call, &g);
        tensor.box_lines = box_lines(copied_rows(&g), A_RUNS_ALONG_K);
        write_map(maps + A_MAP * MAP_BYTES, drafts + A_MAP * MAP_BYTES, &tensor);
    } else if (warp == B_MAP) {
        const View view = b_copy ? g.b_copy : g.b;
        Tensor tensor = operand_tensor(b_copy ? b_copy : b + call.b, &view, g.n, B_RUNS_ALONG_K, &call, &g);
        tensor.box_lines = box_lines(COLUMNS, B_RUNS_ALONG_K);
        write_map(maps + B_MAP * MAP_BYTES, drafts + B_MAP * MAP_BYTES, &tensor);
    } else if (warp == C_MAP) {
        describe_result(&writer, drafts + C_MAP * MAP_BYTES, c, call.rows, &g);
    } else if (warp == CONSUMER_WARPS) {
        first = find_start(get_group_id(0), &call, &g);  // Its divisions take as long as the maps.
    } else if (warp == CONSUMER_WARPS + 1 && lane < STAGES) {
#if TRANSPOSES
        open_barrier(transposed(&ring, lane), TRANSPOSING_WARPS);
#endif
        open_slot(&ring, lane);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    if (warp >= CONSUMER_WARPS) {
        become_producer();
        if (get_local_id(0) == 32 * CONSUMER_WARPS) produce(&ring, maps, first, &call, &g);
#if TRANSPOSES
        if (warp > CONSUMER_WARPS) each_job(index, &g) {
            const Job job = find_job(index, &call, &g);
            transpose_blocks(&ring, warp - CONSUMER_WARPS - 1, job.end - job.first);
        }
#endif
    } else {
        become_consumer();
        start_writing(&writer);
        each_job(index, &g) {
            const Job job = find_job(index, &call, &g);
            const Corner corner = job.corner + warp_corner(warp);
            float sums[SUMS];
            sum_tile(sums, &ring, warp, job.end - job.first);
            if (corner.y >= (int)call.rows) continue;
            if (job.shared_tile >= 0) {
                const uint strip = job.shared_tile * CONSUMER_WARPS + warp;
                if (!meet(sums, partials + strip * (uint)g.parts * PARTIAL_QUADS, workspace + strip, job.part, g.parts)) continue;
            }
            write_sums(sums, &writer, c, bias, &scalars, corner, (int)call.rows - corner.y, &g);
        }
        await_stores(0);
    }
}
