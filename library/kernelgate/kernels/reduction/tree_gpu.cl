// The reduction for GPUs. In a group of GROUP_SIZE work-items, 2^block lanes share one part of an
// output: 2^fold of them along each run, the rest across runs. They join their totals in local memory.
//
// rows:    neighbouring work-items are lanes of one output, and read its runs in 16-byte packets.
// columns: neighbouring work-items have neighbouring outputs.
// The _joined kernels need no second launch: the last group to finish an output joins its parts.

#define ELEMENTS_IN_FLIGHT 8

// OpenCL promises no order between groups; PTX does, from sm_70.
#if HAS_DEVICE_FENCE && defined(__NV_CL_C_VERSION)
#define device_fence() __asm__ volatile("fence.acq_rel.gpu;" ::: "memory")
#else
#define device_fence() mem_fence(CLK_GLOBAL_MEM_FENCE)
#endif

// A work-item's share. `distance` separates the lanes of one output within the group.
typedef struct {
    int lane, lanes, distance;
    uint block, part;
    long output;
} Seat;

INLINE Seat find_seat(const Geometry* g, bool is_columnar) {
    const int item = get_local_id(0), lane_bits = g->block, group_outputs = GROUP_SIZE >> lane_bits;
    const int lanes = 1 << lane_bits, slot_bits = 31 - clz(group_outputs);
    const uint blocks = (g->outputs + group_outputs - 1) >> slot_bits;
    const uint part = (uint)get_group_id(0) / blocks, block = (uint)get_group_id(0) - part * blocks;
    const long first = (long)block * group_outputs;
    if (is_columnar) {
        return (Seat){item >> slot_bits, lanes, group_outputs, block, part, first + (item & (group_outputs - 1))};
    }
    return (Seat){item & (lanes - 1), lanes, 1, block, part, first + (item >> lane_bits)};
}

INLINE WIDE reduce_packet(uint4 bits) {
    const Packet packet = {bits};
    WIDE total = widen(packet.elements[0]);
#pragma unroll
    for (int i = 1; i < PACKET_LENGTH; i++) total = combine(total, widen(packet.elements[i]));
    return total;
}

// The plan keeps a piece under 2^30 elements.
INLINE WIDE reduce_contiguous(global const ELEMENT* x, int length, int lane, int lanes) {
    const int head = min(elements_to_packet(x), length), count = (uint)(length - head) / PACKET_LENGTH;
    global const uint4* packets = (global const uint4*)(x + head);
    WIDE total = NEUTRAL;
    uint4 loaded[PACKETS_IN_FLIGHT];
    int next = lane;
#pragma unroll 1
    for (; next + (PACKETS_IN_FLIGHT - 1) * lanes < count; next += PACKETS_IN_FLIGHT * lanes) {
#pragma unroll
        for (int i = 0; i < PACKETS_IN_FLIGHT; i++) loaded[i] = packets[next + i * lanes];
#pragma unroll
        for (int i = 0; i < PACKETS_IN_FLIGHT; i++) total = combine(total, reduce_packet(loaded[i]));
    }
    if (next < count) {
        // Past the end it loads the last packet again: a branch here would make the loads wait in turn.
#pragma unroll
        for (int i = 0; i < PACKETS_IN_FLIGHT - 1; i++) loaded[i] = packets[min(next + i * lanes, count - 1)];
#pragma unroll
        for (int i = 0; i < PACKETS_IN_FLIGHT - 1; i++) {
            const WIDE subtotal = reduce_packet(loaded[i]);
            total = combine(total, next + i * lanes < count ? subtotal : NEUTRAL);
        }
    }
#pragma unroll 1
    for (int i = lane; i < length - count * PACKET_LENGTH; i += lanes) {
        total = combine(total, widen(x[i < head ? i : i + count * PACKET_LENGTH]));
    }
    return total;
}

INLINE WIDE reduce_strided(global const void* x, long start, int length, long stride, int lane, int lanes,
                           bool from_partials) {
    WIDE total = NEUTRAL;
    for (int next = lane; next < length; next += ELEMENTS_IN_FLIGHT * lanes) {
        WIDE loaded[ELEMENTS_IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < ELEMENTS_IN_FLIGHT; i++) {
            loaded[i] = load(x, start + min(next + i * lanes, length - 1) * stride, from_partials);
        }
#pragma unroll
        for (int i = 0; i < ELEMENTS_IN_FLIGHT; i++) {
            total = combine(total, next + i * lanes < length ? loaded[i] : NEUTRAL);
        }
    }
    return total;
}

INLINE WIDE reduce_share(global const void* x, long start, const Geometry* g, Seat seat, bool is_columnar,
                         bool from_partials) {
    const Part part = locate_part(g, seat.part);
    const int run_bits = g->fold, lanes = 1 << run_bits, lane = seat.lane & (lanes - 1);
    WIDE total = NEUTRAL;
#pragma unroll 1
    for (long run = part.first_run + (seat.lane >> run_bits); run < part.end_run; run += seat.lanes >> run_bits) {
        const long first = start + locate_run(g, run) + part.first * g->run_stride;
        total = combine(total, !is_columnar && !from_partials && g->run_stride == 1
            ? reduce_contiguous((global const ELEMENT*)x + first, part.length, lane, lanes)
            : reduce_strided(x, first, part.length, g->run_stride, lane, lanes, from_partials));
    }
    return total;
}

// Leaves each output's total in its first lane's slot. Four lanes a level halve a binary tree's barriers.
INLINE void join_lanes(local WIDE* totals, WIDE total, Seat seat) {
    const int item = get_local_id(0);
    totals[item] = total;
#pragma unroll 1
    for (int active = seat.lanes; active > 1;) {
        const bool joins_four = active >= 4;
        active >>= joins_four ? 2 : 1;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (seat.lane < active) {
            const int step = active * seat.distance;
            WIDE subtotal = combine(totals[item], totals[item + step]);
            if (joins_four) subtotal = combine(subtotal, combine(totals[item + 2 * step], totals[item + 3 * step]));
            totals[item] = subtotal;
        }
    }
}

INLINE void tree(PARAMETERS, const Geometry* g, local WIDE* totals, bool is_columnar, bool from_partials) {
    const Seat seat = find_seat(g, is_columnar);
    const Place place = locate_output(g, seat.output);
    const bool has_output = seat.output < g->outputs;
    const long start = x_offset + place.in;
    join_lanes(totals, has_output ? reduce_share(x, start, g, seat, is_columnar, from_partials) : NEUTRAL, seat);
    if (seat.lane == 0 && has_output) store(out, g, seat.part, out_offset + place.out, totals[get_local_id(0)]);
}

// Parts are joined in their own order, so the result does not depend on which group is last.
// Each block of outputs has a ticket counter, which is zero before and after the launch.
INLINE void joined_tree(PARAMETERS, volatile global WIDE* partials, global uint* tickets, const Geometry* g,
                        local WIDE* totals, local uint* ticket, bool is_columnar) {
    const Seat seat = find_seat(g, is_columnar);
    const Place place = locate_output(g, seat.output);
    const bool has_output = seat.output < g->outputs, writes = seat.lane == 0 && has_output;
    join_lanes(totals, has_output ? reduce_share(x, x_offset + place.in, g, seat, is_columnar, false) : NEUTRAL, seat);
    if (writes) partials[seat.part * g->outputs + seat.output] = totals[get_local_id(0)];
    barrier(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
        device_fence();
        *ticket = atomic_inc(tickets + seat.block);
        if (*ticket == g->parts - 1) {
            device_fence();
            tickets[seat.block] = 0;
        }
    }
    barrier(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE);
    if (*ticket != g->parts - 1) return;

    WIDE total = NEUTRAL;
#pragma unroll 4
    for (int part = seat.lane; part < (has_output ? (int)g->parts : 0); part += seat.lanes) {
        total = combine(total, partials[part * g->outputs + seat.output]);
    }
    join_lanes(totals, total, seat);
    if (writes) store(out, g, 0, out_offset + place.out, totals[get_local_id(0)]);
}

#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
#define TREE_KERNELS(name, is_columnar)                                                                   \
    KERNEL void name##_of_input(PARAMETERS, const Geometry g) {                                           \
        local WIDE totals[GROUP_SIZE];                                                                    \
        tree(ARGUMENTS, &g, totals, is_columnar, false);                                                  \
    }                                                                                                     \
    KERNEL void name##_of_partials(PARAMETERS, const Geometry g) {                                        \
        local WIDE totals[GROUP_SIZE];                                                                    \
        tree(ARGUMENTS, &g, totals, is_columnar, true);                                                   \
    }                                                                                                     \
    KERNEL void name##_joined(PARAMETERS, global WIDE* partials, global uint* tickets, const Geometry g) { \
        local WIDE totals[GROUP_SIZE];                                                                    \
        local uint ticket;                                                                                \
        joined_tree(ARGUMENTS, partials, tickets, &g, totals, &ticket, is_columnar);                      \
    }

TREE_KERNELS(rows, false)
TREE_KERNELS(columns, true)
