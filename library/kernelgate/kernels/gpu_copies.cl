// Moves numbers of the type Input, each INPUT_BYTES long: 16-byte packets into a ring of STAGES buffers in
// local memory, and fours in and out of registers.

#define PACKET_NUMBERS (16 / INPUT_BYTES)

// With one instruction where the four fit a packet, for which `address` is aligned to them.
#if INPUT_BYTES <= 4
#define load_four(space, type, address, target) { \
        const JOIN(type, 4) four = *(space const JOIN(type, 4)*)(address); \
        (target)[0] = four.x, (target)[1] = four.y, (target)[2] = four.z, (target)[3] = four.w; \
    }
#define store_four(space, type, address, source) \
    *(space JOIN(type, 4)*)(address) = (JOIN(type, 4))((source)[0], (source)[1], (source)[2], (source)[3])
#else
#define copy_four(target, source) \
    (target)[0] = (source)[0], (target)[1] = (source)[1], (target)[2] = (source)[2], (target)[3] = (source)[3]
#define load_four(space, type, address, target) copy_four(target, address)
#define store_four(space, type, address, source) copy_four(address, source)
#endif

#if COPIES_ASYNCHRONOUSLY
#define TEXT_(value) #value
#define TEXT(value) TEXT_(value)
// Reads `bytes`, which is the number's size or 0, and fills the rest with zeros.
#define copy_number(target, source, bytes) \
    __asm__ volatile("cp.async.ca.shared.global [%0], [%1], " TEXT(INPUT_BYTES) ", %2;" \
                     ::"r"((uint)(size_t)(target)), "l"(source), "r"(bytes) : "memory")
#define copy_whole_packet(target, source) \
    __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"((uint)(size_t)(target)), "l"(source) : "memory")
#define close_copies() __asm__ volatile("cp.async.commit_group;" ::: "memory")
#define await_copies() __asm__ volatile("cp.async.wait_group " TEXT(STAGES - 2) ";" ::: "memory")
#else
#define copy_whole_packet(target, source) (*(local uint4*)(target) = *(global const uint4*)(source))
#define close_copies()
#define await_copies()
#endif

// `count` numbers that are `step` apart, and zeros after them.
INLINE void gather_packet(local uchar* target, global const Input* source, long step, int count) {
#if INPUT_BYTES < 4
    uint words[4] = {0, 0, 0, 0};
#pragma unroll
    for (int i = 0; i < PACKET_NUMBERS; i++, source += step) {
        words[i * INPUT_BYTES / 4] |= (uint)(i < count ? *source : 0) << i * INPUT_BYTES % 4 * 8;
    }
    *(local uint4*)target = (uint4)(words[0], words[1], words[2], words[3]);
#else
#pragma unroll
    for (int i = 0; i < PACKET_NUMBERS; i++, source += step, target += INPUT_BYTES) {
#if COPIES_ASYNCHRONOUSLY
        copy_number(target, source, i < count ? INPUT_BYTES : 0);
#else
        *(local Input*)target = i < count ? *source : (Input)0;
#endif
    }
#endif
}

// The same, from a packet boundary and with a step of 1.
INLINE void copy_packet(local uchar* target, global const Input* source, int count) {
#if COPIES_ASYNCHRONOUSLY
    __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                     ::"r"((uint)(size_t)target), "l"(source), "r"(count * INPUT_BYTES) : "memory");
#else
    if (count == PACKET_NUMBERS) copy_whole_packet(target, source);
    else gather_packet(target, source, 1, count);
#endif
}
