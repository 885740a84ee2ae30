// Makes each allocation of a whole run fail in turn. Every failure must be one line and status 3, and leave
// no unfinished file. In the sanitized build it must leak nothing either.
#include "driver/checkpoint/checkpoint.h"
#include "driver/checkpoint/libraries.h"
#include "driver/compile.h"
#include "runtime/checkpoint/storage.h"
#include "tests/unit/check.h"

#include <errno.h>
#include <glob.h>
#include <string.h>

static const char spec[] = "grid 6, 4 periodic X, Y\n"
                           "const table = load(\"table.csv\")\n"
                           "field u = load(\"start.csv\") + table(0, 1)\n"
                           "run { for i in 1..2 {\n"
                           "  u = u[1, 0] - mean(u, over = Y) + total(u)\n"
                           "  record \"r.csv\" i; record \"r.npy\" i\n"
                           "  write \"u{i}.vti\" u; write \"u.csv\" u; write \"u.npy\" u; write \"u.png\" u\n"
                           "} }\n";

static int allocations, failing;

static bool fails(void) {
    if (++allocations == failing) errno = ENOMEM;
    return allocations == failing;
}

// The linker sends the library's calls here.
#define WRAP(Result, name, failure, parameters, arguments)                                                   \
    Result real_##name parameters __asm__("__real_" #name);                                                  \
    Result wrapped_##name parameters __asm__("__wrap_" #name);                                               \
    Result wrapped_##name parameters {                                                                       \
        return fails() ? (failure) : real_##name arguments; /* NOLINT(bugprone-macro-parentheses) */         \
    }
WRAP(void *, malloc, NULL, (size_t bytes), (bytes))
WRAP(void *, calloc, NULL, (size_t count, size_t bytes), (count, bytes))
WRAP(void *, realloc, NULL, (void *old, size_t bytes), (old, bytes))
WRAP(char *, strdup, NULL, (const char *text), (text))
WRAP(int, posix_memalign, ENOMEM, (void **block, size_t alignment, size_t bytes), (block, alignment, bytes))

typedef struct {
    Arena arena;
    Device *device;
    Simulation *first, *resumed;
    CheckpointStore store;
    bool is_open;
    const Action *loop;
    Error error;
} Attempt;

static bool pauses(void *context, const Action *loop) {
    ((Attempt *)context)->loop = loop;
    return true;
}

static Simulation *start(Attempt *attempt, const Program *program, Simulation **simulation) {
    SimulationOptions options = {.output_folder = "out", .context = attempt, .pauses = pauses};
    *simulation = simulation_create(program, NULL, attempt->device, &options, &attempt->error);
    return *simulation && simulation_run(*simulation, 0, 1, &attempt->error) ? *simulation : NULL;
}

static bool run_save_and_resume(void *context) {
    Attempt *attempt = context;
    Arena *arena = &attempt->arena;
    Error *error = &attempt->error;
    Evaluation evaluation;
    EvaluateRequest request = {.path = "memory.stencil", .text = spec, .text_bytes = strlen(spec)};
    if (!compile_spec(arena, request, NULL, &evaluation, error)) return false;
    Terms terms = terms_of(arena, &evaluation, &request.overrides);
    attempt->device = device_open(&(DeviceRequest){.backend = BACKEND_REF, .threads = 1}, error);
    attempt->store = (CheckpointStore){.arena = arena, .terms = &terms, .folder = "saved", .data = ""};
    attempt->is_open = attempt->device && checkpoint_open(&attempt->store, error);
    Manifest manifest;
    return attempt->is_open && start(attempt, terms.program, &attempt->first) &&
           simulation_run(attempt->first, terms.run, 1, error) &&
           checkpoint_save(&attempt->store, attempt->first, attempt->loop, error) &&
           storage_read_manifest(arena, "saved", &manifest, error) &&
           libraries_read(arena, &manifest, &(Resumption){0}, error) &&
           terms_check(arena, &terms, &manifest, error) && start(attempt, terms.program, &attempt->resumed) &&
           checkpoint_restore(arena, &terms, &manifest, attempt->resumed, error) &&
           simulation_continue(attempt->resumed, error);
}

static size_t count_files(const char *pattern) {
    glob_t found;
    size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

static void write_text(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    if (CHECK(file != NULL)) CHECK((fputs(text, file) >= 0) + (fclose(file) == 0) == 2);
}

int main(void) {
    write_text("table.csv", "1,2\n3,4\n");
    write_text("start.csv", "1,2,3,4,5,6\n1,2,3,4,5,6\n1,2,3,4,5,6\n6,5,4,3,2,1\n");
    bool succeeded = false;
    do {
        Attempt attempt = {0};
        allocations = 0;
        failing++;
        succeeded = arena_protect(&attempt.arena, run_save_and_resume, &attempt, &attempt.error);
        const Error *error = &attempt.error;
        if (!CHECK(succeeded || (error->status == STATUS_SYSTEM && !strchr(error->message, '\n') &&
                                 strstr(error->message, "memory"))))
            fprintf(stderr, "allocation %d: status %d: %s\n", failing, error->status, error->message);
        simulation_destroy(attempt.first);
        simulation_destroy(attempt.resumed);
        if (attempt.is_open) checkpoint_close(&attempt.store);
        device_close(attempt.device);
        arena_free(&attempt.arena);
        CHECK(count_files("out/.*.part") == 0 && count_files("saved/*") <= 2);
    } while (allocations >= failing);
    CHECK(succeeded && failing > 100);
    return check_status();
}
