// The functions that an EXPRESSION may use, on a float or on a vector of them, with numpy's meaning.

#if LANES == 1
typedef float Values;
#else
typedef float Values __attribute__((ext_vector_type(LANES)));
#endif

#define number(bits) ((Values)as_float(bits))
#define negative(x) (-(x))
#define add(a, b) ((a) + (b))
#define subtract(a, b) ((a) - (b))
#define multiply(a, b) ((a) * (b))
#define divide(a, b) ((a) / (b))

INLINE Values maximum(Values a, Values b) { return a > b || a != a ? a : b; }
INLINE Values minimum(Values a, Values b) { return a < b || a != a ? a : b; }
INLINE Values relu(Values x) { return x < 0.0f ? 0.0f : x; }
INLINE Values sigmoid(Values x) { return 1.0f / (1.0f + exp(-x)); }
