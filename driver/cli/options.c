// Takes the command line apart, and describes it.
#include "driver/cli/options.h"

#include "driver/cli/option_values.h"
#include "driver/compile.h"

#include <string.h>

static bool is_word(const char *argument, const char *word) {
    return strcmp(argument, word) == 0;
}

static bool find_command(const char *word, Options *options, Error *error) {
    Suggestion spelling = {.word = word};
    for (const Command *const *command = commands; *command; command++) {
        if (is_word(word, (*command)->name)) {
            options->command = *command;
            return true;
        }
        spelling_consider(&spelling, (*command)->name);
    }
    if (word[0] == '-')
        return error_set(error, STATUS_BAD_INPUT,
                         "a command must come before `%s`; `stencilc --help` lists them", word);
    if (strstr(word, ".stencil"))
        return error_set(error, STATUS_BAD_INPUT,
                         "a command must come first; did you mean `stencilc run %s`?", word);
    if (spelling.best)
        return error_set(error, STATUS_BAD_INPUT, "there is no command `%s`; did you mean `%s`?", word,
                         spelling.best);
    return error_set(error, STATUS_BAD_INPUT, "there is no command `%s`; `stencilc --help` lists them", word);
}

// Returns NULL, with the error set, unless the command takes it.
static const OptionInfo *find_option(OptionReader *reader, const char *name) {
    const Command *command = reader->options->command;
    Suggestion spelling = {.word = name};
    unsigned takers = 0;
    for (const OptionInfo *info = option_table; info->name; info++) {
        bool is_taken = info->commands & command->bit;
        if (is_word(name, info->name) && is_taken) return info;
        if (is_word(name, info->name)) takers |= info->commands;
        if (is_taken) spelling_consider(&spelling, info->name);
    }
    if (!takers) {
        const char *advice =
            spelling.best ? suggestion_text(reader->arena, &spelling)
                          : arena_format(reader->arena, "; `stencilc %s --help` lists them", command->name);
        error_set(reader->error, STATUS_BAD_INPUT, "there is no option `%s`%s", name, advice);
        return NULL;
    }
    Text others = {.arena = reader->arena};
    for (const Command *const *other = commands; *other; other++) {
        if (!(takers & (*other)->bit)) continue;
        takers &= ~(unsigned)(*other)->bit;
        text_format(&others, "%s`%s`", !others.length ? "" : takers ? ", " : " and ", (*other)->name);
    }
    error_set(reader->error, STATUS_BAD_INPUT, "`%s` does not take %s, which is for %s", command->name, name,
              text_string(&others));
    return NULL;
}

static bool read_value(OptionReader *reader, const OptionInfo *info, const char *value) {
    for (const char *comma; info->is_list && (comma = strchr(value, ',')); value = comma + 1)
        if (!info->read(reader, arena_format(reader->arena, "%.*s", (int)(comma - value), value)))
            return false;
    return info->read(reader, value);
}

// `*at` points at the option, and is left at the last argument that belongs to it.
static bool read_option(OptionReader *reader, char ***at) {
    const char *argument = is_word(**at, "-h") ? "--help" : **at;
    const char *equals = strchr(argument, '=');
    const char *name = arena_format(reader->arena, "%.*s", (int)strcspn(argument, "="), argument);
    const OptionInfo *info = find_option(reader, name);
    if (!info) return false;
    reader->info = info;
    reader->member = (char *)reader->options + info->member;
    if (!info->value && equals) return error_set(reader->error, STATUS_BAD_INPUT, "%s takes no value", name);
    if (!info->value) return info->read(reader, NULL);
    if (equals) return read_value(reader, info, equals + 1);
    const char *next = (*at)[1];
    if (!next || strncmp(next, "--", 2) == 0)
        return error_set(reader->error, STATUS_BAD_INPUT, "%s needs a value: %s %s", name, name, info->value);
    return read_value(reader, info, *++*at);
}

static bool read_spec(Options *options, const char *argument, Error *error) {
    const char *name = options->command->name;
    if (!options->command->operands)
        return error_set(error, STATUS_BAD_INPUT, "`%s` takes no spec, but was given `%s`", name, argument);
    if (options->spec && strchr(argument, '='))
        return error_set(error, STATUS_BAD_INPUT, "`%s` is not an option; did you mean `--set %s`?", argument,
                         argument);
    if (options->spec)
        return error_set(error, STATUS_BAD_INPUT, "`%s` takes one spec, but was given `%s` and `%s`", name,
                         options->spec, argument);
    options->spec = argument;
    return true;
}

static bool read_arguments(OptionReader *reader, char **at) {
    Options *options = reader->options;
    bool options_ended = false;
    for (; *at && !options->help; at++) {
        if (!options_ended && is_word(*at, "--"))
            options_ended = true;
        else if (!options_ended && (*at)[0] == '-' ? !read_option(reader, &at)
                                                   : !read_spec(options, *at, reader->error))
            return false;
    }
    const Command *command = options->command;
    if (options->help || options->spec || !command->operands) return true;
    return error_set(reader->error, STATUS_BAD_INPUT, "which spec? Usage: stencilc %s %s [options]",
                     command->name, command->operands);
}

bool options_parse(Arena *arena, int argc, char **argv, Options *options, Error *error) {
    for (int i = 1; i < argc && !is_word(argv[i], "--"); i++) options->json |= is_word(argv[i], "--json");
    if (argc < 2) {
        Text help = {.arena = arena};
        options_help(&help, NULL);
        return error_set(error, STATUS_BAD_INPUT, "which command?\n\n%.*s", (int)help.length - 1,
                         text_string(&help));
    }
    options->version = is_word(argv[1], "--version");
    options->help = is_word(argv[1], "--help") || is_word(argv[1], "-h") || is_word(argv[1], "help");
    if (options->version) return true;
    if (options->help) return argc == 2 || argv[2][0] == '-' || find_command(argv[2], options, error);
    OptionReader reader = {.arena = arena, .options = options, .error = error};
    return find_command(argv[1], options, error) && read_arguments(&reader, argv + 2);
}

static void list_commands(Text *text) {
    text_add(text, "Usage: stencilc COMMAND [SPEC] [options]\n\n"
                   "Compiles a .stencil spec for OpenMP, CUDA or OpenCL, and runs it.\n\nCommands:\n");
    for (const Command *const *command = commands; *command; command++)
        text_format(text, "  %-9s %s\n", (*command)->name, (*command)->summary);
    text_add(text, "\n`stencilc COMMAND --help` lists a command's options; `stencilc --version` gives the "
                   "version.\nExit status: 0 done, 1 a wrong result, 2 bad input, 3 the system failed.\n");
}

void options_help(Text *text, const Command *command) {
    if (!command) {
        list_commands(text);
        return;
    }
    text_format(text, "Usage: stencilc %s %s%s[options]\n\n%s\n\nOptions:\n", command->name,
                command->operands ? command->operands : "", command->operands ? " " : "", command->details);
    for (const OptionInfo *info = option_table; info->name; info++)
        if (info->commands & command->bit)
            text_format(text, "  %-23s %s\n",
                        arena_format(text->arena, "%s %s", info->name, info->value ? info->value : ""),
                        info->help);
}

bool options_want(const Options *options, Dialect dialect) {
    VEC_EACH (backend, options->backends)
        if (*backend == BACKEND_AUTO || backend_dialect(*backend) == dialect) return true;
    return options->backends.count == 0;
}

DeviceRequest options_device(const Options *options) {
    DeviceRequest request = options->device;
    if (options->backends.count) request.backend = options->backends.items[options->backends.count - 1];
    return request;
}

ScheduleRequest options_schedule(const Options *options) {
    ScheduleRequest request = {.patch = {options->patch[0], options->patch[1]}};
    if (options->depths.count) request.fuse = options->depths.items[options->depths.count - 1];
    if (options->shapes.count) request.shape = options->shapes.items[options->shapes.count - 1];
    if (options->tiles.count)
        memcpy(request.tile, options->tiles.items[options->tiles.count - 1].cells, sizeof request.tile);
    return request;
}
