// Attention for CPUs. A work-group is one work-item, which takes its task's rows BLOCK_ROWS at a time.

// Without min_vector_width, LLVM splits 512-bit vectors in two and the tile spills.
kernel __attribute__((reqd_work_group_size(1, 1, 1), min_vector_width(sizeof(Floats) * 8))) void attention(PARAMETERS) {
    const Task task = find_task(get_group_id(0), call, &g);
#if !READS_IN_PLACE
    if (has_few_rows(task.rows, &g)) {
        attend_few_rows(q + task.at.q, k + task.at.k, v + task.at.v, mask ? mask + task.at.mask : 0, out + task.at.out, &task, &g);
        return;
    }
#endif
    Panel panels[BLOCK_ROWS / PANEL_ROWS];
    Line scores[BLOCK_KEYS];
    Floats k_copy[BLOCK_KEYS * WIDEST / LANES], v_copy[BLOCK_KEYS * WIDEST / LANES];
    for (long top = 0; top < task.rows; top += BLOCK_ROWS) {
        const int rows = at_most(task.rows - top, BLOCK_ROWS);
#define each_panel(panel, row, own) \
    for (int panel = 0, row = 0, own; (own = at_most(rows - row, PANEL_ROWS)) > 0; panel++, row += PANEL_ROWS)
        each_panel(panel, row, own) open_panel(panels + panel, q + task.at.q + (top + row) * g.q.row, own, &g);
        const long end = end_of_keys(task.top + top + rows - 1, &g);
        for (long first = 0; first < end; first += BLOCK_KEYS) {
            const int keys = at_most(end - first, BLOCK_KEYS);
#define mask_at(down) (mask + task.at.mask + (top + (down)) * g.mask.row + first * g.mask.column)
            if (mask && is_excluded(mask_at(0), rows, keys, &g)) continue;
            const Block k_block = open_block((float*)k_copy, k + task.at.k + first * g.k.row, &g.k, keys, g.width);
            const Block v_block = open_block((float*)v_copy, v + task.at.v + first * g.v.row, &g.v, keys, g.value_width);
            each_panel(panel, row, own) {
                const long seen_by_all = end_of_keys(task.top + top + row, &g) - first;
                const int seen = at_most(end_of_keys(task.top + top + row + own - 1, &g) - first, keys);
                if (seen <= 0) continue;
                if (mask) read_mask(scores, mask_at(row), own, seen, &g);
                if (seen_by_all < seen) hide_later_keys(scores, mask, seen_by_all, seen);
#define attend_with(vectors) attend(panels + panel, scores, mask || seen_by_all < seen, k_block, v_block, seen, &g, vectors)
                if (TILE_VECTORS > 3 && own > 3 * LANES) attend_with(4);
                else if (TILE_VECTORS > 2 && own > 2 * LANES) attend_with(3);
                else if (own > LANES) attend_with(2);
                else attend_with(1);
            }
        }
        each_panel(panel, row, own) close_panel(panels + panel, out + task.at.out + (top + row) * g.value_width, own, g.value_width);
    }
}
