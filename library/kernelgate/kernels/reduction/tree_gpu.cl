// The reduction for GPUs. In a group of GROUP_SIZE work-items, 2^block lanes share one part of an
// output, and join their totals through local memory.
//
// rows:    neighbouring work-items are lanes of one output, and read its run in 16-byte packets.
// columns: neighbouring work-items have neighbouring outputs.

#define PACKETS_IN_FLIGHT 4
#define ELEMENTS_IN_FLIGHT 8

INLINE WIDE reduce_packet(uint4 bits) {
    const Packet packet = {bits};
    WIDE total = widen(packet.elements[0]);
#pragma unroll
    for (int i = 1; i < PACKET_LENGTH; i++) total = combine(total, widen(packet.elements[i]));
    return total;
}

INLINE WIDE reduce_contiguous(global const ELEMENT* x, long length, int lane, int lanes) {
    const int head = min((long)elements_to_packet(x), length);
    const long packet_count = (length - head) / PACKET_LENGTH;
    global const uint4* packets = (global const uint4*)(x + head);
    WIDE total = NEUTRAL;
    long next = lane;
    for (; next + (PACKETS_IN_FLIGHT - 1) * lanes < packet_count; next += PACKETS_IN_FLIGHT * lanes) {
        uint4 loaded[PACKETS_IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < PACKETS_IN_FLIGHT; i++) loaded[i] = packets[next + i * lanes];
#pragma unroll
        for (int i = 0; i < PACKETS_IN_FLIGHT; i++) total = combine(total, reduce_packet(loaded[i]));
    }
    for (; next < packet_count; next += lanes) total = combine(total, reduce_packet(packets[next]));
    const int loose = length - packet_count * PACKET_LENGTH;
    for (int i = lane; i < loose; i += lanes) {
        total = combine(total, widen(x[i < head ? i : i + packet_count * PACKET_LENGTH]));
    }
    return total;
}

INLINE WIDE reduce_strided(global const void* x, long start, long length, long stride, int lane, int lanes,
                           bool from_partials) {
    WIDE total = NEUTRAL;
    for (long next = lane; next < length; next += ELEMENTS_IN_FLIGHT * lanes) {
        WIDE loaded[ELEMENTS_IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < ELEMENTS_IN_FLIGHT; i++) {
            const long position = next + i * lanes;
            loaded[i] = position < length ? load(x, start + position * stride, from_partials) : NEUTRAL;
        }
#pragma unroll
        for (int i = 0; i < ELEMENTS_IN_FLIGHT; i++) total = combine(total, loaded[i]);
    }
    return total;
}

INLINE void tree(PARAMETERS, const Geometry* g, local WIDE* totals, bool is_columnar, bool from_partials) {
    const int item = get_local_id(0), lane_bits = g->block, lanes = 1 << lane_bits;
    const int group_outputs = GROUP_SIZE >> lane_bits;
    const int lane = is_columnar ? item / group_outputs : item & (lanes - 1);
    const int slot = is_columnar ? item & (group_outputs - 1) : item >> lane_bits;
    const uint blocks = (uint)get_num_groups(0) / (uint)g->parts, part_index = (uint)get_group_id(0) / blocks;
    const long output = (long)((uint)get_group_id(0) - part_index * blocks) * group_outputs + slot;
    const Place place = locate_output(g, output);

    WIDE total = NEUTRAL;
    if (output < g->outputs) {
        const Part part = locate_part(g, part_index);
        for (long run = part.first_run; run < part.end_run; run++) {
            const long start = x_offset + place.in + locate_run(g, run) + part.first * g->run_stride;
            total = combine(total, !is_columnar && !from_partials && g->run_stride == 1
                ? reduce_contiguous((global const ELEMENT*)x + start, part.length, lane, lanes)
                : reduce_strided(x, start, part.length, g->run_stride, lane, lanes, from_partials));
        }
    }

    // Each level joins four lanes, which halves the barriers of a binary tree.
    const int lane_distance = is_columnar ? group_outputs : 1;
    totals[item] = total;
    for (int active = lanes; active > 1;) {
        const int joined = min(active, 4);
        active = active > 4 ? active >> 2 : 1;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < active) {
            WIDE subtotal = totals[item];
            for (int i = 1; i < joined; i++) subtotal = combine(subtotal, totals[item + i * active * lane_distance]);
            totals[item] = subtotal;
        }
    }
    if (lane == 0 && output < g->outputs) store(out, g, part_index, out_offset + place.out, totals[item]);
}

#define TREE_KERNEL(name, is_columnar, from_partials)                                                       \
    kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void name(PARAMETERS, const Geometry g) { \
        local WIDE totals[GROUP_SIZE];                                                                      \
        tree(ARGUMENTS, &g, totals, is_columnar, from_partials);                                            \
    }

TREE_KERNEL(rows_of_input, false, false)
TREE_KERNEL(rows_of_partials, false, true)
TREE_KERNEL(columns_of_input, true, false)
TREE_KERNEL(columns_of_partials, true, true)
