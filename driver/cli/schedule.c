#include "driver/cli/schedule.h"

#include "driver/tune/memory.h"
#include "driver/tune/subjects.h"

#include <string.h>

static bool forces_a_schedule(const ScheduleRequest *request) {
    return request->shape != SHAPE_AUTO || request->fuse || request->tile[0] || request->patch[0];
}

static void recall(Cli *cli, const Cache *cache, const Subjects *subjects, Dialect dialect,
                   const DeviceInfo *device, Tuning *tuning) {
    TunedRecord record, found;
    int before = tuning->schedules.count;
    VEC_EACH (subject, *subjects) {
        if (!memory_recall(cache, subject->hash, dialect, device, &record)) continue;
        found = record;
        VEC_PUSH(&cli->arena, tuning->schedules, record.schedule);
    }
    if (tuning->schedules.count > before)
        console_note(&cli->console, "using %s from `tune` on %s; --untuned gives the default",
                     phrase_count(tuning->schedules.count - before, "schedule", "schedules").text,
                     found.device);
}

// The ranks' caches may differ, so all take what the first recalls.
static bool share_tuning(Cli *cli, Ranks *ranks, Tuning *tuning) {
    int count = tuning->schedules.count;
    if (!ranks_broadcast(ranks, 0, &count, sizeof count, &cli->error)) return false;
    while (tuning->schedules.count < count) VEC_PUSH(&cli->arena, tuning->schedules, (TunedSchedule){0});
    return count == 0 || ranks_broadcast(ranks, 0, tuning->schedules.items,
                                         count * (int64_t)sizeof(TunedSchedule), &cli->error);
}

bool cli_schedule(Cli *cli, const Program *program, const DeviceInfo *device, ScheduleRequest *request) {
    const Options *options = &cli->options;
    *request = options_schedule(options);
    Tuning *tuning = ARENA_NEW(&cli->arena, Tuning, 1);
    Cache cache = {0};
    Error no_cache;
    bool may_recall =
        !options->untuned && !forces_a_schedule(request) && !(device && device->dialect == DIALECT_COUNT);
    if (may_recall && ranks_is_first(options->device.ranks) && cache_open(&cache, &no_cache)) {
        Subjects subjects = subjects_of(&cli->arena, program, NULL);
        for (Dialect dialect = 0; dialect < DIALECT_COUNT; dialect++)
            if (device ? device->dialect == dialect : options_want(options, dialect))
                recall(cli, &cache, &subjects, dialect, device, tuning);
    }
    cache_close(&cache);
    if (!share_tuning(cli, options->device.ranks, tuning)) return false;
    if (tuning->schedules.count) request->tuning = tuning;
    json_bool(&cli->json, "tuned", request->tuning);
    return true;
}

void cli_note_depth(Cli *cli, const Program *program, const Plan *plan, int depth, int routine) {
    if (!plan || depth < 2) return;
    bool *noted = ARENA_NEW(&cli->arena, bool, program->sites.count), has_loop = false;
    VEC_EACH (report, plan->loops) {
        const Action *loop = report->loop;
        if (routine < 0 ? loop->kind != ACTION_REPEAT : loop != program->routines.items[routine].body)
            continue;
        has_loop = true;
        if (loop_depth(plan, report) >= depth || noted[loop->site]) continue;
        noted[loop->site] = true;
        const Site *site = &program->sites.items[loop->site];
        console_note(&cli->console, "%s:%d: note: --fuse %d cannot be met here: %s", site->file, site->line,
                     depth, loop_summary(&cli->arena, plan, report));
    }
    if (!has_loop && routine < 0)
        console_note(&cli->console, "note: --fuse %d does nothing, since no `repeat` launches a kernel",
                     depth);
}

int cli_find_step(Cli *cli, const Program *program) {
    const char *name = cli->options.step ? cli->options.step : "step";
    Suggestion spelling = {.word = name};
    Text names = {.arena = &cli->arena};
    VEC_EACH (routine, program->routines) {
        if (routine->kind != ROUTINE_KERNEL && routine->kind != ROUTINE_PROC) continue;
        if (strcmp(routine->name, name) == 0) return (int)(routine - program->routines.items);
        spelling_consider(&spelling, routine->name);
        text_format(&names, "%s%s", names.length ? ", " : "; --step takes one of: ", routine->name);
    }
    if (!names.length)
        text_add(&names, "; move the work to be timed from `run` into `proc step() { ... }`, and call that");
    error_set(&cli->error, STATUS_BAD_INPUT, "%s has no kernel or proc without parameters named `%s`%s",
              cli->options.spec, name,
              spelling.best ? arena_format(&cli->arena, "; did you mean `--step %s`?", spelling.best)
                            : text_string(&names));
    return -1;
}
