// For the unfused variant: sets to minus infinity the scores that a boolean mask or causality excludes.
// A work-group takes its task's rows, and its work-items take turns at the keys.

kernel void exclude(global const Mask* mask, global RESULT* scores, const Call call, const Geometry g) {
    const Task task = find_task(get_group_id(0), call, &g);
    for (long row = 0; row < task.rows; row++) {
        const long end = end_of_keys(task.top + row, &g);
        for (long key = (mask ? 0 : end) + get_local_id(0); key < g.keys; key += get_local_size(0)) {
            if (key >= end || !mask[task.at.mask + row * g.mask.row + key * g.mask.column]) {
                scores[(task.first_row + row) * g.keys + key] = narrow(-INFINITY);
            }
        }
    }
}
