// Attention for Hopper, with no mask but the causal one. Each compute unit keeps one group, which takes one job
// after another: ROWS rows of a matrix, or one part of their keys. Each consumer has 64 of the rows.
//
// The producer loads a job's Q, and its blocks of KEYS keys from the last to the first, K one block ahead of V.
// A consumer makes one block's weights while the tensor cores apply those of the block before. Consumers also
// take turns to start their products, so that one's softmax falls beside another's. Both ideas are those of
// FlashAttention-3 (Shah and others, 2024). WIDTH and VALUE_COLUMNS are multiples of 16.

#define ROWS (64 * CONSUMERS)
#define panels_of(width) (((width) + PANEL_WIDTH - 1) / PANEL_WIDTH)
#define Q_BYTES (panels_of(WIDTH) * ROWS * LINE_BYTES)
#define SUMS (VALUE_COLUMNS / 2)

enum { Q_MAP, K_MAP, V_MAP, OUT_MAP };

// These structs are filled in hopper_launches.py. A matrix's place on an axis is its number / divisor % size.
typedef struct { long divisor, size, stride; } Axis;
typedef struct { Axis q[2], k[2], v[2]; long jobs, band, joins_itself; } Layout;

// Its keys are `blocks` blocks from `first` on.
typedef struct { uint matrix, part; int top, first, blocks; } Job;

// Later rows start first, since they may see more keys. That goes by bands of matrices, whose keys stay in the cache.
INLINE Job find_job(uint index, const Layout* layout, const Geometry* g) {
    const uint part = index % (uint)g->parts, tile = index / (uint)g->parts, down = ((uint)g->m + ROWS - 1) / ROWS;
    const uint leading = tile / down / (uint)layout->band * (uint)layout->band, place = tile - leading * down;
    const uint matrices = min((uint)g->matrices - leading, (uint)layout->band);
    const int top = (down - 1 - place / matrices) * ROWS, first = part * (int)g->part_keys;
    const int keys = min(end_of_keys(top + ROWS - 1, g) - first, g->part_keys);
    return (Job){leading + place % matrices, part, top, first, (keys + KEYS - 1) / KEYS};
}

INLINE int2 place_of(uint matrix, const Axis* axes) {
    return (int2)(matrix / (uint)axes[0].divisor % (uint)axes[0].size, matrix / (uint)axes[1].divisor % (uint)axes[1].size);
}

INLINE Tensor tensor_of(global const Input* origin, long width, long lines, long pitch, const Axis* axes, const int box_lines) {
    return (Tensor){origin, {width, lines, axes[0].size, axes[1].size}, {pitch, axes[0].stride, axes[1].stride}, box_lines};
}

INLINE void load_lines(uint block, global const uchar* map, int line, int2 matrix, uint arrived, const int lines, const int width) {
    each(panel, panels_of(width)) {
        load_box(block + panel * lines * LINE_BYTES, map, (int4)(panel * PANEL_WIDTH, line, matrix), arrived);
    }
}

INLINE void load_keys(Ring* ring, global const uchar* map, int first, int2 matrix, const int width) {
    load_lines(current_buffer(ring), map, first, matrix, claim_buffer(ring, panels_of(width) * KEYS * LINE_BYTES), KEYS, width);
    advance(ring);
}

// `queries` is a ring of one buffer. With each Q, the job's number goes to the consumers at the address `notice`.
INLINE void produce(Ring* ring, Ring* queries, uint notice, global const uchar* maps, global uint* counter, const Layout* layout,
                    const Geometry* g) {
    acquire_maps(maps, V_MAP + 1);
#pragma unroll 1
    for (uint index = get_group_id(0);; queries->parity ^= 1) {
        const Job job = find_job(index, layout, g);
        const int2 k_matrix = place_of(job.matrix, layout->k), v_matrix = place_of(job.matrix, layout->v);
        const bool is_job = index < (uint)layout->jobs;
        int first = job.first + (job.blocks - 1) * KEYS;
        if (is_job) load_keys(ring, maps + K_MAP * MAP_BYTES, first, k_matrix, WIDTH);
        await_phase(emptied(queries, 0), queries->parity ^ 1);
        __asm__ volatile("st.shared.b32 [%0], %1;" ::"r"(notice), "r"(index) : "memory");
        arrive_expecting(filled(queries, 0), is_job ? Q_BYTES : 0);
        if (!is_job) return;
        load_lines(queries->buffers, maps + Q_MAP * MAP_BYTES, job.top, place_of(job.matrix, layout->q), filled(queries, 0), ROWS, WIDTH);
#pragma unroll 1
        for (; first >= job.first; first -= KEYS) {
            if (first > job.first) load_keys(ring, maps + K_MAP * MAP_BYTES, first - KEYS, k_matrix, WIDTH);
            load_keys(ring, maps + V_MAP * MAP_BYTES, first, v_matrix, VALUE_COLUMNS);
        }
        // One ticket is taken for each job, which leaves the counter at 0.
        index = take_job(counter, layout->jobs) + get_num_groups(0);
    }
}

// Named barriers from 1 on. A consumer waits at its own, and arrives at the next one's.
#if CONSUMERS > 1
#define await_turn(consumer) __asm__ volatile("bar.sync %0, 256;" ::"r"(1 + (consumer)) : "memory")
#define give_turn(consumer) __asm__ volatile("bar.arrive %0, 256;" ::"r"(1 + (consumer)) : "memory")
#else
#define await_turn(consumer)
#define give_turn(consumer)
#endif

// Each of these two starts a product on the ring's current buffer, and gives its slot.
INLINE uint start_scores(float* scores, uint queries, Ring* ring) {
    const uint keys = await_buffer(ring), slot = ring->slot;
    pin(scores, SCORES);
    open_products();
#define score_step(step, adds) \
    multiply_blocks(scores, adds, describe_block(queries + (step) / 4 * ROWS * LINE_BYTES, (step) % 4 * 16, 0, true), \
                    describe_block(keys + (step) / 4 * KEYS * LINE_BYTES, (step) % 4 * 16, 0, true), true, true)
    score_step(0, false);
    each(step, WIDTH / 16 - 1) score_step(step + 1, true);
    close_products();
    advance(ring);
    return slot;
}

INLINE uint start_sums(float* sums, const uint* weights, Ring* ring) {
    const uint values = await_buffer(ring), slot = ring->slot;
    pin(sums, SUMS);
    open_products();
    each(step, KEYS / 16) multiply_registers(sums, (weights + 4 * step), describe_block(values, 16 * step, KEYS, false));
    close_products();
    advance(ring);
    return slot;
}

// `sums` are not yet divided by the totals.
INLINE void attend(float* sums, Softmax* softmax, const Job* job, Ring* ring, const Ring* queries, uint warp, float to_exponent,
                   const Geometry* g) {
    const uint consumer = warp / 4, own_queries = queries->buffers + consumer * 64 * LINE_BYTES;
    const int top = job->top + warp * WARP_ROWS;
    int first = job->first + (job->blocks - 1) * KEYS;
    float scores[SCORES];
    uint weights[SCORES / 2];
    const uint slot = start_scores(scores, own_queries, ring);
    each(i, SUMS) sums[i] = 0;
    await_products(0);
    pin(scores, SCORES);
    release_buffer(ring, slot);
    weigh(scores, softmax, top, first, to_exponent, g);
    narrow_weights(weights, scores);
#pragma unroll 1
    while (first > job->first) {
        first -= KEYS;
        await_turn(consumer);
        const uint k_slot = start_scores(scores, own_queries, ring), v_slot = start_sums(sums, weights, ring);
        give_turn(consumer + 1 < CONSUMERS ? consumer + 1 : 0);
        await_products(1);
        pin(scores, SCORES);
        release_buffer(ring, k_slot);
        const bool has_grown = weigh(scores, softmax, top, first, to_exponent, g);
        pin(scores, SCORES);
        await_products(0);
        pin(sums, SUMS);
        release_buffer(ring, v_slot);
        narrow_weights(weights, scores);
        if (has_grown) each(i, SUMS) sums[i] *= softmax->decay[row_of(i)];
    }
    release_buffer(queries, 0);
    const uint last_slot = start_sums(sums, weights, ring);
    await_products(0);
    pin(sums, SUMS);
    release_buffer(ring, last_slot);
    each(row, 2) softmax->total[row] = join_row(softmax->total[row], true);
}

INLINE void store_partials(const float* sums, const Softmax* softmax, global RESULT* scratch, const Job* job, int top, const Geometry* g) {
    const uint lane = get_local_id(0) % 32;
    each(row, 2) if (top + lane / 4 + 8 * row < g->m) {
        global float2* partial = (global float2*)partial_of(scratch, job->matrix * g->m + top + lane / 4 + 8 * row, job->part, g);
        each(j, VALUE_WIDTH / 8) partial[4 * j + lane % 4] = (float2)(sums[4 * j + 2 * row], sums[4 * j + 2 * row + 1]);
        if (lane % 4 == 0) partial[VALUE_WIDTH / 2] = (float2)(softmax->largest[row], softmax->total[row]);
    }
}

// For a matrix of a few rows, which one consumer has. The part that takes the last ticket joins them all, which
// saves a launch. The counter is then 0 again.
INLINE void join_if_last(global uint* counter, uint matrix, global const float* partials, global RESULT* out, float to_exponent,
                         const Geometry* g) {
    const uint item = get_local_id(0), fours = (uint)g->m * (VALUE_WIDTH / 4);
    uint ticket = 0, is_last;
    __asm__ volatile("bar.sync 1, 128;" ::: "memory");
    if (!item) ticket = take_ticket(counter, g->parts);
    __asm__ volatile("{ .reg .pred p; setp.eq.u32 p, %1, %2; bar.red.popc.u32 %0, 1, 128, p; }"
                     : "=r"(is_last) : "r"(ticket), "r"((uint)g->parts - 1) : "memory");
#pragma unroll 1
    for (uint four = item; is_last && four < fours; four += 128) join_four(matrix * fours + four, partials, out, g, to_exponent);
}

kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
void attention(global const Input* q, global const Input* k, global const Input* v, global RESULT* out, global float* partials,
               global uint* workspace, const Call call, const Layout layout, const Geometry g) {
    const uint warp = own_warp(), lane = get_local_id(0) % 32;
    // Local memory holds the ring's buffers, Q, each warp's staging, the drafts of four maps, the barriers and the notice.
    const uint start = open_local_memory(), stagings = start + STAGES * STAGE_BYTES + Q_BYTES;
    const uint drafts = stagings + CONSUMER_WARPS * STAGING_BYTES;
    Ring ring = {start, drafts + 4 * MAP_BYTES, 0, 0}, queries = {stagings - Q_BYTES, filled(&ring, STAGES), 0, 0};
    const uint notice = filled(&ring, STAGES + 1);
    global uchar* maps = own_maps(workspace);

    if (warp <= (g.parts > 1 ? V_MAP : OUT_MAP)) {
        Tensor tensor = {out + call.out, {g.value_width, g.m, g.matrices, 1}, {g.value_width, g.m * g.value_width, 0}, WARP_ROWS};
        if (warp == Q_MAP) tensor = tensor_of(q + call.q, g.width, g.m, g.q.row, layout.q, ROWS);
        if (warp == K_MAP) tensor = tensor_of(k + call.k, g.width, g.keys, g.k.row, layout.k, KEYS);
        if (warp == V_MAP) tensor = tensor_of(v + call.v, g.value_width, g.keys, g.v.row, layout.v, KEYS);
        write_map(maps + warp * MAP_BYTES, drafts + warp * MAP_BYTES, &tensor);
    } else if (warp == CONSUMER_WARPS && lane <= STAGES) {
        open_slot(&ring, lane);  // The last is that of `queries`.
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    if (warp >= CONSUMER_WARPS) {
        become_producer();
        if (get_local_id(0) == 32 * CONSUMER_WARPS) produce(&ring, &queries, notice, maps, workspace, &layout, &g);
    } else {
        become_consumer();
        if (g.parts == 1 && !lane) acquire_maps(maps + OUT_MAP * MAP_BYTES, 1);
        if (warp < 4) give_turn(0);
        uint used_half = 0;
#pragma unroll 1
        for (;; queries.parity ^= 1) {
            uint index;
            await_buffer(&queries);
            __asm__ volatile("ld.shared.b32 %0, [%1];" : "=r"(index) : "r"(notice) : "memory");
            if ((index = from_first_lane(index)) >= (uint)layout.jobs) break;
            const Job job = find_job(index, &layout, &g);
            const int top = job.top + warp * WARP_ROWS;
            float sums[SUMS];
            Softmax softmax = {{NO_SCORE, NO_SCORE}};
            attend(sums, &softmax, &job, &ring, &queries, warp, TO_EXPONENT, &g);
            if (g.parts > 1) {
                store_partials(sums, &softmax, (global RESULT*)partials, &job, top, &g);
                if (CONSUMERS == 1 && layout.joins_itself) {
                    join_if_last(workspace + 1 + job.matrix, job.matrix, partials, out + call.out, TO_EXPONENT, &g);
                }
            } else if (top < (int)g.m) {
                const float factors[2] = {reciprocal_of_total(softmax.total[0]), reciprocal_of_total(softmax.total[1])};
                each(i, SUMS) sums[i] *= factors[row_of(i)];
                store_panels(sums, VALUE_COLUMNS, g.value_width, maps + OUT_MAP * MAP_BYTES, (Corner)(0, top, job.matrix, 0),
                             stagings + warp * STAGING_BYTES, &used_half);
            }
        }
        await_stores(0);
    }
}
