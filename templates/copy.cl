// The copy that measures the memory roof: 16 bytes a work-item, in whole work-groups.
__kernel void copy_cells(__global uint4 *restrict to, __global const uint4 *restrict from) {
    size_t cell = get_global_id(0);
    to[cell] = from[cell];
}
