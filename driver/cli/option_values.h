// The table of options, and the kinds of value that they take.
#pragma once

#include "driver/cli/options.h"

typedef struct OptionReader OptionReader;

// An option whose meaning depends on the command has a row for each meaning.
typedef struct {
    const char *name;
    const char *value; // as the help shows it; NULL for a switch
    unsigned commands;
    bool is_list; // `read` is called for each item between commas
    bool (*read)(OptionReader *reader, const char *value);
    size_t member; // the offset in Options of what `read` fills, if it serves several options
    const char *help;
} OptionInfo;

extern const OptionInfo option_table[]; // ends with a null name

struct OptionReader {
    Arena *arena;
    Options *options;
    const OptionInfo *info; // of the option that is being read
    void *member;           // of `options`, where that row points
    Error *error;
};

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
