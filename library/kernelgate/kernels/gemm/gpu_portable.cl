// Multiplies two staged blocks in plain OpenCL. A work-item holds ITEM_ROWS x ITEM_COLUMNS sums, both
// multiples of 4, and takes four steps along K at a time.

#define TEAM_ROWS (ROWS / ITEM_ROWS)
#define TEAM_COLUMNS (COLUMNS / ITEM_COLUMNS)
// Neighbours that read one 128-byte line of B between them.
#define SIDE_BY_SIDE (TEAM_COLUMNS < 8 ? TEAM_COLUMNS : 8)

typedef struct { Number at[ITEM_ROWS][ITEM_COLUMNS]; } Sums;

INLINE int team_row(uint member) { return member / SIDE_BY_SIDE % TEAM_ROWS; }
INLINE int team_column(uint member) { return member % SIDE_BY_SIDE + member / (SIDE_BY_SIDE * TEAM_ROWS) * SIDE_BY_SIDE; }

// The i-th row or column of the member at `seat`. Members take turns by lines, or by quads within a line.
INLINE int owned(int i, int seat, const int seats, const bool runs_along_k) {
    return runs_along_k ? i * seats + seat : (i / 4 * seats + seat) * 4 + i % 4;
}

INLINE Number read_number(Input value, const Operand* operand) {
#if PARTS == 2
    return (Number)(value.x, operand->conjugates ? -value.y : value.y);
#else
    return extend_sign(widen(value), operand->sign_bit);
#endif
}

// Four of a member's rows or columns from the `first` on, by four steps from k on.
INLINE void read_square(Number square[4][4], local const uchar* block, const Operand* operand, int first, int k, int seat,
                        const int size, const int seats, const bool runs_along_k) {
    const int pitch = packet_place(1, 0, LINE_PACKETS(size, runs_along_k)) / INPUT_BYTES;
#pragma unroll
    for (int line = 0; line < 4; line++) {
        const int at = runs_along_k ? owned(first + line, seat, seats, true) * pitch + k
                                    : (k + line) * pitch + owned(first, seat, seats, false);
        Input values[4];
        load_four(local, ELEMENT, (local const Input*)block + at, values);
#pragma unroll
        for (int i = 0; i < 4; i++) square[runs_along_k ? line : i][runs_along_k ? i : line] = read_number(values[i], operand);
    }
}

INLINE void multiply(Sums* sums, local const uchar* a_block, local const uchar* b_block, int first, uint member,
                     const Geometry* g) {
#pragma unroll
    for (int k = 0; k < SLICE_DEPTH; k += 4) {
        Number a[ITEM_ROWS][4], b[ITEM_COLUMNS][4];
#pragma unroll
        for (int i = 0; i < ITEM_ROWS; i += 4) {
            read_square(a + i, a_block, &g->a, i, first + k, team_row(member), ROWS, TEAM_ROWS, A_RUNS_ALONG_K);
        }
#pragma unroll
        for (int j = 0; j < ITEM_COLUMNS; j += 4) {
            read_square(b + j, b_block, &g->b, j, first + k, team_column(member), COLUMNS, TEAM_COLUMNS, B_RUNS_ALONG_K);
        }
#pragma unroll
        for (int step = 0; step < 4; step++) {
#pragma unroll
            for (int i = 0; i < ITEM_ROWS; i++) {
#pragma unroll
                for (int j = 0; j < ITEM_COLUMNS; j++) sums->at[i][j] = multiply_add(a[i][step], b[j][step], sums->at[i][j]);
            }
        }
    }
}

// Writes the member's sums for MEETING_ROWS rows of the block, from `top` on.
INLINE void deposit(local Number* meeting, const Sums* sums, int top, uint member) {
#pragma unroll
    for (int i = 0; i < ITEM_ROWS; i++) {
        const uint row = owned(i, team_row(member), TEAM_ROWS, A_RUNS_ALONG_K) - top;
        if (row >= MEETING_ROWS) continue;
#pragma unroll
        for (int j = 0; j < ITEM_COLUMNS; j += B_RUNS_ALONG_K ? 1 : 4) {
            local Number* target = meeting + row * MEETING_PITCH + owned(j, team_column(member), TEAM_COLUMNS, B_RUNS_ALONG_K);
            if (B_RUNS_ALONG_K) *target = sums->at[i][j];
            else store_four(local, WIDE, target, sums->at[i] + j);
        }
    }
}
