// The first of `count` rising quantiles that is not below `value`, or the last if all are:
// min(numpy.searchsorted(quantiles, value), count - 1).
// `count` is at least 1, all numbers are finite, and no quantile is -0.
//
// SPACE  the quantiles' address space

// It takes the same steps for every value and never branches on one, so nothing diverges or mispredicts.
uint lower_bound(SPACE const float* quantiles, uint count, float value) {
    uint first = 0;
    while (count > 1) {
        uint step = count / 2;
        // By the difference's sign, since LLVM turns a comparison back into a branch.
        first += step & as_int(quantiles[first + step - 1] - value) >> 31;
        count -= step;
    }
    return first;
}

// The same by a library's search, as Thrust's is: any range, a signed distance, and an end to clamp.
uint generic_lower_bound(SPACE const float* quantiles, uint count, float value) {
    SPACE const float* first = quantiles;
    ptrdiff_t distance = count;
    while (distance > 0) {
        SPACE const float* middle = first + distance / 2;
        if (*middle < value) {
            first = middle + 1;
            distance -= distance / 2 + 1;
        } else {
            distance /= 2;
        }
    }
    return min((uint)(first - quantiles), count - 1);
}
