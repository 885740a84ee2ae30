// Whether two plans give the same bits, on the whole grid and with memory for only one at a time.
#pragma once

#include "driver/bench.h"

// Runs the initialisers, perturbs the fields so that a misplaced read shows, takes so many steps, and hashes
// the fields and scalars.
bool bits_after(const BenchRequest *request, int64_t steps, uint64_t *hash, Error *error);
