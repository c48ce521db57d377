// A layer's activation. The kinds are in the order of ACTIVATIONS in planning/limits.py.

enum { NONE, RELU, SIGMOID };

// For a scalar or a vector. A NaN passes through relu, as in numpy.maximum.
#if HAS_ACTIVATIONS
#define activated(values, kind) \
    ((kind) == RELU ? ((values) < 0.0f ? 0.0f : (values)) : (kind) == SIGMOID ? 1.0f / (1.0f + exp(-(values))) : (values))
#else
#define activated(values, kind) (values)
#endif
