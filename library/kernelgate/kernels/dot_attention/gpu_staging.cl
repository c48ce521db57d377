// Brings a block of Q, K or V into local memory.

// Lines lie an odd number of packets apart, so that neighbours start in different banks.
#define PACKETS(columns) (((columns) + PACKET_NUMBERS - 1) / PACKET_NUMBERS)
#define PITCH_BYTES(columns) ((PACKETS(columns) | 1) * 16)

INLINE bool is_aligned(global const Input* origin, const Operand* operand) {
    return operand->column == 1 && ((uint)(size_t)origin | (uint)operand->row * INPUT_BYTES) % 16 == 0;
}

// Starts to copy `rows` x `columns` numbers into a block of `height` x `width`, and fills the rest with zeros.
INLINE void stage(local uchar* block, global const Input* origin, const Operand* operand, bool aligned, int rows, int columns,
                  const int height, const int width) {
    // Up to eight work-items side by side read one 128-byte line.
    const int packets = PACKETS(width), across = packets > 4 ? 8 : packets > 2 ? 4 : packets, down = GROUP_SIZE / across;
    const int first_line = (uint)get_local_id(0) / across, first_packet = (uint)get_local_id(0) % across;
    if (!aligned) {
#pragma unroll 1
        for (int i = get_local_id(0); i < height * packets; i += GROUP_SIZE) {
            const int line = i % height, column = i / height * PACKET_NUMBERS;
            gather_packet(block + line * PITCH_BYTES(width) + column * INPUT_BYTES, origin + line * operand->row + column * operand->column,
                          operand->column, line < rows ? columns - column : 0);
        }
        return;
    }
    block += first_line * PITCH_BYTES(width) + first_packet * 16;
    origin += first_line * operand->row + first_packet * PACKET_NUMBERS;
#pragma unroll
    for (int line = 0; line < height; line += down, origin += down * operand->row) {
        if (height % down && line + first_line >= height) break;
#pragma unroll
        for (int packet = 0; packet < packets; packet += across) {
            if (packet + across > packets && packet + first_packet >= packets) break;
            const int count = clamp(columns - (first_packet + packet) * PACKET_NUMBERS, 0, PACKET_NUMBERS);
            copy_packet(block + line * PITCH_BYTES(width) + packet * 16, origin + packet * PACKET_NUMBERS,
                        line < rows - first_line ? count : 0);
        }
    }
}
