// Finishes the rows whose keys were shared among groups. A work-item makes four columns of one row.

// `index` counts fours through all rows.
INLINE void join_four(uint index, global const float* partials, global RESULT* out, const Geometry* g, float to_exponent) {
    const uint row = index / (VALUE_WIDTH / 4), column = index % (VALUE_WIDTH / 4) * 4;
    partials += row * g->parts * PARTIAL_FLOATS;
    float largest = NO_SCORE, total = 0;
    float4 sums = 0;
#pragma unroll 8
    for (int part = 0; part < (int)g->parts; part++, partials += PARTIAL_FLOATS) {
        const float2 own = *(global const float2*)(partials + VALUE_WIDTH);
        const float now = fmax(largest, own.x);
        const float decay = weight_of((largest - now) * to_exponent), weight = weight_of((own.x - now) * to_exponent);
        sums = sums * decay + *(global const float4*)(partials + column) * weight;
        largest = now, total = total * decay + own.y * weight;
    }
    sums *= reciprocal_of_total(total);
    const float values[4] = {sums.x, sums.y, sums.z, sums.w};
    each(i, 4) if (column + i < g->value_width) store_result(out + row * g->value_width + column + i, values[i]);
}

kernel void join(global const float* partials, global RESULT* out, const long out_start, const Geometry g) {
    if (get_global_id(0) < g.matrices * g.m * (VALUE_WIDTH / 4)) join_four(get_global_id(0), partials, out + out_start, &g, TO_EXPONENT);
}
