// ---- A group of threads for each tile of a range

typedef struct {
    sc_entry entry;
    int tile[3], threads, shared_bytes;
} sc_kernel;

// Whether a thread may move `cells` neighbours in one access.
SC_HOST_FUNCTION int sc_rows_divide(int64_t nx, sc_layout layout, int cells) {
    return nx % cells == 0 && layout.stride[1] % cells == 0 && layout.stride[2] % cells == 0;
}

SC_HOST_FUNCTION void sc_launch_groups(sc_call *call, const sc_kernel *kernel, const int groups[3],
                                       sc_argument *arguments, int count);

// A device takes only so many groups at once.
SC_HOST_FUNCTION void sc_launch(sc_call *call, const sc_kernel *kernel, const sc_range *range,
                                sc_argument *arguments, int count) {
    if (sc_cells_in(range) == 0) return;
    const int most[3] = {(1 << 30) / kernel->threads, 65535, 65535};
    int begin[3], end[3], first[3], groups[3];
    for (int axis = 0; axis < 3; axis++) {
        begin[axis] = range->low[axis] / kernel->tile[axis];
        end[axis] = (range->high[axis] - 1) / kernel->tile[axis] + 1;
    }
    for (first[2] = begin[2]; first[2] < end[2]; first[2] += most[2])
        for (first[1] = begin[1]; first[1] < end[1]; first[1] += most[1])
            for (first[0] = begin[0]; first[0] < end[0] && call->status == 0; first[0] += most[0]) {
                for (int axis = 0; axis < 3; axis++) {
                    groups[axis] = (int)fmin(end[axis] - first[axis], most[axis]);
                    sc_fill_in(arguments, count, SC_FIRST_TILE + axis, sc_int(first[axis]));
                }
                sc_launch_groups(call, kernel, groups, arguments, count);
            }
}
