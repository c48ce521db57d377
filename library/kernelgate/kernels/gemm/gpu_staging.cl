// Brings blocks of A and B into local memory, in 16-byte packets. A block keeps its dtype, and the order
// that it has in global memory: lines that run along K, or lines that run across it.

#define DEPTH (SLICES * SLICE_DEPTH)
#define TEAM_SIZE (GROUP_SIZE / SLICES)

// Where a packet lies in its block, in bytes. Neighbouring lines start in different banks: by a packet of
// padding, or for tensor cores, whose blocks leave no room for that, by swapping packets within a line.
INLINE uint swizzle(uint line, const uint packets) { return packets < 8 ? line / (8 / packets) % packets : line % 8; }

INLINE uint packet_place(uint line, uint packet, const uint packets) {
    return 16 * (USES_TENSOR_CORES ? line * packets + (packet ^ swizzle(line, packets)) : line * (packets + 1) + packet);
}

// The place that is a constant number of lines and packets on, when adding these carries no bits.
INLINE uint moved(uint place, const uint lines, const uint on, const uint packets) {
    if (!USES_TENSOR_CORES) return place + packet_place(lines, on, packets);
    return (place ^ 16 * (on % 8 ^ swizzle(lines, packets))) + 16 * (lines * packets + on / 8 * 8);
}

// One work-item's view of an operand: the same packet of every few lines.
typedef struct {
    global const Input* at;
    uint place;
    int extent;  // Rows of A, or columns of B, that the group's block really has.
    bool is_aligned;
} Reader;

#define LINE_PACKETS(size, runs_along_k) (((runs_along_k) ? DEPTH : (size)) / PACKET_NUMBERS)

INLINE Reader open_reader(global const Input* origin, const Operand* operand, int extent, const int size,
                          const bool runs_along_k) {
    const long stride = runs_along_k ? operand->across : operand->along, step = runs_along_k ? operand->along : operand->across;
    const uint packets = LINE_PACKETS(size, runs_along_k);
    const uint line = (uint)get_local_id(0) / packets, packet = (uint)get_local_id(0) % packets;
    const uint low_bits = (uint)(size_t)origin | (uint)(stride | operand->block) * INPUT_BYTES;
    return (Reader){
        origin + line * stride + packet * PACKET_NUMBERS * step, packet_place(line, packet, packets), extent,
        step == 1 && low_bits % 16 == 0,
    };
}

// Starts to copy a block that has `depth` steps along K, padded with zeros to DEPTH. What lies past its
// extent is left as it is, since those sums are never stored.
INLINE void stage(local uchar* block, const Reader* reader, const Operand* operand, int depth, const int size,
                  const bool runs_along_k) {
    const long stride = runs_along_k ? operand->across : operand->along, step = runs_along_k ? operand->along : operand->across;
    const int packets = LINE_PACKETS(size, runs_along_k), lines = runs_along_k ? size : DEPTH, jump = GROUP_SIZE / packets;
    const int first = (uint)get_local_id(0) / packets, packet = (uint)get_local_id(0) % packets;
    const int left = (runs_along_k ? depth : reader->extent) - packet * PACKET_NUMBERS;
    if ((jump > lines && first >= lines) || (!runs_along_k && left <= 0)) return;
    if (reader->is_aligned && depth >= DEPTH && (runs_along_k || left >= PACKET_NUMBERS)) {
        global const Input* source = reader->at;
#pragma unroll
        for (int skip = 0; skip < lines; skip += jump, source += jump * stride) {
            if (!runs_along_k || skip < reader->extent - first) {
                copy_whole_packet(block + moved(reader->place, skip, 0, packets), source);
            }
        }
        return;
    }
#pragma unroll 1
    for (int line = first; line < (runs_along_k ? reader->extent : DEPTH); line += jump) {
        global const Input* source = reader->at - first * stride + line_offset(line, stride, operand->interleave_mask);
        local uchar* target = block + packet_place(line, packet, packets);
        const int count = runs_along_k || line < depth ? left : 0;
        if (reader->is_aligned && count >= PACKET_NUMBERS) copy_whole_packet(target, source);
        else if (count <= 0) *(local uint4*)target = (uint4)0;
        else gather_packet(target, source, step, count);
    }
}
