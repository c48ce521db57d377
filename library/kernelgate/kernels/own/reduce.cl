// Surrounds a user's reduction. plans.py defines the sizes, and where each element lies.

#define OWN_PARAMETERS global const ELEMENT* x, const long x_start, global RESULT* out, const long out_start

#define X_AT(output, term) (x + x_start + X_OFFSET(output, term))
#define X(output, term) widen(*X_AT(output, term))

#ifdef OP_MEAN
#define STORE(output, total) (out[out_start + (output)] = narrow((total) / (WIDE)TERMS))
#else
#define STORE(output, total) (out[out_start + (output)] = narrow(total))
#endif
