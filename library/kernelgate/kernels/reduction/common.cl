// What every reduction kernel shares: the operator, the geometry, and where elements and results lie.
//
// An output is made of `runs` runs of `run_length` elements. A pass may cut them into `parts`, and
// then writes WIDE partial results as [part][output] for the next pass to read.

// A NaN wins wherever it stands, as in numpy. These serve scalars and vectors alike.
#if defined(OP_MAX)
#define COMBINE(total, next) ((((next) > (total)) | ((next) != (next))) ? (next) : (total))
#elif defined(OP_MIN)
#define COMBINE(total, next) ((((next) < (total)) | ((next) != (next))) ? (next) : (total))
#elif defined(OP_SUM) || defined(OP_MEAN)
#define COMBINE(total, next) ((total) + (next))
#elif defined(OP_PROD)
#define COMBINE(total, next) ((total) * (next))
#else
#error "no OP_ is defined"
#endif

#define NEUTRAL ((WIDE)(IDENTITY))

typedef struct {
    long size, stride, out_stride;
} Axis;

// Filled by make_pass in passes.py.
typedef struct {
    long outputs, start, out_start, kept_rank, outer_rank;
    long run_length, run_stride, runs;
    long parts, pieces, piece_length, runs_per_part;
    long block, fold, is_last, count;
    Axis kept[MAX_AXES], outer[MAX_AXES];
} Geometry;

typedef struct {
    long in, out;
} Place;

typedef struct {
    long first_run, end_run, first, length;
} Part;

INLINE WIDE combine(WIDE total, WIDE next) { return COMBINE(total, next); }

// Unrolled, because an index known only at run time would move the geometry out of a GPU's registers.
INLINE Place locate(const Axis* axes, long rank, long index) {
    Place place = {0, 0};
#pragma unroll
    for (int axis = 0; axis < MAX_AXES; axis++) {
        if (axis >= rank) break;
        long position = index;
        if (axis + 1 < rank) {
            index /= axes[axis].size;
            position -= index * axes[axis].size;
        }
        place.in += position * axes[axis].stride;
        place.out += position * axes[axis].out_stride;
    }
    return place;
}

INLINE Place locate_output(const Geometry* g, long output) {
    const Place place = locate(g->kept, g->kept_rank, output);
    return (Place){g->start + place.in, g->out_start + place.out};
}

INLINE long locate_run(const Geometry* g, long run) { return locate(g->outer, g->outer_rank, run).in; }

INLINE Part locate_part(const Geometry* g, uint part) {
    const long first_run = part / (uint)g->pieces * g->runs_per_part;
    const long first = part % (uint)g->pieces * g->piece_length;
    return (Part){first_run, min(first_run + g->runs_per_part, g->runs), first,
                  min(g->piece_length, g->run_length - first)};
}

INLINE WIDE load(global const void* x, long index, bool from_partials) {
    return from_partials ? ((global const WIDE*)x)[index] : widen(((global const ELEMENT*)x)[index]);
}

INLINE void store(global void* out, const Geometry* g, long part, long index, WIDE total) {
    if (!g->is_last) {
        ((global WIDE*)out)[part * g->outputs + index] = total;
        return;
    }
#ifdef OP_MEAN
    total /= (WIDE)g->count;
#endif
    ((global RESULT*)out)[index] = narrow(total);
}

// Each kernel has an entry point for the input and one for partial results, so one program serves all passes.
#define PARAMETERS global const void* x, long x_offset, global void* out, long out_offset
#define ARGUMENTS x, x_offset, out, out_offset
