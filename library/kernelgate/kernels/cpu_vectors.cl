// Eight real elements at a time, from any element boundary, for the CPU forms.
// Casts stand in for vload and convert: on a CPU newer than its LLVM, PoCL links built-ins whose
// calling convention for 512-bit values differs from the kernel's, and the kernel hangs or aborts.

typedef WIDE Wide8 __attribute__((ext_vector_type(8)));
typedef WIDE LooseWide8 __attribute__((ext_vector_type(8), aligned(sizeof(WIDE))));
typedef ELEMENT LooseElement8 __attribute__((ext_vector_type(8), aligned(sizeof(ELEMENT))));
typedef RESULT LooseResult8 __attribute__((ext_vector_type(8), aligned(sizeof(RESULT))));
typedef union { Wide8 whole; WIDE lanes[8]; } Lanes;

#define each_of(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)

INLINE int at_most(long value, long limit) { return value < limit ? value : limit; }

// One core has more loads in flight, and so more bandwidth, along several streams than along one.
#define STREAMS 4
#define STREAM_AHEAD_BYTES 512

// An odd number of steps, so that the streams fall in different cache sets. Short lengths get none.
INLINE long stream_length(long length, int step) {
    return length < STREAMS * 1024 ? 0 : ((length / (STREAMS * step) - 1) | 1) * step;
}

INLINE void prefetch_ahead(global const void* address, int bytes) {
#ifdef __x86_64__
    __builtin_prefetch((const void*)((size_t)address + bytes));
#endif
}

INLINE Wide8 load8(global const ELEMENT* address) {
#if defined(ENCODING_HALF) && defined(__F16C__)
    // Given the built-in, LLVM compares the halves themselves, one lane at a time: 10 times slower.
    const ushort8 bits = *(global const LooseElement8*)address;
    float8 values;
    __asm__("vcvtph2ps %1, %0" : "=x"(values) : "x"(bits));
    return values;
#elif defined(ENCODING_HALF)
    // Through an aligned copy: PoCL's vload_half8 and vstore_half8 fault off a 16-byte boundary.
    const ushort8 bits = *(global const LooseElement8*)address;
    return vload_half8(0, (const half*)&bits);
#elif defined(ENCODING_BFLOAT)
    return as_float8(__builtin_convertvector(*(global const LooseElement8*)address, uint8) << 16);
#else
    return __builtin_convertvector(*(global const LooseElement8*)address, Wide8);
#endif
}

// For loops that only load and combine: sixteen values where one register holds them, and else eight.
#if LANES == 16 && defined(__AVX512F__)
#define WIDEST_LANES 16
typedef WIDE Widest __attribute__((ext_vector_type(16)));
typedef ELEMENT LooseElement16 __attribute__((ext_vector_type(16), aligned(sizeof(ELEMENT))));
#define load_bits(address) (*(global const LooseElement16*)(address))
#if defined(ENCODING_HALF)
#define load_widest(address) ({ Widest values; __asm__("vcvtph2ps %1, %0" : "=v"(values) : "v"((ushort16)load_bits(address))); values; })
#elif defined(ENCODING_BFLOAT)
#define load_widest(address) __builtin_astype(__builtin_convertvector(load_bits(address), uint16) << 16, Widest)
#else
#define load_widest(address) __builtin_convertvector(load_bits(address), Widest)
#endif
#define halved(values, join) join((values).lo, (values).hi)
#else
#define WIDEST_LANES 8
typedef Wide8 Widest;
#define load_widest(address) load8(address)
#define halved(values, join) (values)
#endif

INLINE void store8(global RESULT* address, Wide8 values) {
#if RESULT_IS_WIDE
    *(global LooseWide8*)address = values;
#elif defined(ENCODING_HALF) && defined(__F16C__)
    *(global LooseResult8*)address = as_ushort8(__builtin_ia32_vcvtps2ph256(values, 0));
#elif defined(ENCODING_HALF)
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

INLINE void store_some(global RESULT* address, Wide8 values, int count) {
    const Lanes some = {values};
    if (count == 8) store8(address, values);
    else for (int i = 0; i < count; i++) address[i] = narrow_result(some.lanes[i]);
}
