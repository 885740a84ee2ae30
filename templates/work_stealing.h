// Shares pieces of work among threads. Each owner has an equal run of them, whose memory lies near it. Cores
// differ in speed, by design or because they are shared, so one that has finished helps the others.
#pragma once

// How many of an owner's pieces have been taken. Each count starts at 0, in a cache line of its own.
typedef int sc_claims[16];

// The next piece for `owner`, or -1 if none is left. `*helped` starts at 0.
static inline __attribute__((unused)) int sc_next_piece(sc_claims *claims, int owners, int pieces, int owner,
                                                        int *helped) {
    for (; *helped < (pieces > owners ? owners : 1); ++*helped) {
        const long long other = (owner + *helped) % owners;
        const int first = (int)(pieces * other / owners), end = (int)(pieces * (other + 1) / owners);
        const int piece = first + __atomic_fetch_add(claims[other], 1, __ATOMIC_RELAXED);
        if (piece < end) return piece;
    }
    return -1;
}
