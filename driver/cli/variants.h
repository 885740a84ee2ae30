// The schedules that `bench` is asked to time, and their figures.
#pragma once

#include "driver/bench.h"
#include "driver/cli/cli.h"

typedef struct {
    ScheduleRequest schedule;
    const char *refusal; // NULL, or why it could not be timed
    const char *shape, *summary;
    BenchResult result;
} BenchVariant;

typedef VEC(BenchVariant) BenchVariants;

// Every combination of the lists in the options.
BenchVariants variants_list(Arena *arena, const Options *options);
// Fills in the figures, or else the refusal and the Cli's error. The plan goes in `arena`.
bool variant_time(Cli *cli, Arena *arena, BenchRequest request, BenchVariant *variant);
double variant_gigabytes_per_s(const BenchVariant *variant); // NaN if it was refused
// Adds what was asked for, and the error or the figures.
void variant_add_json(Json *json, const BenchVariant *variant);
void variant_add_figures(Json *json, const BenchVariant *variant);

Phrase phrase_tile(const ScheduleRequest *schedule);  // "64x8" or "auto"
Phrase phrase_depth(const ScheduleRequest *schedule); // "4" or "auto"

// `bench --sweep`
bool sweep_spec(Cli *cli);
