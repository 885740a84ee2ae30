// Rules of thumb for a CPU's caches and threads.
#pragma once
#include "templates/rule.h"

enum { SC_SMALL_CACHE_BYTES = 1 << 20 }; // of one core

// These count elements. Rows a multiple of SC_CLASHING_ROW apart would crowd a few of a cache's sets.
enum { SC_ROW_MULTIPLE = 16, SC_CLASHING_ROW = 256 };

SC_RULE long long sc_padded_row(long long elements, int clashing) {
    return elements % clashing == 0 ? elements + SC_ROW_MULTIPLE : elements;
}

// Likewise a large plane is moved off a whole or a half page, to about a third.
SC_RULE long long sc_padded_plane(long long elements) {
    enum { sc_large = 16 << 10, sc_half_page = 32, sc_third = 21 }; // the last two count SC_ROW_MULTIPLEs
    const long long phase = elements / SC_ROW_MULTIPLE % sc_half_page;
    if (elements < sc_large || (phase >= 8 && phase <= 24)) return elements;
    return elements + (sc_third - phase + sc_half_page) % sc_half_page * SC_ROW_MULTIPLE;
}

// Stores bypass the cache if this holds. Other programs share the last caches, but not the cores' own.
SC_RULE int sc_outgrows_caches(double bytes, double all_own_bytes, double all_last_bytes) {
    return bytes > 0.75 * all_last_bytes && bytes > 1.5 * all_own_bytes;
}

// What a block of rows may fill, given a core's own cache and its share of the last. Where its own is small
// the last one is quick, and thin blocks would cost more than it does.
SC_RULE long long sc_block_bytes(long long own, long long share) {
    if (own > SC_SMALL_CACHE_BYTES || share / 4 < own / 2) return own / 2;
    return share / 4 < 2 * own ? share / 4 : 2 * own;
}

// The rows of such a block, for a stencil whose planes need `row_bytes` for each row.
SC_RULE int sc_block_rows(long long own, long long share, long long row_bytes, int radius) {
    const long long rows = sc_block_bytes(own, share) / row_bytes - 2LL * radius,
                    least = radius ? 4 * radius : 1;
    return (int)(rows < least ? least : rows < 1 << 30 ? rows : 1 << 30);
}

// It gives all or one, since counts in between would make OpenMP end and start threads at each change.
SC_RULE int sc_threads_worth_waking(double bytes, int threads) {
    return bytes >= (192 << 10) && bytes >= (double)threads * (16 << 10) ? threads : 1;
}
