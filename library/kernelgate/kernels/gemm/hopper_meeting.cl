// Adds up the sums of the groups that share a tile of the Hopper form.

#define PARTIAL_QUADS (32 * SUMS / 4)

// After the warp's writes, and before its reads.
INLINE uint take_warp_ticket(global uint* counter, uint count) {
    uint ticket = 0;
    sync_warp();
    if (get_local_id(0) % 32 == 0) ticket = take_ticket(counter, count);
    sync_warp();
    return from_first_lane(ticket);
}

// Each part's warp leaves its sums in `partials` and takes a ticket. The one that comes last gets true, and the
// total. No warp waits for another, and the order of the sum does not depend on which came last.
INLINE bool meet(float* sums, global float4* partials, global uint* ticket, uint part, uint parts) {
    partials += get_local_id(0) % 32;
    each(j, SUMS / 4) {
        const float* own = sums + 4 * j;
        partials[part * PARTIAL_QUADS + 32 * j] = (float4)(own[in_quad(0)], own[in_quad(1)], own[in_quad(2)], own[in_quad(3)]);
    }
    if (take_warp_ticket(ticket, parts) != parts - 1) return false;
    each(i, SUMS) sums[i] = 0;
#pragma unroll 1
    for (uint other = 0; other < parts; other++, partials += PARTIAL_QUADS) {
        each(j, SUMS / 4) {
            float term[4];
            __asm__ volatile("ld.global.cg.v4.f32 {%0, %1, %2, %3}, [%4];"
                             : "=f"(term[0]), "=f"(term[1]), "=f"(term[2]), "=f"(term[3]) : "l"(partials + 32 * j) : "memory");
            each(i, 4) sums[4 * j + in_quad(i)] += term[i];
        }
    }
    return true;
}
