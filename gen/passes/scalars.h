// What the passes can tell about scalars, whose values they do not know.
#pragma once

#include "gen/passes/pass.h"

// (1 - omega) w + omega w - w is zero, though not in floating point. To see that, a scalar is worked out
// modulo a large prime, with an arbitrary value for all but exact constants and arithmetic. That residue is
// its fingerprint, and two scalars with one fingerprint are equal whatever the parameters are.
typedef uint64_t Fingerprint;

// It starts as {graph, .known.arena = arena}.
typedef struct {
    const Graph *graph;
    NodeMap known; // a place in `prints`, from 1
    VEC(Fingerprint) prints;
} Fingerprints;

Fingerprint fingerprint_of(Fingerprints *fingerprints, NodeId scalar);
Fingerprint fingerprint_sum(Fingerprint a, Fingerprint b);

// The nearest f32, as a scalar. What is not finite stays as it is.
enum { F32_SPLITTER = (1 << 29) + 1 };
NodeId scalar_in_f32(Graph *graph, NodeId scalar);
// `value` where the scalar is finite, else `otherwise`.
NodeId scalar_if_finite(Graph *graph, NodeId scalar, NodeId value, NodeId otherwise);
