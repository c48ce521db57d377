"""A plain kernel for each operation that takes one, as a user would write it."""

from kernelgate.kernels import own_kernel

PRODUCT = """
    const long item = get_global_id(0), column = item % N, row = item / N % M, matrix = item / N / M;
    WIDE sum = 0;
    for (long step = 0; step < K; step++) sum += A(matrix, row, step) * B(matrix, step, column);
    STORE(matrix, row, column, sum);
"""
REDUCTION = """
    local WIDE totals[GROUP_SIZE];
    WIDE total = NEUTRAL;
    for (long term = get_local_id(0); term < TERMS; term += GROUP_SIZE)
        total = combine(total, X(get_group_id(0), term));
    totals[get_local_id(0)] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) STORE(get_group_id(0), combine(totals[0], totals[1]));
"""
ATTENTION = """
    const long row = get_global_id(0) % M, matrix = get_global_id(0) / M;
    float total = 0, sums[VALUE_WIDTH] = {0};
    for (long key = 0; key < KEYS; key++) {
        float score = 0;
        for (long i = 0; i < WIDTH; i++) score += Q(matrix, row, i) * K(matrix, key, i);
        const float weight = weighed(score * SCALE + MASK(matrix, row, key));
        total += weight;
        for (long i = 0; i < VALUE_WIDTH; i++) sums[i] += weight * V(matrix, key, i);
    }
    for (long i = 0; i < VALUE_WIDTH; i++) STORE(matrix, row, i, sums[i] / total);
"""
UPDATE = """
    const long vector = get_global_id(0);
    for (long i = 0; i < N; i++) STORE(vector, i, alpha * X(vector, i) + Y(vector, i));
"""


def product(problem, device, body=PRODUCT):
    return own_kernel(problem, device, body, groups=problem.matrices * problem.m * problem.n)


def reduction(problem, device, body=REDUCTION):
    return own_kernel(problem, device, body, groups=problem.outputs, group_size=2)


def attention(problem, device, body=ATTENTION):
    preamble = "float weighed(float score) { return exp(score); }"
    return own_kernel(problem, device, body, groups=problem.matrices * problem.m, preamble=preamble)


def update(problem, device, body=UPDATE):
    return own_kernel(problem, device, body, groups=problem.vectors)
