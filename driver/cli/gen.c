// stencilc gen
#include "backends/library/library.h"
#include "driver/cli/cli.h"
#include "runtime/files/disk.h"

#include <string.h>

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

static LibraryRequest read_request(const Options *options) {
    LibraryRequest request = {.schedule = options_schedule(options)};
    for (Dialect dialect = 0; dialect < DIALECT_COUNT; dialect++) {
        request.dialects[dialect] = options->backends.count == 0;
        VEC_EACH (backend, options->backends)
            request.dialects[dialect] |= *backend == BACKEND_AUTO || backend_dialect(*backend) == dialect;
    }
    return request;
}

static bool generate(Cli *cli) {
    const Options *options = &cli->options;
    Program *program = cli_compile(cli, NULL);
    if (!program) return false;
    shorten_sites(&cli->arena, program, options->spec);
    LibraryRequest request = read_request(options);
    LibraryFiles files;
    if (!library_generate(&cli->arena, program, &request, &files, &cli->error)) return false;

    const char *folder = options->folder ? options->folder : "";
    const char *separator = *folder && folder[strlen(folder) - 1] != '/' ? "/" : "";
    json_open_array(&cli->json, "files");
    VEC_EACH (file, files) {
        const char *path = arena_format(&cli->arena, "%s%s%s", folder, separator, file->name);
        if (!disk_write_file(path, file->text, strlen(file->text), &cli->error)) return false;
        json_string(&cli->json, NULL, path);
        console_note(&cli->console, "wrote %s", path);
    }
    json_close(&cli->json);
    return true;
}

const Command gen_command = {
    .name = "gen",
    .bit = COMMAND_GEN,
    .operands = "SPEC -o DIR",
    .summary = "write a spec as a C library with OpenMP, CUDA and OpenCL kernels",
    .details =
        "Writes NAME.h, NAME.c, NAME_omp.c, NAME.cu and NAME.cl. Include the first in your program, and\n"
        "build the next two with it against libstencil. NAME.c holds the GPU kernels' text as well.",
    .run = generate,
};
