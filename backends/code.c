#include "backends/code.h"

#include "backends/unit.h"
#include "core/base/identifier.h"
#include "gen/lower/common/formula.h"

#include <string.h>

static const char *group_name(Arena *arena, const Group *group) {
    const char *name = name_as_identifier(arena, group_kernel(group)->name);
    return group->chain->stages.count > 1 ? arena_format(arena, "%s_fused%d", name, group->chain->steps)
                                          : name;
}

static bool add_titled(Unit *unit, const Group *group, const Function *function, const char *entry,
                       Error *error) {
    text_add(&unit->functions, "\n// ");
    if (group->chain->stages.count > 1)
        text_format(&unit->functions, "%s, starting with ",
                    chain_extent(unit->functions.arena, group->chain));
    text_format(&unit->functions, "%s\n",
                kernel_title(unit->functions.arena, group->chain->program, group_kernel(group)));
    return unit_add(unit, function, entry, error);
}

// Groups whose stripped texts are equal share a source, or in a library a function.
bool print_plan(Arena *arena, Plan *plan, const Function *functions, const char *library_prefix,
                Error *error) {
    Unit library = {plan->dialect, .functions.arena = arena};
    VEC(struct {
        const char *text;
        const KernelCode *code;
    }) printed = {0};
    VEC_EACH (group, plan->groups) {
        if (!group->schedule) continue;
        const Function *function = &functions[group - plan->groups.items];
        KernelCode *code = &group->code;
        Unit own = {plan->dialect, .functions.arena = arena, .is_stripped = true};
        code->entry = arena_format(arena, "kernel_%s", group_name(arena, group));
        if (!unit_add(&own, function, code->entry, error)) return false;
        int same = 0;
        while (same < printed.count && strcmp(printed.items[same].text, text_string(&own.functions)) != 0)
            same++;
        if (same < printed.count) {
            code->entry = printed.items[same].code->entry;
            code->source = printed.items[same].code->source;
            continue;
        }
        VEC_PUSH(arena, printed, {text_string(&own.functions), code});
        if (library_prefix)
            code->entry = arena_format(arena, "%s%d_%s", library_prefix, same, group_name(arena, group));
        else
            code->source = unit_source(&own);
        if (library_prefix && !add_titled(&library, group, function, code->entry, error)) return false;
    }
    const char *shared = library_prefix ? unit_source(&library) : NULL;
    VEC_EACH (group, plan->groups)
        if (shared) group->code.source = shared;
    return true;
}

void dump_functions(Text *text, const Plan *plan, const Function *functions) {
    Unit unit = {plan->dialect, .functions.arena = text->arena};
    Error shown_as_it_is = {0};
    for (int i = 0; i < plan->groups.count; i++) {
        const Group *group = &plan->groups.items[i];
        if (group->schedule)
            (void)add_titled(&unit, group, &functions[i],
                             arena_format(text->arena, "group%d_%s", i, group_name(text->arena, group)),
                             &shown_as_it_is);
    }
    text_add(text, text_string(&unit.functions));
}
