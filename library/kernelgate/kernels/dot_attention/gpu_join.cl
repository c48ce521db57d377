// Finishes the rows whose keys were shared among groups. A work-item makes four columns of one row.

kernel void join(global const float* partials, global RESULT* out, const long out_start, const Geometry g) {
    const uint row = (uint)get_global_id(0) / (VALUE_WIDTH / 4), column = (uint)get_global_id(0) % (VALUE_WIDTH / 4) * 4;
    if (row >= g.matrices * g.m) return;
    partials += row * g.parts * PARTIAL_FLOATS;
    float largest = NO_SCORE, total = 0;
    float4 sums = 0;
#pragma unroll 8
    for (int part = 0; part < (int)g.parts; part++, partials += PARTIAL_FLOATS) {
        const float2 own = *(global const float2*)(partials + VALUE_WIDTH);
        const float now = fmax(largest, own.x);
        const float decay = weight_of((largest - now) * TO_EXPONENT), weight = weight_of((own.x - now) * TO_EXPONENT);
        sums = sums * decay + *(global const float4*)(partials + column) * weight;
        largest = now, total = total * decay + own.y * weight;
    }
    sums *= reciprocal_of_total(total);
    const float values[4] = {sums.x, sums.y, sums.z, sums.w};
    each(i, 4) if (column + i < g.value_width) store_result(out + out_start + row * g.value_width + column + i, values[i]);
}
