// A warp-specialised work-group on Hopper: its roles, its local memory, and the barriers of its ring of buffers.
// runtime/ptx.py says why these instructions stand behind a mark.
//
// Local memory goes by its 32-bit addresses here. It holds matrices as panels: lines of PANEL_WIDTH numbers, from
// a multiple of SWIZZLE_BYTES on. Those of 16-bit floats have the 128-byte swizzle.

#define HOPPER "//sm_90a "
#define LINE_BYTES 128
#define PANEL_WIDTH (LINE_BYTES / INPUT_BYTES)
#define SWIZZLE_BYTES 1024

#define each(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)
#define sync_warp() __asm__ volatile("bar.warp.sync -1;" ::: "memory")

// The group's LOCAL_BYTES, less up to SWIZZLE_BYTES. Only sm_90a may declare more than 48 KiB.
INLINE uint open_local_memory(void) {
    uint start;
    __asm__ volatile(HOPPER ".shared .align 128 .b8 hopper_local[%1]; mov.u32 %0, hopper_local;" : "=r"(start) : "n"(LOCAL_BYTES));
    return (start + SWIZZLE_BYTES - 1) & -SWIZZLE_BYTES;
}

INLINE uint from_first_lane(uint value) {
    __asm__ volatile("shfl.sync.idx.b32 %0, %0, 0, 31, -1;" : "+r"(value));
    return value;
}

// By way of a shuffle, so that the assembler knows it to be the same in all lanes.
INLINE uint own_warp(void) { return from_first_lane((uint)get_local_id(0) / 32); }

// A group is CONSUMERS warpgroups that multiply, and last the producer's, which needs few registers and gives
// them the rest. With one consumer, each work-item has all that it can use.
#define CONSUMER_WARPS (4 * CONSUMERS)
#define GROUP_SIZE (128 * (CONSUMERS + 1))
#if CONSUMERS > 1
#define set_registers(change, count) __asm__ volatile(HOPPER "setmaxnreg." change ".sync.aligned.u32 %0;" ::"n"(count))
#else
#define set_registers(change, count)
#endif
#define become_producer() set_registers("dec", CONSUMERS == 2 ? 40 : 32)
#define become_consumer() set_registers("inc", CONSUMERS == 2 ? 232 : 160)

// Barriers. One completes a phase when its arrivals are in, and so are the bytes that it was told to expect.

INLINE void open_barrier(uint at, uint arrivals) {
    __asm__ volatile(HOPPER "mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(at), "r"(arrivals) : "memory");
}

INLINE void await_phase(uint at, uint parity) {
    __asm__ volatile(HOPPER "{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; @!done bra again; }"
                     ::"r"(at), "r"(parity) : "memory");
}

// For a whole warp.
INLINE void arrive_once(uint at) {
    if (get_local_id(0) % 32) return;
    __asm__ volatile(HOPPER "mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(at) : "memory");
}

INLINE void arrive_expecting(uint at, uint bytes) {
    __asm__ volatile(HOPPER "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(at), "r"(bytes) : "memory");
}

// STAGES buffers of STAGE_BYTES, which the producer fills and the consumers read in the same order. Each has two
// barriers: `filled` counts its bytes, and `emptied` the warps that have done with it.
typedef struct { uint buffers, barriers, slot, parity; } Ring;

INLINE uint current_buffer(const Ring* ring) { return ring->buffers + ring->slot * STAGE_BYTES; }
INLINE uint filled(const Ring* ring, uint slot) { return ring->barriers + 16 * slot; }
INLINE uint emptied(const Ring* ring, uint slot) { return filled(ring, slot) + 8; }

INLINE void advance(Ring* ring) {
    if (++ring->slot == STAGES) ring->slot = 0, ring->parity ^= 1;
}

INLINE void open_slot(const Ring* ring, uint slot) {
    open_barrier(filled(ring, slot), 1);
    open_barrier(emptied(ring, slot), CONSUMER_WARPS);
    __asm__ volatile(HOPPER "fence.mbarrier_init.release.cluster;" ::: "memory");
}

// The producer waits until the current buffer is free, and gets the barrier that will count its bytes.
INLINE uint claim_buffer(const Ring* ring, uint bytes) {
    await_phase(emptied(ring, ring->slot), ring->parity ^ 1);
    arrive_expecting(filled(ring, ring->slot), bytes);
    return filled(ring, ring->slot);
}

INLINE uint await_buffer(const Ring* ring) {
    await_phase(filled(ring, ring->slot), ring->parity);
    return current_buffer(ring);
}

INLINE void release_buffer(const Ring* ring, uint slot) { arrive_once(emptied(ring, slot)); }
