// stencilc new
#include "core/base/embedded.h"
#include "core/base/path.h"
#include "driver/cli/cli.h"

#include <string.h>
#include <unistd.h>

static const char examples[] = "specs/", ending[] = ".stencil";

static const char *without_ending(Arena *arena, const char *name) {
    size_t length = strlen(name), cut = strlen(ending);
    bool has_it = length >= cut && strcmp(name + length - cut, ending) == 0;
    return arena_format(arena, "%.*s", (int)(has_it ? length - cut : length), name);
}

// Its path within the examples' folder, or NULL.
static const char *example_path(const EmbeddedFile *file) {
    return strncmp(file->path, examples, strlen(examples)) == 0 ? file->path + strlen(examples) : NULL;
}

static const EmbeddedFile *find_example(Cli *cli, const char *wanted) {
    Suggestion spelling = {.word = wanted};
    Text list = {.arena = &cli->arena};
    for (const EmbeddedFile *file = embedded_files; file->path; file++) {
        if (!example_path(file) || strchr(example_path(file), '/')) continue;
        const char *name = without_ending(&cli->arena, example_path(file));
        if (strcmp(name, wanted) == 0) return file;
        spelling_consider(&spelling, name);
        text_format(&list, "%s%s", list.length ? ", " : "", name);
    }
    error_set(&cli->error, STATUS_BAD_INPUT, "there is no example `%s`%s The examples are %s", wanted,
              spelling.best ? suggestion_text(&cli->arena, &spelling) : ".", text_string(&list));
    return NULL;
}

// The files that the example names go beside the new spec, unless they are there.
static bool copy_its_data(Cli *cli, const EmbeddedFile *example, const char *spec) {
    for (const EmbeddedFile *file = embedded_files; file->path; file++) {
        if (!example_path(file) ||
            !strstr(example->text, arena_format(&cli->arena, "\"%s\"", example_path(file))))
            continue;
        const char *path = path_beside(&cli->arena, spec, example_path(file));
        if (access(path, F_OK) == 0)
            console_note(&cli->console, "kept the existing %s", path);
        else if (!cli_write_file(cli, path, file->text, file->bytes))
            return false;
    }
    return true;
}

static bool start_spec(Cli *cli) {
    const Options *options = &cli->options;
    const char *name = without_ending(&cli->arena, options->spec);
    if (!*name || name[strlen(name) - 1] == '/')
        return error_set(&cli->error, STATUS_BAD_INPUT, "the new spec needs a name, not `%s`", options->spec);
    const char *path = arena_format(&cli->arena, "%s%s", name, ending);
    const EmbeddedFile *example =
        find_example(cli, without_ending(&cli->arena, options->example ? options->example : "heat2d"));
    if (!example) return false;
    if (access(path, F_OK) == 0)
        return error_set(&cli->error, STATUS_BAD_INPUT, "%s exists, and `new` replaces nothing", path);
    json_open_array(&cli->json, "files");
    if (!copy_its_data(cli, example, path) || !cli_write_file(cli, path, example->text, example->bytes))
        return false;
    json_close(&cli->json);
    console_note(&cli->console, "try: stencilc run %s", path);
    return true;
}

const Command new_command = {
    .name = "new",
    .bit = COMMAND_NEW,
    .operands = "NAME --from EXAMPLE",
    .summary = "start a spec from one of the examples",
    .details =
        "Writes NAME.stencil as a copy of an example, with any data files that it loads. A wrong name for\n"
        "the example lists them all.",
    .run = start_spec,
};
