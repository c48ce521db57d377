// Converts between the stored type ELEMENT, the arithmetic type WIDE and the stored result RESULT.
// 16-bit floats are kept as their bits, since few devices have cl_khr_fp16.

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define INLINE static inline __attribute__((always_inline))

#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)

#if defined(ENCODING_PLAIN)

INLINE WIDE widen(ELEMENT value) { return (WIDE)value; }
INLINE RESULT narrow(WIDE value) { return (RESULT)value; }

#elif defined(ENCODING_HALF)

INLINE float widen(ushort bits) { return vload_half(0, (const half*)&bits); }

INLINE ushort narrow(float value) {
    ushort bits;
    vstore_half_rte(value, 0, (half*)&bits);
    return bits;
}

#elif defined(ENCODING_BFLOAT)

INLINE float widen(ushort bits) { return as_float((uint)bits << 16); }

// To nearest, ties to even. Rounding could turn a NaN into an infinity, so it is set apart.
INLINE ushort narrow(float value) {
    const uint bits = as_uint(value);
    return value != value ? 0x7FC0 : (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16;
}

#else
#error "no ENCODING_ is defined"
#endif

#if RESULT_IS_WIDE
#define widen_result(value) (value)
#define narrow_result(value) (value)
#else
#define widen_result(value) widen(value)
#define narrow_result(value) narrow(value)
#endif

// Bytes are summed as uints, which wrap as int32 does in numpy.
#if INPUT_BYTES == 1
#define extend_sign(value, sign_bit) (((value) ^ (uint)(sign_bit)) - (uint)(sign_bit))
#else
#define extend_sign(value, sign_bit) (value)
#endif

// In a VNNI-packed matrix, the masked bits of a line's number choose among neighbours in memory.
INLINE long line_offset(int line, long stride, int interleave_mask) {
    return (line & ~interleave_mask) * stride + (line & interleave_mask);
}

// Sixteen aligned bytes, which a GPU work-item moves with one instruction.
#define PACKET_LENGTH ((int)(16 / sizeof(ELEMENT)))
typedef union {
    uint4 bits;
    ELEMENT elements[PACKET_LENGTH];
} Packet;

// How many elements lie between an address and the next packet boundary.
INLINE int elements_to_packet(global const ELEMENT* address) {
    return (int)((0 - (size_t)address) & 15) / (int)sizeof(ELEMENT);
}
