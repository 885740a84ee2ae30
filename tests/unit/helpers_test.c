// Cutting templates down to what some code uses.
#include "backends/helpers.h"
#include "tests/unit/check.h"

#include <string.h>

static const char templates[] = "#pragma once\n"
                                "#pragma always\n"
                                "typedef $R sc_f$N;\n"
                                "// Unlike sc_half_f$N (see below.\n"
                                "sc_f$N sc_twice_f$N(sc_f$N a) {\n"
                                "    return a + a;\n"
                                "}\n"
                                "#ifdef SC_FROM_OUTSIDE\n"
                                "#define sc_half_f$N(a) \\\n"
                                "    (a / 2)\n"
                                "#endif\n"
                                "$E sc_first_$S;\n"
                                "#define sc_twice_f64(a) (2 * a)\n";

static bool gives(Arena *arena, const char *code, const char *expected) {
    Text text = {.arena = arena};
    helpers_add_used(&text, templates, code);
    return strcmp(text_string(&text), arena_format(arena, "#pragma always\n%s", expected)) == 0;
}

int main(void) {
    Arena arena = {0};
    CHECK(gives(&arena, "SC_FROM_OUTSIDE my_sc_f32 // sc_f32", ""));
    CHECK(gives(&arena, "sc_first_f16", "unsigned short sc_first_f16;\n"));
    CHECK(gives(&arena, "sc_half_f64(1)",
                "#ifdef SC_FROM_OUTSIDE\n#define sc_half_f64(a) \\\n    (a / 2)\n#endif\n"));
    CHECK(gives(&arena, "sc_twice_f64(1)",
                "typedef double sc_f64;\n// Unlike sc_half_f64 (see below.\n"
                "sc_f64 sc_twice_f64(sc_f64 a) {\n    return a + a;\n}\n#define sc_twice_f64(a) (2 * a)\n"));
    arena_free(&arena);
    return check_status();
}
