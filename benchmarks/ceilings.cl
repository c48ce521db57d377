// The simplest kernels that saturate a device's memory and its arithmetic units.
// Each work-item has its own SPAN float4s to copy, or its own CHAINS sums of type VECTOR to keep up.

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

kernel void copy(global const float4* restrict source, global float4* restrict target) {
    const size_t first = get_global_id(0) * SPAN;
#ifdef __x86_64__
    // Four streams, and stores that do not first read the line that they replace.
    for (int line = 0; line < SPAN / 4; line += 4) {
#pragma unroll
        for (int i = 0; i < 16; i++) {
            const size_t at = first + i / 4 * (SPAN / 4) + line + i % 4;
            __builtin_nontemporal_store(source[at], target + at);
        }
    }
#else
    for (int i = 0; i < SPAN; i++) target[first + i] = source[first + i];
#endif
}

// With a factor of 1, every lane of every sum ends at `steps` above where it began.
kernel __attribute__((min_vector_width(sizeof(VECTOR) * 8)))
void multiply_add(global SCALAR* out, SCALAR factor, int steps) {
    VECTOR sums[CHAINS];
#pragma unroll
    for (int chain = 0; chain < CHAINS; chain++) sums[chain] = ((global const VECTOR*)out)[chain];
#pragma unroll 16
    for (int step = 0; step < steps; step++) {
#pragma unroll
        for (int chain = 0; chain < CHAINS; chain++) sums[chain] = sums[chain] * factor + factor;
    }
#pragma unroll
    for (int chain = 1; chain < CHAINS; chain++) sums[0] += sums[chain];
    ((global VECTOR*)out)[CHAINS + get_global_id(0)] = sums[0];
}

#if HAS_WGMMA
// The same on Hopper's tensor cores: in bfloat16, 16 ones times 16 eighths add 2 to each of a warpgroup's 64 x 192 sums.
// That is the work of two steps below. HOPPER and `multiply_registers` come from the library.
#define PTX_TYPE "bf16"
#define SUMS (8 * CHAINS)
#define PANEL_BYTES 2048

kernel void multiply_matrices(global float* out, float factor, int steps) {
    local uint block[3 * PANEL_BYTES / 4] __attribute__((aligned(1024)));
    for (int i = get_local_id(0); i < 3 * PANEL_BYTES / 4; i += get_local_size(0)) block[i] = (as_uint(factor / 8) >> 16) * 0x10001;
    __asm__ volatile(HOPPER "fence.proxy.async.shared::cta;" ::"r"((uint)(size_t)block) : "memory");
    barrier(CLK_LOCAL_MEM_FENCE);
    const uint one = (as_uint(factor) >> 16) * 0x10001, ones[4] = {one, one, one, one};
    const ulong described = (uint)(size_t)block / 16 | PANEL_BYTES / 16 << 16 | 1024UL / 16 << 32 | 1UL << 62;
    float sums[SUMS], total = 0;
#pragma unroll
    for (int i = 0; i < SUMS; i++) sums[i] = out[i / 8];
#pragma unroll 1
    for (int step = 0; step < steps; step += 32) {
        __asm__ volatile(HOPPER "wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
        for (int i = 0; i < 16; i++) multiply_registers(sums, ones, described);
        __asm__ volatile(HOPPER "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
    }
#pragma unroll
    for (int i = 0; i < SUMS; i++) {
        __asm__ volatile("" : "+f"(sums[i])::"memory");
        total += sums[i];
    }
    out[CHAINS + get_global_id(0)] = total / 8;
}
#elif HAS_TENSOR_CORES
// The same on NVIDIA's other tensor cores: in bfloat16, 16 ones times 16 sixteenths add 1 to each sum.
kernel void multiply_matrices(global float* out, float factor, int steps) {
    const uint ones = (as_uint(factor) >> 16) * 0x10001, sixteenths = (as_uint(factor / 16) >> 16) * 0x10001;
    float sums[CHAINS][4];
#pragma unroll
    for (int i = 0; i < 4 * CHAINS; i++) sums[i / 4][i % 4] = out[i / 4];
#pragma unroll 4
    for (int step = 0; step < steps; step++) {
#pragma unroll
        for (int chain = 0; chain < CHAINS; chain++) {
            __asm__ volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
                             "{%0, %1, %2, %3}, {%4, %4, %4, %4}, {%5, %5}, {%0, %1, %2, %3};"
                             : "+f"(sums[chain][0]), "+f"(sums[chain][1]), "+f"(sums[chain][2]), "+f"(sums[chain][3])
                             : "r"(ones), "r"(sixteenths));
        }
    }
    float total = 0;
#pragma unroll
    for (int i = 0; i < 4 * CHAINS; i++) total += sums[i / 4][i % 4];
    out[CHAINS + get_global_id(0)] = total / 4;
}
#endif
