// Finds, parses and evaluates the files that a spec uses.
#include "core/base/embedded.h"
#include "core/base/path.h"
#include "gen/evaluate/builtins/builtins.h"
#include "gen/evaluate/declarations/declarations.h"
#include "gen/evaluate/values/expression.h"

#include <string.h>

static const char folder[] = "specs/lib/";

static SpecFile *find_library(const Evaluator *ev, const char *key) {
    VEC_EACH (library, ev->libraries)
        if (!strcmp((*library)->key, key)) return *library;
    return NULL;
}

const char *library_key(Evaluator *ev, const char *path) {
    Error *error = ARENA_NEW(ev->arena, Error, 1);
    const char *key = ev->request->reader.key(ev->request->reader.context, path, ev->arena, error);
    if (!key) give_up(ev, "%s", error->message);
    return key;
}

SpecFile *library_parse(Evaluator *ev, const char *key, const Source *source) {
    SpecFile *library = ARENA_MAKE(ev->arena, SpecFile, .key = key, .source = source);
    spend(ev, source->bytes / 2);
    if (!parse_file(source, &ev->names, &ev->diagnostics, &library->statements)) {
        ev->gave_up = true;
        fail_quietly(ev);
    }
    VEC_PUSH(ev->arena, ev->libraries, library);
    return library;
}

void library_evaluate(Evaluator *ev, SpecFile *library) {
    if (library->scope) return;
    library->scope = scope_new(ev, ev->outermost);
    library->scope->is_file = true;
    if (library->source == ev->main_source) ev->main_scope = library->scope;
    library->is_open = true;
    VEC_PUSH(ev->arena, ev->result->sources, library->source);
    if (library->name)
        VEC_PUSH(ev->arena, ev->result->libraries, (LibraryText){library->name, library->source});
    declare_all(ev, library->scope, library->statements);
    library->is_open = false;
}

static const char *built_in_path(Arena *arena, const char *name) {
    return arena_format(arena, "%s%s.stencil", folder, name);
}

const char *built_in_library(Arena *arena, const char *name) {
    return embedded_text(built_in_path(arena, name));
}

// These two give NULL if there is none of that name.
static const Source *built_in_source(Evaluator *ev, const char *name) {
    const char *text = built_in_library(ev->arena, name);
    return text ? source_of_library(ev->arena, built_in_path(ev->arena, name), text) : NULL;
}

static const Source *carried_source(const Evaluator *ev, const char *name) {
    VEC_EACH (library, ev->request->resumption.libraries)
        if (!strcmp(library->name, name)) return library->source;
    return NULL;
}

// Returns NULL if there is none of that name.
static SpecFile *shipped_library(Evaluator *ev, const char *name) {
    const char *key = arena_format(ev->arena, "<%s>", name);
    if (find_library(ev, key)) return find_library(ev, key);
    const Source *source = carried_source(ev, name);
    if (!source) source = built_in_source(ev, name);
    if (!source) return NULL;
    SpecFile *library = library_parse(ev, key, source);
    library->name = name;
    return library;
}

// The list ends with NULL, and leaves out the prelude.
static const char *const *shipped_names(Evaluator *ev) {
    VEC(const char *) names = {0};
    for (const EmbeddedFile *file = embedded_files; file->path; file++) {
        if (strncmp(file->path, folder, strlen(folder)) != 0) continue;
        const char *start = file->path + strlen(folder),
                   *name = arena_format(ev->arena, "%.*s", (int)strcspn(start, "."), start);
        if (strcmp(name, "prelude") != 0) VEC_PUSH(ev->arena, names, name);
    }
    VEC_PUSH(ev->arena, names, NULL);
    return names.items;
}

void declare_predefined(Evaluator *ev) {
    const Builtin *const tables[] = {math_builtins, grid_builtins, field_builtins, wall_builtins};
    NameScope *scope = scope_new(ev, (View){0});
    for (int i = 0; i < COUNT_OF(tables); i++) {
        for (const Builtin *builtin = tables[i]; builtin->name; builtin++) {
            Value *value = value_new(ev, VALUE_BUILTIN);
            value->builtin = builtin;
            scope_bind(ev, scope, names_intern(&ev->names, builtin->name), (Range){0}, value);
        }
    }
    ev->predefined = ev->outermost = scope_view(scope);
    // The compiler keeps its own prelude beneath a carried one, which may lack what it calls or mean
    // otherwise.
    SpecFile *prelude = shipped_library(ev, "prelude");
    SpecFile *own = carried_source(ev, "prelude")
                        ? library_parse(ev, "<own prelude>", built_in_source(ev, "prelude"))
                        : prelude;
    library_evaluate(ev, own);
    ev->predefined = ev->outermost = scope_view(own->scope);
    library_evaluate(ev, prelude);
    ev->outermost = scope_view(prelude->scope);
}

void declare_former_procs(Evaluator *ev) {
    const Source *source = ev->request->resumption.former_procs;
    if (!source) return;
    SpecFile *library = library_parse(ev, "<former procs>", source);
    library_evaluate(ev, library);
    ev->former_procs = library->scope;
}

static SpecFile *users_library(Evaluator *ev, const char *path) {
    const char *key = library_key(ev, path);
    if (find_library(ev, key)) return find_library(ev, key);
    if (ev->result->files.count >= LIMIT_FILES)
        give_up(ev, "the spec reads too many files: the limit is %d", LIMIT_FILES);
    Error *error = ARENA_NEW(ev->arena, Error, 1);
    const Source *source = ev->request->reader.source(ev->request->reader.context, path, ev->arena, error);
    if (!source) give_up(ev, "%s", error->message);
    VEC_PUSH(ev->arena, ev->result->files, path);
    return library_parse(ev, key, source);
}

// A failure here ends the evaluation, since every name of the library would be reported too.
void use_library(Evaluator *ev, NameScope *scope, const AstExpr *name) {
    ev->at.here = name->range;
    SpecFile *library = NULL;
    if (name->kind == EXPR_STRING && name->range.source->is_library)
        give_up(ev, "a library may use only other libraries");
    if (name->kind == EXPR_STRING)
        library = users_library(
            ev, path_beside(ev->arena, name->range.source->path,
                            value_as_text(ev, evaluate(ev, name, scope_view(scope)), "a path")));
    else if (name->kind == EXPR_NAME)
        library = shipped_library(ev, name->name->text);
    if (!library) {
        const char *const *names = shipped_names(ev), *written = range_text(ev->arena, name->range);
        Text list = {.arena = ev->arena};
        for (int i = 0; names[i]; i++)
            text_format(&list, "%s%s", !i ? "" : names[i + 1] ? ", " : " and ", names[i]);
        give_up(ev,
                "there is no library `%s`: the shipped ones are %s, and a file of your own goes in quotes%s",
                written, text_string(&list), suggest_among(ev->arena, written, names));
    }
    if (library->is_open) give_up(ev, "%s uses itself, by way of this line", library->source->path);
    library_evaluate(ev, library);
    scope_import(ev, scope, library->scope);
}

// The name in the library's declaration of it, or no place.
static Range find_declaration(const SpecFile *library, const Name *name) {
    VEC_EACH (each, library->statements) {
        const AstStatement *statement = *each;
        if (statement->definition && statement->definition->name == name) return statement->definition->range;
        VEC_EACH (item, statement->items)
            if (item->name == name) return item->range;
        VEC_EACH (field, statement->fields)
            if ((*field)->name == name) return (*field)->range;
    }
    return (Range){0};
}

const char *library_that_declares(Evaluator *ev, const Name *name) {
    for (const char *const *library = shipped_names(ev); *library; library++)
        if (find_declaration(shipped_library(ev, *library), name).source) return *library;
    return NULL;
}

int line_that_declares(Evaluator *ev, Range use, const Name *name) {
    VEC_EACH (library, ev->libraries) {
        Range declared = (*library)->source == use.source ? find_declaration(*library, name) : (Range){0};
        if (declared.source && declared.start > use.start) return range_line_column(declared).line;
    }
    return 0;
}
