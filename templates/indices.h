// Indices and the language's `random`, on plain values.

SC_FUNCTION int sc_min(int a, int b) { return a < b ? a : b; }
SC_FUNCTION int sc_max(int a, int b) { return a > b ? a : b; }

SC_FUNCTION int sc_abs(int a) { return a < 0 ? -a : a; }

// Takes the divisor's sign.
SC_FUNCTION int sc_mod(int a, int b) {
    const int rest = a % b;
    return rest != 0 && (rest ^ b) < 0 ? rest + b : rest;
}

// For a turn that is not negative, or a depth that is a power of two.
SC_FUNCTION int sc_slot(int turn, int depth) { return (int)((unsigned)turn % (unsigned)depth); }

SC_FUNCTION int sc_wrap(int index, int count) {
    return (unsigned)index < (unsigned)count ? index : sc_mod(index, count);
}

SC_FUNCTION unsigned sc_least(unsigned a, unsigned b) { return a < b ? a : b; }

// For an index at most `count` beyond an end. Any other comes to `last`, so that it is safe to load.
SC_FUNCTION int sc_wrap_once(int index, int count, int last) {
    const unsigned at = (unsigned)index, around = sc_least(at + (unsigned)count, at - (unsigned)count);
    return (int)sc_least(sc_least(at, around), (unsigned)last);
}

// One step of SplitMix64.
SC_FUNCTION sc_bits sc_mix(sc_bits z) {
    z += (sc_bits)0x9e3779b97f4a7c15U;
    z = (z ^ (z >> 30)) * (sc_bits)0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27)) * (sc_bits)0x94d049bb133111ebU;
    return z ^ (z >> 31);
}

SC_FUNCTION float sc_random(sc_wide seed, int ix, int iy, int iz, int nx, int ny) {
    const sc_bits cell = (sc_bits)ix + (sc_bits)nx * ((sc_bits)iy + (sc_bits)ny * (sc_bits)iz);
    return (float)(int)(sc_mix(sc_mix((sc_bits)seed) + cell) >> 40) * (1.0f / 16777216);
}

SC_FUNCTION float sc_coarse_random(sc_wide seed, int ix, int iy, int iz, int nx, int ny) {
    const unsigned cell = (unsigned)ix + (unsigned)nx * ((unsigned)iy + (unsigned)ny * (unsigned)iz);
    unsigned z = cell * 0x9e3779b1U + (unsigned)seed * 0x85ebca6bU + (unsigned)((sc_bits)seed >> 32);
    z = (z ^ (z >> 16)) * 0x7feb352dU;
    z = (z ^ (z >> 15)) * 0x846ca68bU;
    return (float)(int)(z >> 19) * (1.0f / 8192);
}
