// Eight real elements at a time, from any element boundary, for the CPU forms.
// Casts stand in for vload and convert: on a CPU newer than its LLVM, PoCL links built-ins whose
// calling convention for 512-bit values differs from the kernel's, and the kernel hangs or aborts.

typedef WIDE Wide8 __attribute__((ext_vector_type(8)));
typedef WIDE LooseWide8 __attribute__((ext_vector_type(8), aligned(sizeof(WIDE))));
typedef ELEMENT LooseElement8 __attribute__((ext_vector_type(8), aligned(sizeof(ELEMENT))));
typedef RESULT LooseResult8 __attribute__((ext_vector_type(8), aligned(sizeof(RESULT))));

INLINE Wide8 load8(global const ELEMENT* address) {
#if defined(ENCODING_HALF)
    // Through an aligned copy: PoCL's vload_half8 and vstore_half8 fault off a 16-byte boundary.
    const ushort8 bits = *(global const LooseElement8*)address;
    return vload_half8(0, (const half*)&bits);
#elif defined(ENCODING_BFLOAT)
    return as_float8(__builtin_convertvector(*(global const LooseElement8*)address, uint8) << 16);
#else
    return __builtin_convertvector(*(global const LooseElement8*)address, Wide8);
#endif
}

INLINE void store8(global RESULT* address, Wide8 values) {
#if defined(ENCODING_HALF)
    ushort8 bits;
    vstore_half8_rte(values, 0, (half*)&bits);
    *(global LooseResult8*)address = bits;
#elif defined(ENCODING_BFLOAT)
    const uint8 bits = as_uint8(values);
    const uint8 rounded = values != values ? (uint8)0x7FC0 : (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16;
    *(global LooseResult8*)address = __builtin_convertvector(rounded, ushort8);
#else
    *(global LooseResult8*)address = __builtin_convertvector(values, LooseResult8);
#endif
}
