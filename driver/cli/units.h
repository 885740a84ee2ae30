// Quantities as people read them. The text is returned by value, to be used within one expression.
#pragma once

#include "core/ir/graph.h"

typedef struct {
    char text[64];
} Phrase;

Phrase phrase_rate(double per_second);                       // "1.25 G"
Phrase phrase_bytes(double bytes);                           // "1.25 GB"
Phrase phrase_duration(double seconds);                      // "12 ms", "3.4 s", "5 min 3 s", "2 h 10 min"
Phrase phrase_grid(const int64_t cells[MAX_AXES], int dims); // "512x256"
Phrase phrase_count(int64_t count, const char *one, const char *many); // "1 step", "20 steps"
