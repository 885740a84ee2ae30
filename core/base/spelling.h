// "Did you mean": the candidate that is closest to a mistyped word.
#pragma once

// It starts as {.word = word}.
typedef struct {
    const char *word;
    const char *best; // NULL until a candidate is close enough; the first of equally close ones
    int distance;
} Suggestion;

void spelling_consider(Suggestion *spelling, const char *candidate);
