// Tickets, by which the groups of one launch on an NVIDIA GPU learn the order in which they reach a point.

// The counter is 0 again after `count` tickets. A later taker sees what the earlier ones wrote before they took theirs.
INLINE uint take_ticket(global uint* counter, uint count) {
    uint ticket;
    __asm__ volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;" : "=r"(ticket) : "l"(counter), "r"(count - 1) : "memory");
    return ticket;
}

// The same for takers that pass no data on, which need not wait for their writes.
INLINE uint take_job(global uint* counter, uint count) {
    uint job;
    __asm__ volatile("atom.relaxed.gpu.global.inc.u32 %0, [%1], %2;" : "=r"(job) : "l"(counter), "r"(count - 1) : "memory");
    return job;
}
