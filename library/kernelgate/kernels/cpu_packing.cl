// Copies a block of any dtype and strides into private memory, as rows of WIDE. An Input is PARTS elements.

#define FIRST_LEVEL 3
#define SECOND_LEVEL 2
#ifdef __x86_64__
#define prefetch_line(address, cache) __builtin_prefetch((const void*)(size_t)(address), 0, cache)
#else
#define prefetch_line(address, cache)
#endif

#define pairs_low(x, y) __builtin_shufflevector(x, y, 0, 8, 1, 9, 4, 12, 5, 13)
#define pairs_high(x, y) __builtin_shufflevector(x, y, 2, 10, 3, 11, 6, 14, 7, 15)
#define fours_low(x, y) __builtin_shufflevector(x, y, 0, 1, 8, 9, 4, 5, 12, 13)
#define fours_high(x, y) __builtin_shufflevector(x, y, 2, 3, 10, 11, 6, 7, 14, 15)
#define halves_low(x, y) __builtin_shufflevector(x, y, 0, 1, 2, 3, 8, 9, 10, 11)
#define halves_high(x, y) __builtin_shufflevector(x, y, 4, 5, 6, 7, 12, 13, 14, 15)

INLINE void transpose8(Wide8 square[8]) {
    Wide8 fours[8];
#pragma unroll
    for (int first = 0; first < 8; first += 4) {
        const Wide8* lines = square + first;
        const Wide8 low = pairs_low(lines[0], lines[1]), next_low = pairs_low(lines[2], lines[3]);
        const Wide8 high = pairs_high(lines[0], lines[1]), next_high = pairs_high(lines[2], lines[3]);
        fours[first] = fours_low(low, next_low), fours[first + 1] = fours_high(low, next_low);
        fours[first + 2] = fours_low(high, next_high), fours[first + 3] = fours_high(high, next_high);
    }
#pragma unroll
    for (int i = 0; i < 4; i++) square[i] = halves_low(fours[i], fours[i + 4]), square[i + 4] = halves_high(fours[i], fours[i + 4]);
}

// Lane i is the sum of the lanes of square[i].
INLINE Wide8 sum_each(Wide8 square[8]) {
    transpose8(square);
    return ((square[0] + square[1]) + (square[2] + square[3])) + ((square[4] + square[5]) + (square[6] + square[7]));
}

INLINE void pack_transposed8(WIDE* target, int pitch, global const ELEMENT* source, long step, uint sign_bit) {
    Wide8 square[8];
#pragma unroll
    for (int i = 0; i < 8; i++) square[i] = extend_sign(load8(source + i * step), sign_bit);
    transpose8(square);
#pragma unroll
    for (int i = 0; i < 8; i++) *(LooseWide8*)(target + i * pitch) = square[i];
}

// target[line][i] = source[line * stride + i * step], for i < length. `mask` is that of line_offset.
INLINE void pack(WIDE* target, int pitch, global const Input* source, long stride, long step, int lines, int length,
                 int mask, uint sign_bit) {
    global const ELEMENT* elements = (global const ELEMENT*)source;
    const int width = length * PARTS;
    int done_lines = 0;
    // The last vector of a line, and the last eight lines, overlap those before them.
    if (step == 1 && width >= 8) {
        for (; done_lines < lines; done_lines++, target += pitch, elements += stride * PARTS) {
#pragma unroll 1
            for (int i = 0; i < width - 8; i += 8) {
                prefetch_line(elements + i + 8 * stride * PARTS, FIRST_LEVEL);
                *(LooseWide8*)(target + i) = extend_sign(load8(elements + i), sign_bit);
            }
            *(LooseWide8*)(target + width - 8) = extend_sign(load8(elements + width - 8), sign_bit);
        }
    } else if (PARTS == 1 && stride == 1 && !mask && width >= 8 && lines >= 8) {
        for (int first = 0; first < width; first += 8) {
#pragma unroll 1
            for (done_lines = 0; done_lines < lines; done_lines += 8) {
                const int line = done_lines < lines - 8 ? done_lines : lines - 8, i = first < width - 8 ? first : width - 8;
                pack_transposed8(target + line * pitch + i, pitch, elements + line + i * step, step, sign_bit);
            }
        }
    }
    for (int line = done_lines; line < lines; line++) {
        global const ELEMENT* from = elements + line_offset(line, stride, mask) * PARTS;
#pragma clang loop unroll(disable) vectorize(disable)
        for (int i = 0; i < width; i++) {
            target[line * pitch + i] = extend_sign(widen(from[i / PARTS * step * PARTS + i % PARTS]), sign_bit);
        }
    }
}
