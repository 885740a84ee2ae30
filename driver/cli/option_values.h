// Reading the kinds of value that options take.
#pragma once

#include "driver/cli/options.h"

typedef struct {
    Arena *arena;
    Options *options;
    const char *option; // the name of the one being read
    Error *error;
} OptionReader;

// Says what the option takes instead. Always returns false.
bool option_refuse(OptionReader *reader, const char *value, const char *wanted);
// The choice's number, or -1 with the error set.
int option_choice(OptionReader *reader, const char *value, const char *const *choices, int count);
// The number, or -1 with the error set.
int64_t option_whole(OptionReader *reader, const char *value, int least, int64_t most);
// Sizes from 1 to `most` with x, X, × or a comma between them. Gives their count, or 0 if they are not.
int option_sizes(const char *at, int64_t *sizes, int room, int64_t most);
bool option_duration(OptionReader *reader, const char *value, double *seconds);
bool option_pair(OptionReader *reader, const char *value, const char *form, Override *pair);
