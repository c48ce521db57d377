// Surrounds a user's attention. plans.py defines the sizes, and where each element lies.

typedef struct { long q, k, v, mask, out; } Starts;

#define OWN_PARAMETERS global const ELEMENT* q, global const ELEMENT* k, global const ELEMENT* v, \
                       global const MASK_ELEMENT* mask, global RESULT* out, const Starts starts

#define Q_AT(matrix, row, i) (q + starts.q + Q_OFFSET(matrix, row, i))
#define K_AT(matrix, key, i) (k + starts.k + K_OFFSET(matrix, key, i))
#define V_AT(matrix, key, i) (v + starts.v + V_OFFSET(matrix, key, i))
#define Q(matrix, row, i) widen(*Q_AT(matrix, row, i))
#define K(matrix, key, i) widen(*K_AT(matrix, key, i))
#define V(matrix, key, i) widen(*V_AT(matrix, key, i))

#ifndef MASK_OFFSET
#define GIVEN_MASK(matrix, row, key) 0.0f
#elif HAS_BOOLEAN_MASK
#define GIVEN_MASK(matrix, row, key) (mask[starts.mask + MASK_OFFSET(matrix, row, key)] ? 0.0f : -INFINITY)
#else
#define GIVEN_MASK(matrix, row, key) widen(mask[starts.mask + MASK_OFFSET(matrix, row, key)])
#endif
#define MASK(matrix, row, key) (IS_CAUSAL && (key) > (row) ? -INFINITY : GIVEN_MASK(matrix, row, key))

#define STORE(matrix, row, i, value) (out[starts.out + ((matrix) * M + (row)) * VALUE_WIDTH + (i)] = narrow(value))
