// The Hopper form's online softmax, on a warp's 16 x KEYS scores. A lane has a share of two of the rows.

#define TO_EXPONENT (g.scale * M_LOG2E_F)
#define SCORES (KEYS / 2)
#define row_of(i) ((i) / 2 % 2)
// An exponent is one fused multiply-add, whose shift is rounded. Past this, the rounding could show in a weight.
#define LARGEST_SHIFT 1024

typedef struct {
    float largest[2], total[2];
    float decay[2];       // Of what was summed before `largest` last grew.
    float shift[2];       // `largest` as an exponent, or 0 if the scores have `largest` taken off first.
    bool subtracts_first;
} Softmax;

// Turns the scores of the keys from `first` on into weights. The warp's rows start at `top`.
// It gives true if the earlier sums must be multiplied by the decay.
INLINE bool weigh(float* scores, Softmax* softmax, int top, int first, float to_exponent, const Geometry* g) {
    const int lane = get_local_id(0) % 32;
    if ((int)end_of_keys(top, g) - first < KEYS) {
        int seen[2];
        each(row, 2) seen[row] = (int)end_of_keys(top + lane / 4 + 8 * row, g) - first - lane % 4 * 2;
        each(i, SCORES) scores[i] = i / 4 * 8 + i % 2 < seen[row_of(i)] ? scores[i] : -INFINITY;
    }
    // Two chains for each row, here and in the totals, since one would wait on its own latency.
    float own[4] = {scores[0], scores[1], scores[2], scores[3]};
    each(i, SCORES - 4) own[i % 4] = fmax(own[i % 4], scores[i + 4]);
    const float tops[2] = {fmax(own[0], own[1]), fmax(own[2], own[3])};
    const bool has_grown = any_lane(fmax(tops[0] - softmax->largest[0], tops[1] - softmax->largest[1]) * to_exponent > TOLERATED_GROWTH);
    if (has_grown) {
        each(row, 2) {
            const float now = fmax(softmax->largest[row], join_row(tops[row], false));
            softmax->decay[row] = weight_of((softmax->largest[row] - now) * to_exponent);
            softmax->largest[row] = now, softmax->total[row] *= softmax->decay[row];
        }
        softmax->subtracts_first = any_lane(fmax(fabs(softmax->largest[0]), fabs(softmax->largest[1])) * to_exponent > LARGEST_SHIFT);
        each(row, 2) softmax->shift[row] = softmax->subtracts_first ? 0 : softmax->largest[row] * to_exponent;
    }
    if (softmax->subtracts_first) each(i, SCORES) scores[i] -= softmax->largest[row_of(i)];
    float added[4] = {softmax->total[0], 0, softmax->total[1], 0};
    each(i, SCORES) added[i % 4] += scores[i] = weight_of(fma(scores[i], to_exponent, -softmax->shift[row_of(i)]));
    each(row, 2) softmax->total[row] = added[2 * row] + added[2 * row + 1];
    return has_grown;
}

// The scores lie just as the next product wants its weights.
INLINE void narrow_weights(uint* weights, const float* scores) {
    each(i, SCORES / 2) {
        weights[i] = narrow_pair(scores[2 * i], scores[2 * i + 1]);
        __asm__ volatile("" : "+r"(weights[i])::"memory");  // As `pin`.
    }
}
