// NVIDIA's tensor cores, on 16-bit floats with float32 sums. The PTX manual's "Matrix Fragments for
// mma.m16n8k16" says which lane holds which element.

#ifdef ENCODING_BFLOAT
#define PTX_TYPE "bf16"
#else
#define PTX_TYPE "f16"
#endif

#define load_matrices(order, registers, address)                                               \
    __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4" order ".shared.b16 {%0, %1, %2, %3}, [%4];"   \
                 : "=r"(registers[0]), "=r"(registers[1]), "=r"(registers[2]), "=r"(registers[3]) \
                 : "r"((uint)(size_t)(address)) : "memory")

INLINE void multiply_fragments(float* sums, const uint* a, const uint* b) {
    __asm__("mma.sync.aligned.m16n8k16.row.col.f32." PTX_TYPE "." PTX_TYPE ".f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

INLINE uint narrow_pair(float low, float high) {
    uint pair;
    __asm__("cvt.rn." PTX_TYPE "x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}
