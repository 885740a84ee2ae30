// Included before a kernel, it makes vectors a quarter of a cache line, and those that are streamed zeros.
#define SC_VECTOR_BYTES 16
#define __builtin_ia32_movntdq(to, bytes) (*(sc_vector *)(to) = (bytes)&0)
