// Copies a block of A or B, of any dtype and strides, into private memory as rows of WIDE.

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

INLINE void transpose8(WIDE* target, int pitch, global const ELEMENT* source, long step, const Operand* operand) {
    Wide8 fours[8];
#pragma unroll
    for (int first = 0; first < 8; first += 4) {
        Wide8 lines[4];
#pragma unroll
        for (int i = 0; i < 4; i++) lines[i] = extend_sign(load8(source + (first + i) * step), operand);
        const Wide8 low = pairs_low(lines[0], lines[1]), next_low = pairs_low(lines[2], lines[3]);
        const Wide8 high = pairs_high(lines[0], lines[1]), next_high = pairs_high(lines[2], lines[3]);
        fours[first] = fours_low(low, next_low), fours[first + 1] = fours_high(low, next_low);
        fours[first + 2] = fours_low(high, next_high), fours[first + 3] = fours_high(high, next_high);
    }
#pragma unroll
    for (int i = 0; i < 4; i++) {
        *(LooseWide8*)(target + i * pitch) = halves_low(fours[i], fours[i + 4]);
        *(LooseWide8*)(target + (i + 4) * pitch) = halves_high(fours[i], fours[i + 4]);
    }
}

// target[line][i] = source[line * stride + i * step], for i < length.
INLINE void pack(WIDE* target, int pitch, global const Input* source, long stride, long step, int lines, int length,
                 const Operand* operand) {
    global const ELEMENT* elements = (global const ELEMENT*)source;
    const int width = length * PARTS, mask = operand->interleave_mask;
    int done_lines = 0;
    // The last vector of a line, and the last eight lines, overlap those before them.
    if (step == 1 && width >= 8) {
        for (; done_lines < lines; done_lines++, target += pitch, elements += stride * PARTS) {
#pragma unroll 1
            for (int i = 0; i < width - 8; i += 8) {
                prefetch_line(elements + i + 8 * stride * PARTS, FIRST_LEVEL);
                *(LooseWide8*)(target + i) = extend_sign(load8(elements + i), operand);
            }
            *(LooseWide8*)(target + width - 8) = extend_sign(load8(elements + width - 8), operand);
        }
    } else if (PARTS == 1 && stride == 1 && !mask && width >= 8 && lines >= 8) {
        for (int first = 0; first < width; first += 8) {
#pragma unroll 1
            for (done_lines = 0; done_lines < lines; done_lines += 8) {
                const int line = done_lines < lines - 8 ? done_lines : lines - 8, i = first < width - 8 ? first : width - 8;
                transpose8(target + line * pitch + i, pitch, elements + line + i * step, step, operand);
            }
        }
    }
    for (int line = done_lines; line < lines; line++) {
        global const ELEMENT* from = elements + line_offset(line, stride, mask) * PARTS;
#pragma clang loop unroll(disable) vectorize(disable)
        for (int i = 0; i < width; i++) {
            target[line * pitch + i] = extend_sign(widen(from[i / PARTS * step * PARTS + i % PARTS]), operand);
        }
    }
}

#if PARTS == 2
// A complex product is a real one of twice the depth, in which each row of B is followed by i times itself
// (Van Zee's 1m method). This fills those rows in, and takes on both conjugations.
INLINE void add_imaginary_rows(WIDE* panel, int pitch, int lines, const Geometry* g) {
    const WIDE a_sign = g->a.conjugates ? -1 : 1, b_sign = g->b.conjugates ? -1 : 1;
    for (int line = 0; line < lines; line++, panel += 2 * pitch) {
        for (int i = 0; i < pitch; i += 2) {
            panel[i + 1] *= b_sign;
            panel[pitch + i] = -a_sign * panel[i + 1];
            panel[pitch + i + 1] = a_sign * panel[i];
        }
    }
}
#endif
