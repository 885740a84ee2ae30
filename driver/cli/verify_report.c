// stencilc verify: says what was found.
#include "driver/cli/verify.h"

#include <inttypes.h>
#include <math.h>

static const struct {
    const char *key, *words;
} endings[] = {
    [VERIFY_FINISHED] = {"finished", "ran to the end:"},
    [VERIFY_OUT_OF_LAUNCHES] = {"launches", "stopped by --launches after"},
    [VERIFY_OUT_OF_TIME] = {"budget", "stopped by --budget after"},
    [VERIFY_INTERRUPTED] = {"interrupted", "interrupted after"},
    [VERIFY_DIFFERED] = {"difference", "stopped after"},
    [VERIFY_SPEC_FAILED] = {"failure", "stopped after"},
};

static const struct {
    const char *row, *run, *key, *failure_key;
} baseline_words[] = {
    [BASELINE_WRITTEN] = {"against as written", "the run as written", "against_written", "written_failure"},
    [BASELINE_F64] = {"f32 against f64", "the f64 run", "against_f64", "f64_failure"},
};

// Rounding seldom adds up to this much, unless the solution is chaotic.
static const double DOUBTFUL_L2 = 0.01;

static bool has_same_bits(const Verification *verification, int contender) {
    const VerifyReport *report = &verification->report;
    if (report->ending == VERIFY_DIFFERED && report->difference.contender == contender) return false;
    VEC_EACH (field, report->fields)
        if (!field->deviations[contender].same_bits) return false;
    return true;
}

static bool all_have_same_bits(const Verification *verification) {
    for (int c = 0; c < verification->contenders.count; c++)
        if (!has_same_bits(verification, c)) return false;
    return true;
}

static bool has_result(const Verification *verification, int baseline) {
    return verification->request.baselines[baseline].program &&
           !verification->report.baseline_failures[baseline];
}

static bool is_mask(const Verification *verification, const FieldReport *field) {
    return field_storage(verification->program, &verification->program->fields.items[field->field]) ==
           STORAGE_TRUTH;
}

static const char *field_name(const Verification *verification, const FieldReport *field) {
    return verification->program->fields.items[field->field].name;
}

// Why agreement is not the whole story, or NULL. The f64 run is the better judge, so where it gives a result
// the run as written is not asked.
static const char *find_doubt(const Verification *verification) {
    Arena *arena = &verification->cli->arena;
    int judge = has_result(verification, BASELINE_F64) ? BASELINE_F64 : BASELINE_WRITTEN;
    const FieldReport *worst = NULL;
    double distance = DOUBTFUL_L2;
    VEC_EACH (field, verification->report.fields) {
        double own = field->from_baselines[judge].l2_of_flow;
        if (!has_result(verification, judge) || is_mask(verification, field) || own <= distance ||
            isnan(distance))
            continue;
        worst = field;
        distance = own;
    }
    if (worst)
        return arena_format(arena, "`%s` is far from %s: the relative L2 error is %.2g",
                            field_name(verification, worst), baseline_words[judge].run, distance);
    for (int y = BASELINE_COUNT - 1; y >= judge; y--)
        if (verification->report.baseline_failures[y])
            return arena_format(arena, "%s gave no result", baseline_words[y].run);
    return NULL;
}

// ---- JSON

static void add_deviation(Json *json, const char *key, const Deviation *deviation) {
    json_open_object(json, key);
    json_number(json, "linf_error", deviation->linf);
    json_number(json, "l2_error", deviation->l2);
    json_bool(json, "same_bits", deviation->same_bits);
    json_close(json);
}

static void add_contenders(Json *json, const Verification *verification) {
    json_string(json, "reference", verification->contenders.items[0].label);
    json_open_array(json, "backends");
    for (int c = 1; c < verification->contenders.count; c++) {
        const Contender *contender = &verification->contenders.items[c];
        const DeviceInfo *device = device_info(contender->device);
        json_open_object(json, NULL);
        json_string(json, "name", contender->label);
        json_string(json, "backend", backend_name(device->backend));
        json_string(json, "device", device->name);
        json_string(json, "inexact", device->inexact);
        json_number(json, "tolerance", contender->tolerance);
        json_bool(json, "same_bits", has_same_bits(verification, c));
        json_close(json);
    }
    json_close(json);
    json_open_object(json, "unavailable");
    VEC_EACH (absent, verification->unavailable) json_string(json, absent->label, absent->reason);
    json_close(json);
}

static void add_fields(Json *json, const Verification *verification) {
    json_open_object(json, "fields");
    VEC_EACH (field, verification->report.fields) {
        json_open_object(json, field_name(verification, field));
        json_number(json, "l2_norm", field->l2_norm);
        json_open_object(json, "backends");
        for (int c = 1; c < verification->contenders.count; c++)
            add_deviation(json, verification->contenders.items[c].label, &field->deviations[c]);
        json_close(json);
        for (int y = 0; y < BASELINE_COUNT; y++)
            if (has_result(verification, y))
                add_deviation(json, baseline_words[y].key, &field->from_baselines[y]);
        json_close(json);
    }
    json_close(json);
    for (int y = 0; y < BASELINE_COUNT; y++)
        json_string(json, baseline_words[y].failure_key, verification->report.baseline_failures[y]);
    json_string(json, "doubt", find_doubt(verification));
}

static void add_difference(Json *json, const Verification *verification) {
    const Program *program = verification->program;
    const Difference *difference = &verification->report.difference;
    json_open_object(json, "difference");
    json_string(json, "backend", verification->contenders.items[difference->contender].label);
    json_integer(json, "launch", difference->launch);
    json_integer(json, "earliest_launch", difference->earliest_launch);
    json_bool(json, "only_when_fused", difference->only_when_fused);
    json_integer(json, "step", difference->step);
    json_string(json, "kernel",
                difference->kernel < 0 ? NULL : program->kernels.items[difference->kernel].name);
    if (difference->kind == DIFFERENCE_CELL) {
        json_string(json, "field", array_label(json->text.arena, program, difference->target));
        json_integers(json, "cell", difference->cell, program->grid.dims);
    }
    if (difference->kind != DIFFERENCE_PATH) {
        json_number(json, "expected", difference->expected);
        json_number(json, "actual", difference->actual);
    }
    json_close(json);
}

static void add_report(Json *json, const Verification *verification) {
    const VerifyReport *report = &verification->report;
    cli_json_setup(verification->cli, verification->program, verification->program->grid.known_cells, NULL);
    json_bool(json, "same_bits", all_have_same_bits(verification));
    json_string(json, "ending", endings[report->ending].key);
    json_bool(json, "random_fields", report->random_fields);
    json_integer(json, "launches", report->launches);
    json_integer(json, "compared_launches", report->compared_launches);
    json_integer(json, "steps", report->steps);
    json_number(json, "seconds", report->seconds);
    add_contenders(json, verification);
    add_fields(json, verification);
    if (report->ending == VERIFY_DIFFERED) add_difference(json, verification);
}

// ---- Text

static void print_contenders(const Verification *verification) {
    Cli *cli = verification->cli;
    printf("%s, against %s%s\n", cli_spec_label(cli, verification->program),
           verification->contenders.items[0].label,
           verification->report.random_fields ? ", each kernel on random fields" : "");
    for (int c = 1; c < verification->contenders.count; c++) {
        const Contender *contender = &verification->contenders.items[c];
        if (contender->device == contender[-1].device) continue;
        const DeviceInfo *device = device_info(contender->device);
        printf("  %s\n", cli_device_label(cli, device));
        if (contender->tolerance > 0)
            printf("    held to a tolerance of %g, since %s\n", contender->tolerance,
                   device->inexact ? device->inexact : "subnormals are flushed");
    }
    VEC_EACH (absent, verification->unavailable)
        printf("  %s is unavailable: %s\n", absent->label, absent->reason);
}

static void print_field(const Verification *verification, const FieldReport *field) {
    printf("\n%s: L2 norm %.9g\n  %-18s %14s %14s\n", field_name(verification, field), field->l2_norm, "",
           "relative Linf", "relative L2");
    for (int c = 1; c < verification->contenders.count; c++) {
        const Deviation *deviation = &field->deviations[c];
        printf("  %-18s %14.3g %14.3g  %s\n", verification->contenders.items[c].label, deviation->linf,
               deviation->l2, deviation->same_bits ? "same bits" : "NOT the same bits");
    }
    for (int y = 0; y < BASELINE_COUNT; y++)
        if (has_result(verification, y) && !is_mask(verification, field))
            printf("  %-18s %14.3g %14.3g\n", baseline_words[y].row, field->from_baselines[y].linf,
                   field->from_baselines[y].l2);
}

static void print_report(const Verification *verification) {
    const VerifyReport *report = &verification->report;
    console_clear(&verification->cli->console);
    print_contenders(verification);
    VEC_EACH (field, report->fields) print_field(verification, field);
    for (int y = 0; y < BASELINE_COUNT; y++)
        if (report->baseline_failures[y])
            printf("\n%s gave no result: %s\n", baseline_words[y].run, report->baseline_failures[y]);
    printf("\n%s %s", endings[report->ending].words,
           phrase_count(report->launches, "launch", "launches").text);
    if (report->steps) printf(", %s", phrase_count(report->steps, "step", "steps").text);
    if (report->ending != VERIFY_FINISHED && !report->random_fields && report->fraction_done > 0)
        printf(" (%.3g%% of the run)", 100 * report->fraction_done);
    printf(", in %s; arrays were compared after %" PRId64 " of the launches\n",
           phrase_duration(report->seconds).text, report->compared_launches);
    if (report->ending == VERIFY_DIFFERED) return;
    const char *doubt = find_doubt(verification);
    bool are_same = all_have_same_bits(verification);
    printf("%s%s%s\n", are_same ? "same bits on every back end" : "within tolerance, but not the same bits",
           !doubt     ? ""
           : are_same ? ", but "
                      : ", and ",
           doubt ? doubt : "");
}

// ---- The verdict

static void describe_place(Text *text, const Verification *verification) {
    const Program *program = verification->program;
    const Difference *difference = &verification->report.difference;
    text_format(text, "launch %" PRId64, difference->launch);
    if (difference->kernel >= 0) {
        const Kernel *kernel = &program->kernels.items[difference->kernel];
        const Site *site = &program->sites.items[kernel->site];
        text_format(text, ", kernel %s (%s:%d)", kernel->name, site->file, site->line);
    }
    if (difference->step) text_format(text, ", after step %" PRId64, difference->step);
    if (difference->kind == DIFFERENCE_REDUCTION) text_add(text, ", in the result of a reduction");
    if (difference->kind != DIFFERENCE_CELL) return;
    text_format(text, ", field %s, cell", array_label(text->arena, program, difference->target));
    for (int axis = 0; axis < program->grid.dims; axis++)
        text_format(text, "%s%" PRId64, axis ? ", " : " (", difference->cell[axis]);
    text_add(text, ")");
}

static bool fail_with_difference(const Verification *verification) {
    const Difference *difference = &verification->report.difference;
    const char *reference = verification->contenders.items[0].label;
    const char *other = verification->contenders.items[difference->contender].label;
    Text text = {.arena = &verification->cli->arena};
    if (difference->contender == 0)
        text_format(&text, "%s gives NaN at ", reference);
    else
        text_format(&text, "%s %s %s at ", other,
                    difference->kind == DIFFERENCE_PATH ? "takes another path than" : "differs from",
                    reference);
    describe_place(&text, verification);
    if (difference->contender > 0 && difference->kind != DIFFERENCE_PATH)
        text_format(&text, "\n  %-18s %.17g (%a)\n  %-18s %.17g (%a)", reference, difference->expected,
                    difference->expected, other, difference->actual, difference->actual);
    if (difference->only_when_fused)
        text_format(&text,
                    "\nIt arose in a fused group, at launch %" PRId64
                    " or later; single steps agree, so `--fuse 1` avoids it.",
                    difference->earliest_launch);
    else if (difference->earliest_launch < difference->launch)
        text_format(&text, "\nA replay did not show it again; it arose at launch %" PRId64 " or later.",
                    difference->earliest_launch);
    return error_set(&verification->cli->error, STATUS_WRONG_RESULT, "%s", text_string(&text));
}

static void warn_if_all_zero(const Verification *verification) {
    const VerifyReport *report = &verification->report;
    if (report->ending == VERIFY_DIFFERED || report->fields.count == 0) return;
    VEC_EACH (field, report->fields)
        if (field->l2_norm != 0) return;
    cli_warn(verification->cli, "stencilc: warning: every field ends as zero, so agreement shows little; "
                                "--in FIELD=FILE gives values");
}

bool verification_report(const Verification *verification) {
    Cli *cli = verification->cli;
    const VerifyReport *report = &verification->report;
    if (report->launches == 0 && report->ending == VERIFY_FINISHED)
        return error_set(&cli->error, STATUS_BAD_INPUT,
                         "%s launches no kernel, so there is nothing to compare", cli->options.spec);
    if (cli->options.json)
        add_report(&cli->json, verification);
    else
        print_report(verification);
    warn_if_all_zero(verification);
    if (report->ending == VERIFY_DIFFERED) return fail_with_difference(verification);
    if (report->ending == VERIFY_SPEC_FAILED) cli->error = *report->failure;
    return report->ending != VERIFY_SPEC_FAILED;
}
