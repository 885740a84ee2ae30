// The copy that measures the memory roof: 16 bytes a thread, in whole blocks.
extern "C" __global__ void copy_cells(uint4 *__restrict__ to, const uint4 *__restrict__ from) {
    size_t cell = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    to[cell] = from[cell];
}
