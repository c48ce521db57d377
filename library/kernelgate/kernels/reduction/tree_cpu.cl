// The reduction for CPUs. A work-group is one work-item, which streams through memory with vectors.
//
// rows:    it reduces one part of each of `block` outputs, along the run.
// columns: it reduces one part of `block` outputs that are neighbours in memory (at most COLUMNS),
//          row by row. Where rows touch, it reads `fold` of them as one, to fill its vectors.

// Rows that are too short for streams mostly lie one after another, so the next are fetched this far ahead.
#define NEXT_ROWS_BYTES 2048
#define STREAMED_ROW_BYTES 192
// In a shorter run, joining wider vectors costs more than they save.
#define LEAST_WIDE_LENGTH 512

// COMBINE, in the order that makes x86's own maximum, which gives `next` if either is a NaN.
#if defined(OP_MAX)
#define COMBINE_VECTORS(total, next) (total == total ? (total > next ? total : next) : total)
#elif defined(OP_MIN)
#define COMBINE_VECTORS(total, next) (total == total ? (total < next ? total : next) : total)
#else
#define COMBINE_VECTORS COMBINE
#endif

INLINE Wide8 combine8(Wide8 total, Wide8 next) { return COMBINE_VECTORS(total, next); }

INLINE Wide8 load_vector(global const void* x, long index, bool from_partials) {
    return from_partials ? *(global const LooseWide8*)((global const WIDE*)x + index)
                         : load8((global const ELEMENT*)x + index);
}

INLINE WIDE combine_lanes(Wide8 lanes) {
    lanes = combine8(lanes, lanes.s45670123);
    lanes = combine8(lanes, lanes.s23016745);
    return combine(lanes.s0, lanes.s1);
}

INLINE void add16(Widest* totals, global const ELEMENT* address, int ahead_bytes) {
    prefetch_ahead(address, ahead_bytes);
    const Widest first = load_widest(address), second = load_widest(address + 16 - WIDEST_LANES);
    const Widest both = WIDEST_LANES == 16 ? first : COMBINE_VECTORS(first, second);
    *totals = COMBINE_VECTORS(*totals, both);
}

INLINE WIDE reduce_run(global const void* x, long start, long length, long stride, bool from_partials) {
    WIDE total = NEUTRAL;
    long done = 0;
    if (stride == 1 && length >= 8) {
        // Four chains hide the operator's latency.
        Wide8 chains[STREAMS];
        each_of(s, STREAMS) chains[s] = NEUTRAL;
        if (!from_partials && length >= LEAST_WIDE_LENGTH) {
            global const ELEMENT* first = (global const ELEMENT*)x + start;
            const long stream = stream_length(length, 16);
            Widest wide[STREAMS];
            each_of(s, STREAMS) wide[s] = NEUTRAL;
            for (long i = 0; i < stream; i += 16) each_of(s, STREAMS) add16(wide + s, first + s * stream + i, STREAM_AHEAD_BYTES);
            for (done = STREAMS * stream; done + 16 * STREAMS <= length; done += 16 * STREAMS) {
                each_of(s, STREAMS) add16(wide + s, first + done + 16 * s, NEXT_ROWS_BYTES);
            }
            each_of(s, STREAMS) chains[s] = halved(wide[s], combine8);
        }
        for (; done + 8 * STREAMS <= length; done += 8 * STREAMS) {
            for (int line = 0; !from_partials && line < 32 * sizeof(ELEMENT); line += 64) {
                prefetch_ahead((global const char*)((global const ELEMENT*)x + start + done) + line, NEXT_ROWS_BYTES);
            }
            each_of(s, STREAMS) chains[s] = combine8(chains[s], load_vector(x, start + done + 8 * s, from_partials));
        }
        for (; done + 8 <= length; done += 8) chains[0] = combine8(chains[0], load_vector(x, start + done, from_partials));
        total = combine_lanes(combine8(combine8(chains[0], chains[1]), combine8(chains[2], chains[3])));
    }
    for (; done < length; done++) total = combine(total, load(x, start + done * stride, from_partials));
    return total;
}

INLINE void rows(PARAMETERS, const Geometry* g, bool from_partials) {
    const long part_index = get_global_id(0) % g->parts;
    const long first = get_global_id(0) / g->parts * g->block, end = min(first + g->block, g->outputs);
    const Part part = locate_part(g, part_index);
    // Taken from each quarter by turns, rows of a few cache lines make four streams.
    const long quarter = part.length * sizeof(ELEMENT) >= STREAMED_ROW_BYTES ? (end - first) / 4 : 0;
    for (long i = 0; i < end - first; i++) {
        const long output = first + (i < 4 * quarter ? (i & 3) * quarter + (i >> 2) : i);
        const Place place = locate_output(g, output);
        const long start = x_offset + place.in + part.first * g->run_stride;
        WIDE total = NEUTRAL;
        for (long run = part.first_run; run < part.end_run; run++) {
            const long run_start = start + locate_run(g, run);
            total = combine(total, reduce_run(x, run_start, part.length, g->run_stride, from_partials));
        }
        store(out, g, part_index, out_offset + place.out, total);
    }
}

// Combines `count` rows, `stride` apart, into `totals`. Four rows at once save three in four stores,
// and one from each quarter makes four streams.
INLINE void add_rows(WIDE* totals, long width, global const void* x, long start, long count, long stride,
                     bool from_partials) {
    const long vectors_end = width & ~7L, quarter = count / 4, apart = quarter * stride;
    for (long row = 0; row < quarter; row++) {
        for (long column = 0; column < vectors_end; column += 8) {
            const long at = start + row * stride + column;
            for (int i = 0; !from_partials && sizeof(ELEMENT) > 2 && column * sizeof(ELEMENT) % 64 == 0 && i < 4; i++) {
                prefetch_ahead((global const ELEMENT*)x + at + i * apart, STREAM_AHEAD_BYTES);
            }
            const Wide8 upper = combine8(load_vector(x, at, from_partials), load_vector(x, at + apart, from_partials));
            const Wide8 lower = combine8(load_vector(x, at + 2 * apart, from_partials),
                                         load_vector(x, at + 3 * apart, from_partials));
            Wide8* total = (Wide8*)(totals + column);
            *total = combine8(*total, combine8(upper, lower));
        }
        for (long column = vectors_end; column < width; column++) {
            const WIDE four_rows = reduce_run(x, start + row * stride + column, 4, apart, from_partials);
            totals[column] = combine(totals[column], four_rows);
        }
    }
    for (long row = 4 * quarter; row < count; row++) {
        for (long column = 0; column < vectors_end; column += 8) {
            Wide8* total = (Wide8*)(totals + column);
            *total = combine8(*total, load_vector(x, start + row * stride + column, from_partials));
        }
        for (long column = vectors_end; column < width; column++) {
            totals[column] = combine(totals[column], load(x, start + row * stride + column, from_partials));
        }
    }
}

INLINE void columns(PARAMETERS, const Geometry* g, bool from_partials) {
    const long part_index = get_global_id(0) % g->parts, strip = get_global_id(0) / g->parts;
    const long line = g->kept[0].size, strips_per_line = (line + g->block - 1) / g->block;
    const long first = strip % strips_per_line * g->block, width = min(g->block, line - first);
    const Place place = locate_output(g, strip / strips_per_line * line + first);
    const Part part = locate_part(g, part_index);

    Wide8 storage[COLUMNS / 8];
    WIDE* totals = (WIDE*)storage;
    for (long vector = 0; vector * 8 < width * g->fold; vector++) storage[vector] = NEUTRAL;
    const long folded_rows = part.length / g->fold, folded_stride = g->fold * g->run_stride;
    const long rest = part.length % g->fold * width;
    for (long run = part.first_run; run < part.end_run; run++) {
        const long start = x_offset + place.in + locate_run(g, run) + part.first * g->run_stride;
        add_rows(totals, width * g->fold, x, start, folded_rows, folded_stride, from_partials);
        const long rest_start = start + folded_rows * folded_stride;
        for (long column = 0; column < rest; column++) {
            totals[column] = combine(totals[column], load(x, rest_start + column, from_partials));
        }
    }
    long copies = g->fold;
    while (copies % 2 == 0) {
        const long length = (copies /= 2) * width;
        long i = 0;
        for (; i + 8 <= length; i += 8) storage[i / 8] = combine8(storage[i / 8], *(LooseWide8*)(totals + length + i));
        for (; i < length; i++) totals[i] = combine(totals[i], totals[length + i]);
    }
    for (long column = 0; column < width; column++) {
        WIDE total = totals[column];
        for (long copy = 1; copy < copies; copy++) total = combine(total, totals[copy * width + column]);
        store(out, g, part_index, out_offset + place.out + column * g->kept[0].out_stride, total);
    }
}

// Without min_vector_width, LLVM splits 512-bit vectors in two.
kernel __attribute__((min_vector_width(32 * WIDEST_LANES))) void rows_of_input(PARAMETERS, const Geometry g) { rows(ARGUMENTS, &g, false); }
kernel void rows_of_partials(PARAMETERS, const Geometry g) { rows(ARGUMENTS, &g, true); }
kernel void columns_of_input(PARAMETERS, const Geometry g) { columns(ARGUMENTS, &g, false); }
kernel void columns_of_partials(PARAMETERS, const Geometry g) { columns(ARGUMENTS, &g, true); }
