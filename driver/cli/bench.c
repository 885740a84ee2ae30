// stencilc bench
#include "driver/cli/schedule.h"
#include "driver/cli/variants.h"

static const double DEFAULT_SECONDS = 2;

static void print_figures(const BenchVariant *variant) {
    const BenchResult *result = &variant->result;
    printf("  schedule    %s\n", variant->summary);
    printf("  updates/s   %s, the median of %d batches of %s (%s to %s)\n",
           phrase_rate(result->updates_per_s).text, result->batches,
           phrase_count(result->steps_per_batch, "step", "steps").text,
           phrase_rate(result->slowest_updates_per_s).text, phrase_rate(result->fastest_updates_per_s).text);
    printf("  step        %s\n", phrase_duration(result->seconds_per_step).text);
    printf("  traffic     %.1f GB/s, at %g bytes an update\n", variant_gigabytes_per_s(variant),
           result->bytes_per_update);
    printf("  copy        %.1f GB/s\n", result->copy_bytes_per_s / 1e9);
    printf("  roof ratio  %.3f\n", result->roof_ratio);
}

static void print_table(const BenchVariants *variants, const BenchVariant *best) {
    printf("  %-8s %-9s %-4s %10s %8s %10s %6s\n", "schedule", "tile", "fuse", "updates/s", "GB/s",
           "copy GB/s", "roof");
    VEC_EACH (variant, *variants) {
        const BenchResult *result = &variant->result;
        printf("%c %-8s %-9s %-4s ", variant == best ? '*' : ' ', shape_name(variant->schedule.shape),
               phrase_tile(&variant->schedule).text, phrase_depth(&variant->schedule).text);
        if (variant->refusal)
            printf("%s\n", variant->refusal);
        else
            printf("%10s %8.1f %10.1f %6.3f  %s\n", phrase_rate(result->updates_per_s).text,
                   variant_gigabytes_per_s(variant), result->copy_bytes_per_s / 1e9, result->roof_ratio,
                   variant->summary);
    }
}

static void report(Cli *cli, const BenchRequest *request, const BenchVariants *variants,
                   const BenchVariant *best) {
    const DeviceInfo *device = device_info(request->device);
    if (cli->options.json) {
        cli_json_setup(cli, request->program, best->result.grid, device);
        variant_add_figures(&cli->json, best);
        json_open_array(&cli->json, "variants");
        VEC_EACH (variant, *variants) {
            json_open_object(&cli->json, NULL);
            variant_add_json(&cli->json, variant);
            json_close(&cli->json);
        }
        json_close(&cli->json);
        return;
    }
    console_clear(&cli->console);
    printf("%s on %s\n", cli_spec_label(cli, request->program), cli_device_label(cli, device));
    if (variants->count > 1)
        print_table(variants, best);
    else
        print_figures(best);
}

static bool bench_spec(Cli *cli) {
    const Options *options = &cli->options;
    if (options->sweep) return sweep_spec(cli);
    if (options->sizes.count || options->vary.name || options->folder)
        return error_set(&cli->error, STATUS_BAD_INPUT, "--sizes, --vary and -o need --sweep");
    BenchRequest request = {.program = cli_compile(cli, NULL),
                            .seconds = options->bench_seconds ? options->bench_seconds : DEFAULT_SECONDS};
    if (!request.program) return false;
    request.routine = cli_find_step(cli, request.program);
    if (request.routine < 0) return false;
    request.device = cli_open_device(cli, options_device(options));
    if (!request.device) return false;

    BenchVariants variants = variants_list(&cli->arena, options);
    if (variants.count == 1 &&
        !cli_schedule(cli, request.program, device_info(request.device), &variants.items[0].schedule))
        return false;
    const BenchVariant *best = NULL;
    VEC_EACH (variant, variants) {
        console_phase(&cli->console, arena_format(&cli->arena, "timing schedule %d of %d",
                                                  (int)(variant - variants.items) + 1, variants.count));
        // One that does not fit the device is only a row of the report.
        if (!variant_time(cli, &cli->arena, request, variant) && cli->error.status != STATUS_BAD_INPUT)
            return false;
        if (!variant->refusal && (!best || variant->result.updates_per_s > best->result.updates_per_s))
            best = variant;
    }
    if (best) report(cli, &request, &variants, best);
    return best; // or the last refusal
}

const Command bench_command = {
    .name = "bench",
    .bit = COMMAND_BENCH,
    .operands = "SPEC",
    .summary = "time a spec's step against the device's memory bandwidth",
    .details = "Runs the initialisers, then times the kernel or proc named `step` as it would run inside\n"
               "`repeat`. The roof ratio is the bytes that the steps need per second, over those of a copy.\n"
               "With lists for --schedule, --tile or --fuse, it times every combination. --sweep does so on\n"
               "grids of several sizes, by default for the three GPU shapes with one step a pass.",
    .run = bench_spec,
};
