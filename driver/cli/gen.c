// stencilc gen
#include "backends/library/library.h"
#include "backends/standalone/standalone.h"
#include "driver/cli/schedule.h"
#include "runtime/files/disk.h"

#include <string.h>
#include <unistd.h>

static const char *without_folder(Arena *arena, const char *text, const char *path) {
    const char *slash = strrchr(path, '/');
    if (!text || !slash) return text;
    Text result = {.arena = arena};
    for (const char *found; (found = strstr(text, path)); text = found + strlen(path)) {
        text_add_bytes(&result, text, (size_t)(found - text));
        text_add(&result, slash + 1);
    }
    text_add(&result, text);
    return text_string(&result);
}

// The files must not depend on the folder that the spec was reached through.
static void shorten_sites(Arena *arena, Program *program, const char *spec) {
    const char *slash = strrchr(spec, '/');
    size_t folder_length = slash ? (size_t)(slash + 1 - spec) : 0;
    VEC_EACH (site, program->sites) {
        site->excerpt = without_folder(arena, site->excerpt, spec);
        if (site->file && strncmp(site->file, spec, folder_length) == 0) site->file += folder_length;
    }
}

static LibraryRequest read_request(Cli *cli, const Program *program) {
    const Options *options = &cli->options;
    ScheduleRequest schedule = cli_schedule(cli, program, NULL);
    LibraryRequest request = {.with_main = options->with_main, .with_fortran = options->with_fortran};
    for (Dialect dialect = 0; dialect < DIALECT_COUNT; dialect++) {
        request.schedules[dialect] = schedule;
        request.dialects[dialect] = options->backends.count == 0;
        VEC_EACH (backend, options->backends)
            request.dialects[dialect] |= *backend == BACKEND_AUTO || backend_dialect(*backend) == dialect;
    }
    return request;
}

static bool check_standalone(const Options *options, Error *error) {
    if (options->with_main)
        return error_set(error, STATUS_BAD_INPUT, "--main needs the runtime, which --standalone leaves out");
    if (options_schedule(options).fuse > 1)
        return error_set(error, STATUS_BAD_INPUT,
                         "--fuse needs the runtime: a standalone kernel takes one step");
    VEC_EACH (backend, options->backends)
        if (*backend == BACKEND_REF)
            return error_set(error, STATUS_BAD_INPUT,
                             "the ref back end needs the runtime, which --standalone leaves out");
    return true;
}

static bool write_file(Cli *cli, const char *path, const char *text) {
    if (!disk_write_file(path, text, strlen(text), &cli->error)) return false;
    json_string(&cli->json, NULL, path);
    console_note(&cli->console, "wrote %s", path);
    return true;
}

static void add_for_make(Text *text, const char *path) {
    for (; *path; path++)
        text_format(text, "%s%c", *path == '$' ? "$" : strchr(" #:", *path) ? "\\" : "", *path);
}

// Each file that was read also gets a rule of its own, so that make goes on when one is no longer there.
static const char *depfile_text(Cli *cli, Text *targets) {
    Text others = {.arena = &cli->arena};
    text_add(targets, ":");
    VEC_EACH (file, cli->evaluation.files) {
        text_add(targets, " \\\n  ");
        add_for_make(targets, *file);
        if (file == cli->evaluation.files.items) continue;
        add_for_make(&others, *file);
        text_add(&others, ":\n");
    }
    return arena_format(&cli->arena, "%s\n%s", text_string(targets), text_string(&others));
}

static bool write_library(Cli *cli, const Library *library) {
    const char *folder = cli->options.folder ? cli->options.folder : "";
    const char *separator = *folder && folder[strlen(folder) - 1] != '/' ? "/" : "";
    Text targets = {.arena = &cli->arena};
    json_open_array(&cli->json, "files");
    VEC_EACH (file, library->files) {
        const char *path = arena_format(&cli->arena, "%s%s%s", folder, separator, file->name);
        if (file->is_the_users && access(path, F_OK) == 0)
            console_note(&cli->console, "kept the existing %s", path);
        else if (!write_file(cli, path, file->text))
            return false;
        if (file->is_the_users) continue;
        text_add(&targets, targets.length ? " " : "");
        add_for_make(&targets, path);
    }
    if (cli->options.depfile && !write_file(cli, cli->options.depfile, depfile_text(cli, &targets)))
        return false;
    json_close(&cli->json);
    return true;
}

static bool generate(Cli *cli) {
    const Options *options = &cli->options;
    if (options->standalone && !check_standalone(options, &cli->error)) return false;
    Program *program = cli_compile(cli, NULL);
    if (!program) return false;
    shorten_sites(&cli->arena, program, options->spec);
    LibraryRequest request = read_request(cli, program);
    Library library;
    if (options->standalone ? !standalone_generate(&cli->arena, program, &request, &library, &cli->error)
                            : !library_generate(&cli->arena, program, &request, &library, &cli->error))
        return false;
    VEC_EACH (warning, library.warnings) {
        const char *line = arena_format(&cli->arena, "%s: warning: %s", options->spec, *warning);
        fprintf(stderr, "%s\n", line);
        VEC_PUSH(&cli->arena, cli->warnings, line);
    }
    return write_library(cli, &library);
}

const Command gen_command = {
    .name = "gen",
    .bit = COMMAND_GEN,
    .operands = "SPEC -o DIR",
    .summary = "write a spec as a C library, or its kernels for your own arrays",
    .details =
        "Writes NAME.h, NAME.c, NAME_omp.c, NAME.cu and NAME.cl. Include the first in your program, and\n"
        "build the next two with it against libstencil. NAME.c holds the GPU kernels' text as well.\n"
        "With --standalone it writes NAME.h, NAME_omp.c, NAME_cuda.cu, NAME_opencl.c and NAME.f90, which\n"
        "hold a plain function for each kernel and need no libstencil.",
    .run = generate,
};
