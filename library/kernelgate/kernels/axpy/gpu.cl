// axpy for GPUs. GROUP_SIZE / block neighbouring work-items share a piece, and each moves
// PACKETS_PER_ITEM packets of 16 bytes, or as many single elements where x and y do not line up.

INLINE int lane_count(const Geometry* g) { return (int)g->piece_length / (PACKETS_PER_ITEM * PACKET_LENGTH); }

INLINE long2 vector_range(const Geometry* g) {
    const long vector = block_start(g) + ((uint)get_local_id(0) >> (31 - clz(lane_count(g))));
    return (long2)(vector, min(vector + 1, g->vectors));
}

INLINE uint4 updated_packet(WIDE alpha, uint4 x_bits, uint4 y_bits) {
    const Packet x = {x_bits};
    Packet y = {y_bits};
#pragma unroll
    for (int i = 0; i < PACKET_LENGTH; i++) y.elements[i] = updated(alpha, x.elements[i], y.elements[i]);
    return y.bits;
}

// Every load comes before the first store, so that they are all in flight at once.
INLINE void update_packets(global const uint4* x, global uint4* y, WIDE alpha, int count, int lane, int lanes) {
    uint4 xs[PACKETS_PER_ITEM], ys[PACKETS_PER_ITEM];
#pragma unroll
    for (int i = 0; i < PACKETS_PER_ITEM; i++) {
        if (lane + i * lanes >= count) break;
        xs[i] = x[lane + i * lanes];
        ys[i] = y[lane + i * lanes];
    }
#pragma unroll
    for (int i = 0; i < PACKETS_PER_ITEM; i++) {
        if (lane + i * lanes >= count) break;
        y[lane + i * lanes] = updated_packet(alpha, xs[i], ys[i]);
    }
}

INLINE void update_piece(global const ELEMENT* x, global ELEMENT* y, WIDE alpha, long length, const Geometry* g) {
    const int lanes = lane_count(g), lane = get_local_id(0) & (lanes - 1), count = length;
    if (g->x_inc != 1 || g->y_inc != 1 || elements_to_packet(x) != elements_to_packet(y)) {
        for (int i = lane; i < count; i += lanes) y[i * g->y_inc] = updated(alpha, x[i * g->x_inc], y[i * g->y_inc]);
        return;
    }
    const int head = min(elements_to_packet(y), count), packets = (count - head) / PACKET_LENGTH;
    update_packets((global const uint4*)(x + head), (global uint4*)(y + head), alpha, packets, lane, lanes);
    for (int i = lane; i < count - packets * PACKET_LENGTH; i += lanes) {
        const int loose = i < head ? i : i + packets * PACKET_LENGTH;
        y[loose] = updated(alpha, x[loose], y[loose]);
    }
}
