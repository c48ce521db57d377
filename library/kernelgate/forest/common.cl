// What the kernels that grow trees share. They work on one level of several trees at a time.
// A node owns a range of `draws`. The order within that range never affects a result.
//
// CRITERION    GINI, ENTROPY or SQUARED_ERROR
// FEATURE      float for values; uchar, ushort or uint for bins; uint for ranks
// BINNED       whether FEATURE is a bin or a rank
// ADAPTIVE     whether FEATURE is a rank, so that each node makes its own bins: see windows.cl
// GROUP        the work-group's size, a power of two, where its work-items cooperate
// WEIGHT_BITS  of a draw's weight

// Every variant must round alike.
#pragma OPENCL FP_CONTRACT OFF

#define INLINE static inline __attribute__((always_inline))

#define GINI 0
#define ENTROPY 1
#define SQUARED_ERROR 2
#define IS_REGRESSION (CRITERION == SQUARED_ERROR)

// A set of rows is summed up in `planes` integers: each class's count, or the count and the labels' sum.
#if IS_REGRESSION
typedef ulong Sum;
#else
typedef uint Sum;
#endif

// A row, with its label, to save fetching that, and in the lowest bits how often the bootstrap drew it.
typedef struct { uint row, low; int high; } Draw;
uint weight_of(Draw draw) { return draw.low & ((1u << WEIGHT_BITS) - 1); }
long label_of(Draw draw) { return draw.high * (1L << (32 - WEIGHT_BITS)) + (draw.low >> WEIGHT_BITS); }

#define NO_SLOT UINT_MAX
typedef struct {
    ulong key;           // Seeds its columns and its children, so no depth runs out of numbers.
    uint start, count;   // Its draws.
    uint rows;           // Their weights' sum.
    uint is_open;        // Whether it still looks for a split.
    uint place;          // In the list of wide nodes.
    uint slot;           // Of its histograms, if several groups add to them.
    uint lefts, rights;  // Draws moved so far.
    uint first_part;     // In the list of parts, if it has any.
    uint column, bin;    // Of its best candidate so far,
    ushort shift, is_chosen;  // if it has chosen one.
} Node;

typedef struct { uint node, first; } Part;

// Rows go left up to and including `bin`. A score orders one node's splits as their gains do.
typedef struct { float score; int column; uint bin, left_rows; } Split;
#define NO_SPLIT ((Split){0.0f, -1, 0, 0})

// A lane's best split. If ADAPTIVE, `bin` is the highest rank that goes left, and the bins that found it
// were 2^shift ranks wide. Otherwise `shift` is 0.
typedef struct { float score; int column; uint bin, shift; } Candidate;

// The two draws between which a split falls, if ADAPTIVE. A draw's key is its rank and then its row.
// `below` is the highest key on the left, and `above` the complement of the lowest on the right.
typedef struct { ulong below, above; } Gap;
typedef struct { uint below, above; } GapRows;
GapRows rows_of(Gap gap) { return (GapRows){gap.below, ~gap.above}; }

// A node as the host keeps it. A leaf's column is -1.
typedef struct { int column; float threshold, gain; uint rows; } Record;

typedef struct { uint wide, parts, slots, open, longest; } Counts;

typedef struct {
    long rows, columns, features, bins, histogram_bins, planes, samples;
    long least_to_split, least_in_leaf, least_decrease_bits;
    long small_draws, serial_draws, part_draws, tile, workspace_sums;
    long nodes, wide, parts, small_lanes, wide_lanes;
    long is_sampling, is_last, is_retry, zoom_draws;
} Geometry;

// A loop over this work-item's share of 0 to `count`. All work-items make the same number of turns:
// between barriers, PoCL loses the work of a loop that only some of them enter.
#define FOR_SHARE(index, count) \
    for (uint turn = 0, index; turn < (count); turn += GROUP) \
        if ((index = turn + (GROUP > 1 ? get_local_id(0) : 0)) >= (count)) {} else

// Which column wins a tie. With fixed bins it is the higher, as upstream. Otherwise a node shuffles its
// columns, by MurmurHash3's finaliser, which gives no two of them one number.
INLINE int precedence_of(int column, uint shuffle) {
    if (!ADAPTIVE) return column;
    uint bits = column + shuffle;
    bits = (bits ^ bits >> 16) * 0x85ebca6bu;
    bits = (bits ^ bits >> 13) * 0xc2b2ae35u;
    return bits ^ bits >> 16;
}

// The higher gain, then the column with precedence, then the higher threshold.
#define BEATS(a, b, shuffle) \
    ((a).score != (b).score ? (a).score > (b).score \
     : (a).column != (b).column ? precedence_of((a).column, shuffle) > precedence_of((b).column, shuffle) \
     : (a).bin > (b).bin)

// A zoom searches again, with narrower bins, around the best split of each node of over `zoom_draws` draws.
#define IS_ZOOM(g) (ADAPTIVE && (g).zoom_draws)
bool is_searched(Node node, Geometry g) {
    return IS_ZOOM(g) ? node.shift && node.count > g.zoom_draws : node.is_open;
}

// Number `index` of the SplitMix64 sequence that `key` seeds (Steele, Lea and Flood, 2014).
ulong random_at(ulong key, ulong index) {
    ulong bits = key + (index + 1) * 0x9e3779b97f4a7c15UL;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9UL;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebUL;
    return bits ^ bits >> 31;
}

// Numbers 0 and 1 are the children's keys.
uint random_below(ulong key, uint index, uint end) { return random_at(key, 2UL + index) % end; }

// The table lies column by column. Bins then follow once more, row by row: a partition reads one column,
// and a search many of one row.
// Ranks lie only row by row. After them come each whole column's shift, and then its bins, row by row.
#define COLUMN_AT(features, column, g) ((features) + (column) * (g).rows)
#if ADAPTIVE
#define FEATURE_AT(features, row, column, g) (features)[(row) * (g).columns + (column)]
#define SHIFT_OF(features, column, g) FEATURE_AT(features, (g).rows, column, g)
#define BIN_AT(features, row, column, g) \
    FEATURE_AT((global uchar*)&SHIFT_OF(features, (g).columns, g), row, column, g)
#elif BINNED
#define FEATURE_AT(features, row, column, g) (features)[((g).rows + (row)) * (g).columns + (column)]
#else
#define FEATURE_AT(features, row, column, g) COLUMN_AT(features, column, g)[row]
#endif

// A node's rows lie scattered, and a core that works alone would wait for each in turn. Past its own draws
// it reads the next node's, which it is likely to take next; `draws` has room for that at its end.
#if defined(__x86_64__) && GROUP == 1
#define PREFETCH(draw, row_address) do { \
        uint row = (draw)[PREFETCH_DRAWS].row; \
        __builtin_prefetch((const void*)(size_t)(row_address)); \
    } while (0)
#else
#define PREFETCH(draw, row_address)
#endif
#define PREFETCH_DRAWS 24
#define PREFETCH_ROW(draw, AT, features, g) \
    PREFETCH(draw, &AT(features, row, 0, g)); \
    PREFETCH(draw, &AT(features, row, (g).columns - 1, g))

#define MASK_WORDS(g) (((g).columns + 31) / 32)

// The column that is a node's feature number `index`. Its mask has a bit for each column it drew.
uint column_of(global const uint* masks, uint node, uint index, Geometry g) {
    if (g.features == g.columns) return index;
    global const uint* mask = masks + node * MASK_WORDS(g);
    uint word = 0;
    for (; index >= popcount(mask[word]); word++) index -= popcount(mask[word]);
    uint bits = mask[word];
    for (; index; index--) bits &= bits - 1;
    return 32 * word + 31 - clz(bits & -bits);
}

// Where a search leaves its lanes' best splits: the small nodes' first, then the wide nodes'.
long small_candidates(uint node, Geometry g) { return node * g.small_lanes; }
long wide_candidates(uint place, Geometry g) { return g.nodes * g.small_lanes + place * g.wide_lanes; }

// A row adds its weight to its class's plane. In regression, it adds to plane 1, and its weight to plane 0.
uint plane_of(Draw draw) { return IS_REGRESSION ? 1 : label_of(draw); }
Sum amount_of(Draw draw) { return (IS_REGRESSION ? label_of(draw) : 1) * weight_of(draw); }

// 64-bit atomics are optional, and a loop in NVIDIA's local memory. So the low word's carry goes on by hand.
#ifdef __ENDIAN_LITTLE__
#define LOW_WORD 0
#else
#define LOW_WORD 1
#endif
#if IS_REGRESSION
#define ADD_ATOMICALLY(space, cell, amount) do { \
        volatile space uint* words = (volatile space uint*)(cell); \
        ulong added = (amount); \
        uint high = (added >> 32) + (atomic_add(words + LOW_WORD, (uint)added) > ~(uint)added); \
        if (high) atomic_add(words + 1 - LOW_WORD, high); \
    } while (0)
#else
#define ADD_ATOMICALLY(space, cell, amount) atomic_add(cell, amount)
#endif

// To a cell that only this work-group touches.
#if GROUP == 1
#define ADD_IN_GROUP(space, cell, amount) (*(cell) += (amount))
#else
#define ADD_IN_GROUP ADD_ATOMICALLY
#endif

// Of the level's split number `rank`, counted from 1.
long first_child(uint rank, Geometry g) { return (rank - 1L) * (g.is_sampling ? 1 : 2); }
