// stencilc bench
#include "driver/bench.h"
#include "core/spelling.h"
#include "driver/cli/cli.h"

#include <stdio.h>
#include <string.h>

static const double DEFAULT_SECONDS = 2;

typedef struct {
    ScheduleRequest schedule;
    const char *refusal; // NULL, or why the schedule does not fit
    const char *shape, *summary;
    BenchResult result;
} Variant;

typedef VEC(Variant) Variants;

static int find_step(Cli *cli, const Program *program) {
    const char *name = cli->options.step ? cli->options.step : "step";
    Spelling spelling = {.word = name};
    Text names = {.arena = &cli->arena};
    VEC_EACH (routine, program->routines) {
        if (routine->kind != ROUTINE_KERNEL && routine->kind != ROUTINE_PROC) continue;
        if (strcmp(routine->name, name) == 0) return (int)(routine - program->routines.items);
        spelling_consider(&spelling, routine->name);
        text_format(&names, "%s%s", names.length ? ", " : "; --step takes one of: ", routine->name);
    }
    error_set(&cli->error, STATUS_BAD_INPUT, "%s has no kernel or proc without parameters named `%s`%s",
              cli->options.spec, name,
              spelling.best ? arena_format(&cli->arena, "; did you mean `--step %s`?", spelling.best)
                            : text_string(&names));
    return -1;
}

static Variants list_variants(Cli *cli) {
    const Options *options = &cli->options;
    Variants variants = {0};
    for (int s = 0; s == 0 || s < options->shapes.count; s++) {
        for (int t = 0; t == 0 || t < options->tiles.count; t++) {
            ScheduleRequest schedule = {.fuse = options->fuse};
            if (options->shapes.count) schedule.shape = options->shapes.items[s];
            if (options->tiles.count)
                memcpy(schedule.tile, options->tiles.items[t].cells, sizeof schedule.tile);
            VEC_PUSH(&cli->arena, variants, (Variant){.schedule = schedule});
        }
    }
    return variants;
}

static Phrase phrase_tile(const ScheduleRequest *schedule) {
    int64_t cells[MAX_AXES] = {schedule->tile[0], schedule->tile[1]};
    return cells[0] ? phrase_grid(cells, cells[1] ? 2 : 1) : (Phrase){"auto"};
}

// Among several variants, one that does not fit the device is a row of the report and not a failure.
static bool time_variant(Cli *cli, BenchRequest request, Variant *variant, bool may_be_refused) {
    console_phase(&cli->console,
                  arena_format(&cli->arena, "timing --schedule %s --tile %s",
                               shape_labels[variant->schedule.shape], phrase_tile(&variant->schedule).text));
    if (!compile_code(&cli->arena, request.program, device_info(request.device), variant->schedule,
                      &request.code, &cli->error) ||
        !bench_measure(&cli->arena, &request, &variant->result, &cli->error)) {
        variant->refusal = arena_format(&cli->arena, "%s", cli->error.message);
        return may_be_refused && cli->error.status == STATUS_BAD_INPUT;
    }
    int kernel = variant->result.heaviest_kernel;
    const KernelCode *code = request.code && kernel >= 0 ? &request.code->kernels[kernel] : NULL;
    if (bench_pass(&request)) code = &bench_pass(&request)->code;
    variant->shape = code ? code->shape : "none";
    variant->summary = code ? code->summary : request.code ? "nothing is launched" : "interpreted";
    return true;
}

static void add_figures(Json *json, const Variant *variant) {
    const BenchResult *result = &variant->result;
    json_string(json, "schedule", variant->shape);
    json_string(json, "summary", variant->summary);
    json_integer(json, "fuse", result->steps_per_pass);
    json_number(json, "updates_per_s", result->updates_per_s);
    json_number(json, "slowest_updates_per_s", result->slowest_updates_per_s);
    json_number(json, "fastest_updates_per_s", result->fastest_updates_per_s);
    json_number(json, "seconds_per_step", result->seconds_per_step);
    json_number(json, "bytes_per_update", result->bytes_per_update);
    json_number(json, "copy_bytes_per_s", result->copy_bytes_per_s);
    json_number(json, "roof_ratio", result->roof_ratio);
    json_integer(json, "batches", result->batches);
    json_integer(json, "steps_per_batch", result->steps_per_batch);
}

static void add_variants(Json *json, const Variants *variants) {
    json_open_array(json, "variants");
    VEC_EACH (variant, *variants) {
        json_open_object(json, NULL);
        json_string(json, "asked_schedule", shape_labels[variant->schedule.shape]);
        json_string(json, "asked_tile", phrase_tile(&variant->schedule).text);
        json_string(json, "error", variant->refusal);
        if (!variant->refusal) add_figures(json, variant);
        json_close(json);
    }
    json_close(json);
}

static void print_figures(const Variant *variant) {
    const BenchResult *result = &variant->result;
    printf("  schedule    %s\n", variant->summary);
    printf("  updates/s   %s, the median of %d batches of %s (%s to %s)\n",
           phrase_rate(result->updates_per_s).text, result->batches,
           phrase_count(result->steps_per_batch, "step", "steps").text,
           phrase_rate(result->slowest_updates_per_s).text, phrase_rate(result->fastest_updates_per_s).text);
    printf("  step        %s\n", phrase_duration(result->seconds_per_step).text);
    printf("  traffic     %.1f GB/s, at %g bytes an update\n",
           result->updates_per_s * result->bytes_per_update / 1e9, result->bytes_per_update);
    printf("  copy        %.1f GB/s\n", result->copy_bytes_per_s / 1e9);
    printf("  roof ratio  %.3f\n", result->roof_ratio);
}

static void print_table(const Variants *variants, const Variant *best) {
    printf("  %-8s %-9s %10s %8s %10s %6s\n", "schedule", "tile", "updates/s", "GB/s", "copy GB/s", "roof");
    VEC_EACH (variant, *variants) {
        const BenchResult *result = &variant->result;
        printf("%c %-8s %-9s ", variant == best ? '*' : ' ', shape_labels[variant->schedule.shape],
               phrase_tile(&variant->schedule).text);
        if (variant->refusal)
            printf("%s\n", variant->refusal);
        else
            printf("%10s %8.1f %10.1f %6.3f  %s\n", phrase_rate(result->updates_per_s).text,
                   result->updates_per_s * result->bytes_per_update / 1e9, result->copy_bytes_per_s / 1e9,
                   result->roof_ratio, variant->summary);
    }
}

static bool bench_spec(Cli *cli) {
    const Options *options = &cli->options;
    BenchRequest request = {.program = cli_compile(cli, NULL),
                            .seconds = options->bench_seconds ? options->bench_seconds : DEFAULT_SECONDS};
    if (!request.program) return false;
    request.routine = find_step(cli, request.program);
    if (request.routine < 0) return false;
    DeviceRequest wanted = options_device(options);
    request.device = cli_open_device(cli, &wanted);
    if (!request.device) return false;

    Variants variants = list_variants(cli);
    const Variant *best = NULL;
    VEC_EACH (variant, variants) {
        if (!time_variant(cli, request, variant, variants.count > 1)) return false;
        if (!variant->refusal && (!best || variant->result.updates_per_s > best->result.updates_per_s))
            best = variant;
    }
    if (!best) return false; // with the last refusal

    const DeviceInfo *device = device_info(request.device);
    if (options->json) {
        cli_json_setup(cli, request.program, best->result.grid, device);
        add_figures(&cli->json, best);
        add_variants(&cli->json, &variants);
        return true;
    }
    console_clear(&cli->console);
    printf("%s on %s\n", cli_spec_label(cli, request.program), cli_device_label(cli, device));
    if (variants.count > 1)
        print_table(&variants, best);
    else
        print_figures(best);
    return true;
}

const Command bench_command = {
    .name = "bench",
    .bit = COMMAND_BENCH,
    .operands = "SPEC",
    .summary = "time a spec's step against the device's memory bandwidth",
    .details = "Runs the initialisers, then times the kernel or proc named `step` as it would run inside\n"
               "`repeat`. The roof ratio is the bytes that the steps need per second, over those of a copy.\n"
               "With lists for --schedule or --tile, it times every combination.",
    .run = bench_spec,
};
