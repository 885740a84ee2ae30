// Resumes from a copy of tests/checkpoint_v1 in the current folder, and runs a few rounds.
// An input is the manifest, whose checksum is mended first, or else one field's file.
#include "driver/checkpoint/checkpoint.h"

#include "driver/checkpoint/libraries.h"
#include "driver/compile.h"
#include "runtime/checkpoint/field_files.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

enum { ROUNDS = 3 };

static Arena lasting;
static Evaluation evaluation;
static const Overrides overrides;
static Terms terms;
static Device *device;
static Error error;

static bool set_up(void *context) {
    (void)context;
    if (!compile_spec(&lasting, (EvaluateRequest){.path = "everything.stencil"}, NULL, &evaluation, &error))
        return false;
    terms = terms_of(&lasting, &evaluation, &overrides);
    device = device_open(&(DeviceRequest){.backend = BACKEND_REF, .threads = 1}, &error);
    return device;
}

typedef struct {
    MappedFile input;
    Arena arena;
    Simulation *simulation;
    int rounds;
} Resuming;

static bool pauses(void *context, const Action *loop) {
    (void)loop;
    return ++((Resuming *)context)->rounds >= ROUNDS;
}

static bool start(Resuming *resuming) {
    SimulationOptions options = {
        .output_folder = "out", .no_files = true, .context = resuming, .pauses = pauses};
    resuming->simulation = simulation_create(evaluation.program, NULL, device, &options, &error);
    require(resuming->simulation && simulation_run(resuming->simulation, 0, 1, &error), &error);
    return true;
}

static bool resume(void *context) {
    Resuming *resuming = context;
    const MappedFile *input = &resuming->input;
    const Program *program = evaluation.program;
    if (input->length && input->bytes[0] == 0x93) {
        const Field *field = &program->fields.items[input->length % 5];
        return start(resuming) && field_file_read(resuming->simulation, field, *input, "fuzz.npy", &error);
    }
    Text text = {.arena = &resuming->arena};
    text_add_bytes(&text, (const char *)input->bytes, input->length);
    if (input->length % 16) manifest_finish(&text);
    require(disk_write_file("saved/" MANIFEST_NAME, text_string(&text), text.length, &error), &error);
    Manifest manifest;
    Resumption resumption = {0};
    const Action *loop;
    if (!storage_read_manifest(&resuming->arena, "saved", &manifest, &error) ||
        !libraries_read(&resuming->arena, &manifest, &resumption, &error) ||
        !terms_check(&resuming->arena, &terms, &manifest, &error) ||
        !checkpoint_find_place(&resuming->arena, &terms, &manifest, &loop, &error) || !start(resuming))
        return false;
    // Neither a name that the file system refuses nor a run that its scalars lead astray is the reader's
    // fault.
    if (!checkpoint_restore(&resuming->arena, &terms, &manifest, resuming->simulation, &error))
        return error.status == STATUS_SYSTEM && strstr(error.message, "out/");
    return simulation_continue(resuming->simulation, &error) || error.status == STATUS_WRONG_RESULT;
}

int LLVMFuzzerTestOneInput(const unsigned char *bytes, size_t length) {
    if (!device) require(arena_protect(&lasting, set_up, NULL, &error), &error);
    Resuming resuming = {.input = {bytes, length, false}};
    require_fair_ending(arena_protect(&resuming.arena, resume, &resuming, &error), &error);
    simulation_destroy(resuming.simulation);
    arena_free(&resuming.arena);
    return 0;
}
