// Hopper's tensor copies (TMA). They move a box of one panel's width, read zeros past the tensor's ends, and write
// nothing there.

#define MAP_BYTES 128

// The first column and row of a tile, or of a warp's part of it, and the matrix's place on the two outer axes.
typedef int4 Corner;

// A tensor's axes: along a line, across the lines, and two outer ones. Strides count numbers, and make multiples of 16 bytes.
typedef struct {
    global const void* origin;
    uint sizes[4];
    long strides[3];
    uint box_lines;
} Tensor;

#define set_field(field, at, value) \
    __asm__ volatile(HOPPER "tensormap.replace.tile." field ".shared::cta.b1024.b32 [%0], " value ";" ::"r"(at) : "memory")
#define set_axis(field, at, axis, value) \
    __asm__ volatile(HOPPER "tensormap.replace.tile." field ".shared::cta.b1024.b32 [%0], " #axis ", %1;" ::"r"(at), "r"(value) : "memory")
#define set_extents(at, axis, size, box) \
    set_axis("global_dim", at, axis, size); set_axis("box_dim", at, axis, box); set_axis("element_stride", at, axis, 1)
#define set_stride(at, axis, numbers) \
    __asm__ volatile(HOPPER "tensormap.replace.tile.global_stride.shared::cta.b1024.b64 [%0], " #axis ", %1;" \
                     ::"r"(at), "l"(INPUT_BYTES * (numbers)) : "memory")

// The launcher's workspace holds the counters, and then each group's maps.
INLINE global uchar* own_maps(global uint* workspace) {
    return (global uchar*)(workspace + TICKET_COUNTERS) + get_group_id(0) * MAPS_A_GROUP * MAP_BYTES;
}

// One warp drafts the map in local memory and writes it out. The host cannot: OpenCL hides a buffer's address.
INLINE void write_map(global uchar* map, uint draft, const Tensor* tensor) {
    const uint lane = get_local_id(0) % 32;
    __asm__ volatile("st.shared.b32 [%0], 0;" ::"r"(draft + 4 * lane) : "memory");
    sync_warp();
    if (!lane) {
        __asm__ volatile(HOPPER "tensormap.replace.tile.global_address.shared::cta.b1024.b64 [%0], %1;"
                         ::"r"(draft), "l"(tensor->origin) : "memory");
        set_field("rank", draft, "3");  // Counted from 0.
        set_extents(draft, 0, tensor->sizes[0], PANEL_WIDTH);
        set_extents(draft, 1, tensor->sizes[1], tensor->box_lines);
        set_extents(draft, 2, tensor->sizes[2], 1);
        set_extents(draft, 3, tensor->sizes[3], 1);
        set_stride(draft, 0, tensor->strides[0]);
        set_stride(draft, 1, tensor->strides[1]);
        set_stride(draft, 2, tensor->strides[2]);
#if INPUT_BYTES == 2
        set_field("elemtype", draft, "1");  // u16
        set_field("swizzle_mode", draft, "3");  // 128 bytes.
#else
        set_field("elemtype", draft, "2");  // u32
        set_field("swizzle_mode", draft, "0");  // None.
#endif
        set_field("interleave_layout", draft, "0");  // None.
        set_field("fill_mode", draft, "0");          // Zeros.
    }
    sync_warp();
    __asm__ volatile(HOPPER "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%0], [%1], 128;"
                     ::"l"(map), "r"(draft) : "memory");
}

INLINE void close_stores(void) { __asm__ volatile(HOPPER "cp.async.bulk.commit_group;" ::: "memory"); }

// Until all but the last few stores have read their local memory.
#define await_stores(last) __asm__ volatile(HOPPER "cp.async.bulk.wait_group.read " #last ";" ::: "memory")

// Before a work-item first uses them. The copy engine may hold an earlier launch's maps from the same addresses.
INLINE void acquire_maps(global const uchar* maps, const int count) {
    each(i, count) __asm__ volatile(HOPPER "fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(maps + i * MAP_BYTES) : "memory");
    // Some versions of ptxas do not wait for that fence unless this follows, as Triton's authors found.
    close_stores();
    await_stores(0);
}

// `filled` is the barrier that counts its bytes.
INLINE void load_box(uint target, global const uchar* map, int4 at, uint filled) {
    __asm__ volatile(HOPPER "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4, %5}], [%6];"
                     ::"r"(target), "l"(map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w), "r"(filled) : "memory");
}
