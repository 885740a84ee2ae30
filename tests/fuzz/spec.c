// Parses and evaluates a spec. What passes goes on through the passes, to code for one back end.
#include "driver/compile.h"
#include "dsl/source.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

enum { MOST_NODES = 3000 }; // beyond this, generating code would take most of the time

static const char *read_key(void *context, const char *path, Arena *arena, Error *error) {
    (void)context, (void)arena, (void)error;
    return path;
}

static const Source *read_source(void *context, const char *path, Arena *arena, Error *error) {
    (void)context;
    static const char text[] = "param gain = 2\nfn twice(v) = gain * v";
    return source_from_bytes(arena, path, text, strlen(text), error);
}

static bool read_shape(void *context, const char *path, int axes, FileShape *shape, Error *error) {
    (void)context, (void)path, (void)error;
    *shape = (FileShape){.rank = axes, .extent = {8, 8, 8}};
    return true;
}

static bool read_table(void *context, const char *path, Arena *arena, FileShape *shape,
                       const double **entries, Error *error) {
    static const double table[] = {1, -2, 0.5, 0, 1e300, 3};
    (void)context, (void)path, (void)arena, (void)error;
    *shape = (FileShape){.rank = 2, .extent = {2, 3}};
    *entries = table;
    return true;
}

typedef struct {
    Arena arena;
    EvaluateRequest request;
    Error error;
} Compiling;

static bool compile(void *context) {
    Compiling *compiling = context;
    Evaluation evaluation;
    if (!parse_spec(&compiling->arena, &compiling->request, &evaluation, &compiling->error) ||
        !evaluate_spec(&evaluation, &compiling->error))
        return false;
    if (evaluation.program->graph.nodes.count > MOST_NODES) return true;
    if (!compile_passes(evaluation.program, NULL, &compiling->error)) return false;
    Dialect dialect = (Dialect)(compiling->request.text_bytes % DIALECT_COUNT);
    Target target = {dialect, .limits = typical_limits(dialect)};
    return compile_plan(&compiling->arena, evaluation.program, target, NULL, NULL, &compiling->error);
}

int LLVMFuzzerTestOneInput(const unsigned char *bytes, size_t length) {
    Compiling compiling = {.request = {.path = "fuzz.stencil",
                                       .text = length ? (const char *)bytes : "",
                                       .text_bytes = length,
                                       .reader = {read_key, read_source, read_shape, read_table, NULL}}};
    require_fair_ending(arena_protect(&compiling.arena, compile, &compiling, &compiling.error),
                        &compiling.error);
    arena_free(&compiling.arena);
    return 0;
}
