// Adaptive bins. A window is a range of one column's ranks, cut into 2^WINDOW_BITS bins whose width is a
// power of two. A node whose draws spread over enough of a column uses the whole column's window, whose
// bins are stored. Any other node's window just holds its draws. A zoom's window holds the two bins that
// meet at the node's best split, and ranks outside it fall in its end bins.
//
// WINDOW_BITS  log2 of a window's bins

#define WINDOW_BINS (1u << WINDOW_BITS)
// Of the whole column's bins. They only choose the column, since a zoom then places the threshold.
#define ENOUGH_BINS 32

// The lowest rank is complemented, so that both ends are maxima, and zeros hold no rank.
typedef struct { uint not_lowest, highest; } Bounds;
// Until `fit_bins`, `shift` is the whole column's.
typedef struct { Bounds bounds; uint lowest; ushort shift, is_whole; } Window;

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

INLINE uint shift_for(uint span) { return 32 - clz(span >> WINDOW_BITS); }

INLINE void fit_bins(local Window* window, Geometry g) {
    window->is_whole = !IS_ZOOM(g) && suits_whole_column(window->bounds, window->shift);
    window->lowest = window->is_whole ? 0 : ~window->bounds.not_lowest;
    if (!window->is_whole) window->shift = shift_for(window->bounds.highest - window->lowest);
}

INLINE uint bin_of_rank(uint rank, Window window) {
    return min((max(rank, window.lowest) - window.lowest) >> window.shift, WINDOW_BINS - 1);
}

INLINE uint highest_rank(uint bin, local const Window* window) {
    return window->lowest + ((bin + 1) << window->shift) - 1;
}
