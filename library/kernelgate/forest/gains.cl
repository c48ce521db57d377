// Scores splits from integer sums: a term for each plane, added in rising order, then `score_of`.
// Every search goes through these, so all get the same bits. A class with no rows adds exactly nothing.
//
// Gini and squared error are written as a squared distance from the parent's mean, which equals upstream's
// difference of impurities. A split that gains nothing then scores exactly 0.
// Entropy reads c log2 c from `logs`, in fixed point.
//
// WIDTH  the splits scored side by side: 1, or 8 for a CPU's vectors

#define FIRST_SCORED_PLANE IS_REGRESSION

#if CRITERION == ENTROPY
typedef long Term;
#else
typedef float Term;
#endif

// No vector goes to a built-in: see cpu_vectors.cl.
#if WIDTH == 1
#define WAYS
#define CONVERT(value, Type) ((Type)(value))
#define WAY(value, way) (value)
#define MASK(condition) (-(int)(condition))
#else
#define WAYS __attribute__((ext_vector_type(WIDTH)))
#define CONVERT __builtin_convertvector
#define WAY(value, way) (value)[way]
#define MASK(condition) (condition)
#endif
typedef int Ints WAYS;
typedef long Longs WAYS;
typedef float Floats WAYS;
typedef Sum Sums WAYS;
typedef Term Terms WAYS;
#define EACH_WAY _Pragma("unroll") for (uint way = 0; way < WIDTH; way++)

typedef struct {
    int rows, least_in_leaf, planes;
    uint shuffle;     // Of its columns, in a tie.
    long mean;        // Of the labels, truncated.
    float remainder;  // What that left of their sum.
    float per_row;
} Parent;

INLINE Parent parent_of(Node node, global const Sum* totals, Geometry g) {
    uint rows = node.rows;
    Parent parent = {rows, g.least_in_leaf, g.planes, node.key, 0, 0.0f, 0.0f};
#if IS_REGRESSION
    parent.mean = (long)totals[1] / (long)rows;
    parent.remainder = (long)totals[1] - parent.mean * rows;
    parent.per_row = 1.0f / parent.rows;
#endif
    return parent;
}

// In two signed words, since neither AVX2 nor a GPU converts 64 bits quickly.
INLINE Floats floats_of(Longs values) {
    Ints low = CONVERT(values, Ints), high = CONVERT((values + 0x80000000L) >> 32, Ints);
    return CONVERT(high, Floats) * 0x1p32f + CONVERT(low, Floats);
}

INLINE Longs logs_of(Ints counts, global const long* logs) {
    Longs found;
    EACH_WAY WAY(found, way) = logs[WAY(counts, way)];
    return found;
}

INLINE Terms term_of(Sums left, Ints left_rows, Sum total, Parent parent, global const long* logs) {
#if CRITERION == ENTROPY
    return logs_of(CONVERT(left, Ints), logs) + logs_of(CONVERT(total - left, Ints), logs) - logs[total];
#elif CRITERION == GINI
    // In integers: beside a rare class, the two products agree in most of float32's digits.
    Longs rows = CONVERT(CONVERT(left_rows, Sums), Longs);
    Floats distance = floats_of(CONVERT(left, Longs) * (long)(uint)parent.rows - (long)total * rows);
    return distance * distance;
#else
    Floats centred = floats_of(CONVERT(left, Longs) - parent.mean * CONVERT(left_rows, Longs));
    Floats distance =
        (centred * (float)parent.rows - parent.remainder * CONVERT(left_rows, Floats)) * parent.per_row;
    return distance * distance;
#endif
}

// 0 where the split is not allowed.
INLINE Floats score_of(Terms terms, Ints left_rows, Parent parent, global const long* logs) {
    Ints right_rows = parent.rows - left_rows;
#if CRITERION == ENTROPY
    Longs children = logs_of(left_rows, logs) + logs_of(right_rows, logs);
    Floats score = floats_of(terms + logs[parent.rows] - children);
    score = score > 3.0f * (parent.planes + 1) ? score : 0.0f;  // Each of `logs` is within 1 of the truth.
#else
    Floats score = terms / (CONVERT(left_rows, Floats) * CONVERT(right_rows, Floats));
#endif
    return ((left_rows >= parent.least_in_leaf) & (right_rows >= parent.least_in_leaf)) ? score : 0.0f;
}

// Each way's best split of one column, and then the best of all ways.
typedef struct { Floats score; Ints bin, left_rows; } Leaders;

INLINE void keep_leaders(Leaders* best, Floats score, Ints bin, Ints left_rows) {
    Ints wins = (score > best->score) | ((score == best->score) & (bin > best->bin));
    best->score = wins ? score : best->score;
    best->bin = wins ? bin : best->bin;
    best->left_rows = wins ? left_rows : best->left_rows;
}

INLINE Split best_leader(Split best, Leaders leaders, Ints columns, Parent parent) {
    EACH_WAY {
        Split split = {
            WAY(leaders.score, way), WAY(columns, way), WAY(leaders.bin, way), WAY(leaders.left_rows, way)
        };
        if (BEATS(split, best, parent.shuffle)) best = split;
    }
    return best;
}

// In the labels' fixed point, or that of `logs`.
INLINE float gain_of(float score, int rows) {
    return IS_REGRESSION ? score : CRITERION == ENTROPY ? score / rows : score / rows / rows;
}
