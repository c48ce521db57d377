// Surrounds a user's axpy. plans.py defines the sizes, and where each element lies.

#define OWN_PARAMETERS global const ELEMENT* x, const long x_start, global RESULT* y, const long y_start, const WIDE alpha

#define X_AT(vector, i) (x + x_start + X_OFFSET(vector, i))
#define Y_AT(vector, i) (y + y_start + Y_OFFSET(vector, i))
#define X(vector, i) widen(*X_AT(vector, i))
#define Y(vector, i) widen(*Y_AT(vector, i))
#define STORE(vector, i, value) (*Y_AT(vector, i) = narrow(value))
