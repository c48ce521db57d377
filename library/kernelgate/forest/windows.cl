// Adaptive bins. A window is a range of one column's ranks, cut into bins. It has three kinds:
// - The whole column, in equal bins, which are stored. A node uses it if its draws spread over enough of it,
//   unless the labels follow some column in finer detail than those bins show.
// - The range of the node's own draws, in bins that narrow towards both ends. A split that cuts off a few
//   draws is as likely to be the best as one that cuts off many, and equal bins would pass over it.
// - A zoom's: the two bins that meet at the node's best split, in equal bins. Other ranks fall in its end bins.
//
// WINDOW_BITS  log2 of a window's equal bins. A node's own range has `bins`, a power of two.

#define WINDOW_BINS (1u << WINDOW_BITS)
// Of the whole column's bins. They only choose the column, since a zoom then places the threshold.
#define ENOUGH_BINS 32
// The shift of each column of a table with fine detail. It leaves no node enough bins.
#define FINE_DETAIL 31
// From each end of a node's own range, its bins double in width after every 2^OCTAVE_BITS of them.
#define OCTAVE_BITS(g) (27 - clz((uint)(g).bins))
// So half of them reach this many doublings of the narrowest.
#define REACH_BITS(g) (OCTAVE_BITS(g) + 7)

// The lowest rank is complemented, so that both ends are maxima, and zeros hold no rank.
typedef struct { uint not_lowest, highest; } Bounds;
// Its narrowest bins are 2^shift ranks wide. Until `fit_bins`, `shift` is the whole column's.
typedef struct { Bounds bounds; uint shift, is_whole; } Window;

INLINE Bounds widened(Bounds bounds, uint rank) {
    return (Bounds){max(bounds.not_lowest, ~rank), max(bounds.highest, rank)};
}

#define JOIN_BOUNDS(shared, own) \
    (atomic_max(&(shared)->not_lowest, (own).not_lowest), atomic_max(&(shared)->highest, (own).highest))

// Once it holds for some of a node's draws, the others need not be read.
INLINE bool suits_whole_column(Bounds bounds, uint shift) {
    return !shift || (bounds.not_lowest && (bounds.highest - ~bounds.not_lowest) >> shift >= ENOUGH_BINS);
}

// The split stays an edge between two bins, so a zoom never finds a worse one.
INLINE Bounds bounds_around(Node node) {
    uint reach = max(1u << node.shift, WINDOW_BINS / 2), lowest = max(node.bin + 1, reach) - reach;
    return (Bounds){~lowest, lowest + 2 * reach - 1};
}

// The least after which `span` has at most `bits` bits.
INLINE uint shift_for(uint span, uint bits) { return 32 - clz(span >> bits); }

INLINE void fit_bins(local Window* window, Geometry g) {
    uint span = window->bounds.highest - ~window->bounds.not_lowest;
    window->is_whole = !IS_ZOOM(g) && suits_whole_column(window->bounds, window->shift);
    if (!window->is_whole) window->shift = shift_for(span, IS_ZOOM(g) ? WINDOW_BITS : REACH_BITS(g) + 1);
}

INLINE uint zoomed_bin(uint rank, Window window) {
    uint lowest = ~window.bounds.not_lowest;
    return min((max(rank, lowest) - lowest) >> window.shift, WINDOW_BINS - 1);
}

INLINE uint own_range_bin(uint rank, Window window, Geometry g) {
    uint up = rank - ~window.bounds.not_lowest, down = window.bounds.highest - rank;
    uint distance = min(up, down) >> window.shift, octave = shift_for(distance, OCTAVE_BITS(g) + 1);
    return ((octave << OCTAVE_BITS(g)) + (distance >> octave)) ^ (up > down) * ((uint)g.bins - 1);
}

// The candidate that sends the window's bins left up to and including `split.bin`.
INLINE Candidate candidate_in(Window window, Split split, Geometry g) {
    uint lowest = window.is_whole ? 0 : ~window.bounds.not_lowest, highest = window.bounds.highest;
    uint shift = window.shift, lefts = split.bin + 1, edge = lowest + (lefts << shift) - 1;
    if (!window.is_whole && !IS_ZOOM(g)) {
        uint from_end = min(lefts, (uint)g.bins - lefts), octave = max(from_end >> OCTAVE_BITS(g), 1u) - 1;
        uint distance = (from_end - (octave << OCTAVE_BITS(g))) << octave << shift;
        uint middle = lowest + (highest - lowest) / 2;
        edge = lefts == from_end ? min(lowest + distance - 1, middle) : highest - min(distance, highest - middle);
        shift += shift_for(min(edge + 1 - lowest, highest - edge) >> shift, OCTAVE_BITS(g) + 1);
    }
    return (Candidate){split.score, split.column, edge, shift};
}
