// Products of 16-bit floats by a warpgroup (wgmma), which run on while it goes ahead. hopper.py writes a macro
// for each size.

// The PTX manual's matrix descriptor, for steps `k` to k + 16 of a block. Where the lines run across K, the
// block is a row of panels, each `depth` lines high.
INLINE ulong describe_block(uint block, const int k, const int depth, const bool runs_along_k) {
    const uint start = (block & 0x3FFFF) / 16 + k * (runs_along_k ? 2 : LINE_BYTES) / 16;
    const uint to_next_panel = runs_along_k ? 1 : depth * LINE_BYTES / 16, swizzles = 1u << 30;
    return upsample(swizzles | SWIZZLE_BYTES / 16, start + (to_next_panel << 16));
}

#define open_products() __asm__ volatile(HOPPER "wgmma.fence.sync.aligned;" ::: "memory")
#define close_products() __asm__ volatile(HOPPER "wgmma.commit_group.sync.aligned;" ::: "memory")
#define await_products(last) __asm__ volatile(HOPPER "wgmma.wait_group.sync.aligned " #last ";" ::: "memory")

// Keeps the compiler from moving a use of the sums across the nearest of those three.
#define pin(sums, count) each(pinned, count) __asm__ volatile("" : "+f"((sums)[pinned])::"memory")

// A warp holds WARP_ROWS rows of sums. Of each 8 columns, a lane has two neighbours in row lane / 4, and then the
// same two eight rows down.
#define WARP_ROWS 16
#define PANEL_SUMS (PANEL_WIDTH / 2)

// Narrows a warp's sums, a panel at a time, into the two halves of its STAGING_BYTES by turns. The copy engine
// stores each panel while the warp goes on. The tensor is `width` wide, and its boxes are WARP_ROWS high.
INLINE void store_panels(const float* sums, const int columns, int width, global const uchar* map, Corner corner, uint staging,
                         uint* used_half) {
    const uint lane = get_local_id(0) % 32;
    each(panel, (columns + PANEL_WIDTH - 1) / PANEL_WIDTH) if (corner.x + panel * PANEL_WIDTH < width) {
        const uint box = staging + (*used_half ^= STAGING_BYTES / 2);
        if (!lane) await_stores(1);
        sync_warp();
        each(j, PANEL_WIDTH / 16) if (panel * PANEL_WIDTH + 16 * j < columns) {
            const float* own = sums + panel * PANEL_SUMS + 8 * j;
            __asm__ volatile(HOPPER "stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
                             ::"r"(box + lane % 16 * LINE_BYTES + ((2 * j + lane / 16) ^ lane % 8) * 16),
                             "r"(narrow_pair(own[0], own[1])), "r"(narrow_pair(own[2], own[3])),
                             "r"(narrow_pair(own[4], own[5])), "r"(narrow_pair(own[6], own[7])) : "memory");
        }
        __asm__ volatile(HOPPER "fence.proxy.async.shared::cta;" ::: "memory");
        sync_warp();
        if (!lane) {
            __asm__ volatile(HOPPER "cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%0, {%1, %2, %3, %4}], [%5];"
                             ::"l"(map), "r"(corner.x + panel * PANEL_WIDTH), "r"(corner.y), "r"(corner.z), "r"(corner.w), "r"(box)
                             : "memory");
            close_stores();
        }
    }
}
