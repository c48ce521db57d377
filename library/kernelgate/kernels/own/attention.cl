// Surrounds a user's attention. plans.py defines the sizes, and where each element lies.

typedef struct { long q, k, v, mask, out; } Starts;

#define OWN_PARAMETERS global const ELEMENT* q, global const ELEMENT* k, global const ELEMENT* v, \
                       global const ELEMENT* mask, global RESULT* out, const Starts starts

#define Q_AT(matrix, row, i) (q + starts.q + Q_OFFSET(matrix, row, i))
#define K_AT(matrix, key, i) (k + starts.k + K_OFFSET(matrix, key, i))
#define V_AT(matrix, key, i) (v + starts.v + V_OFFSET(matrix, key, i))
#define Q(matrix, row, i) widen(*Q_AT(matrix, row, i))
#define K(matrix, key, i) widen(*K_AT(matrix, key, i))
#define V(matrix, key, i) widen(*V_AT(matrix, key, i))

#ifdef MASK_OFFSET
#define MASK(matrix, row, key) widen(mask[starts.mask + MASK_OFFSET(matrix, row, key)])
#else
#define MASK(matrix, row, key) 0.0f
#endif

#define STORE(matrix, row, i, value) (out[starts.out + ((matrix) * M + (row)) * VALUE_WIDTH + (i)] = narrow(value))
