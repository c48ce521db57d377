// Reports how many floats the compiler puts in one register. One work-item.

kernel void vector_floats(global int* result) {
#ifdef __AVX512F__
    *result = 16;
#else
    *result = 8;
#endif
}
