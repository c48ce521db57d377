// Surrounds a user's product. plans.py defines the sizes, and where each element lies.

typedef struct { long a, b, c, rows, blocks; } Starts;
typedef struct { WIDE alpha, beta; } Scalars;

#define OWN_PARAMETERS global const ELEMENT* a, global const ELEMENT* b, global RESULT* c, global const void* table, \
                       global const void* bias, global void* partials, const Starts starts, const Scalars scalars

#define A_AT(matrix, row, step) (a + starts.a + A_OFFSET(matrix, row, step))
#define B_AT(matrix, step, column) (b + starts.b + B_OFFSET(matrix, step, column))
#define A(matrix, row, step) widen(*A_AT(matrix, row, step))
#define B(matrix, step, column) widen(*B_AT(matrix, step, column))

// With a beta of 0, C is never read.
INLINE void store_sum(global RESULT* place, WIDE sum, Scalars scalars) {
    *place = narrow(scalars.alpha * sum + (scalars.beta == 0 ? 0 : scalars.beta * widen(*place)));
}
#define STORE(matrix, row, column, sum) store_sum(c + starts.c + C_OFFSET(matrix, row, column), sum, scalars)
