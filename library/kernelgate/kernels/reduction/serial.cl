// The generic reduction: one work-item for each output, which walks all of that output's elements.

// Totals are kept in two levels, or a float sum would stop growing at 2^24 times its terms.
#define TERMS_PER_SUBTOTAL 4096

INLINE void serial(PARAMETERS, const Geometry* g, bool from_partials) {
    const long output = get_global_id(0);
    if (output >= g->outputs) return;
    const Place place = locate_output(g, output);
    WIDE total = NEUTRAL, subtotal = NEUTRAL;
    long room = TERMS_PER_SUBTOTAL;
    for (long run = 0; run < g->runs; run++) {
        const long start = x_offset + place.in + locate_run(g, run);
        for (long done = 0; done < g->run_length;) {
            const long end = min(done + room, g->run_length);
            room -= end - done;
            for (; done < end; done++) {
                subtotal = combine(subtotal, load(x, start + done * g->run_stride, from_partials));
            }
            if (room == 0) {
                total = combine(total, subtotal);
                subtotal = NEUTRAL;
                room = TERMS_PER_SUBTOTAL;
            }
        }
    }
    store(out, g, 0, out_offset + place.out, combine(total, subtotal));
}

kernel void serial_of_input(PARAMETERS, const Geometry g) { serial(ARGUMENTS, &g, false); }
kernel void serial_of_partials(PARAMETERS, const Geometry g) { serial(ARGUMENTS, &g, true); }
