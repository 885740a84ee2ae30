// The options: how each is spelled, which commands take it, and how its value is read.
#pragma once

#include "driver/cli/option_values.h"

// An option whose meaning depends on the command has a row for each meaning.
typedef struct {
    const char *name;
    const char *value; // as the help shows it; NULL for a switch
    unsigned commands;
    bool is_list; // `read` is called for each item between commas
    bool (*read)(OptionReader *reader, const char *value);
    const char *help;
} OptionInfo;

extern const OptionInfo option_table[]; // ends with a null name
