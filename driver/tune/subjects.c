#include "driver/tune/subjects.h"

#include "core/base/text.h"

static void add_subject(Arena *arena, Subjects *subjects, Subject subject) {
    VEC_EACH (known, *subjects)
        if (known->hash == subject.hash) return;
    VEC_PUSH(arena, *subjects, subject);
}

static const char *loop_title(Arena *arena, const Program *program, const StepLoop *loop) {
    Text title = {.arena = arena};
    VEC_EACH (launch, loop->round.kernels)
        text_format(&title, "%s%s", title.length ? ", " : "the loop over ",
                    program->kernels.items[*launch].name);
    return text_string(&title);
}

Subjects subjects_of(Arena *arena, const Program *program, const Routine *routine) {
    const Action *body = routine ? routine->body : program->root;
    const bool *is_launched = kernels_named(arena, program, body);
    Subjects subjects = {0};
    for (int k = 0; k < program->kernels.count; k++) {
        const Kernel *kernel = &program->kernels.items[k];
        if (!is_launched[k] || kernel->stores.count == 0) continue;
        add_subject(arena, &subjects,
                    (Subject){.hash = subject_of_kernel(arena, program, kernel),
                              .title = arena_format(arena, "kernel %s", kernel->name),
                              .kernel = k,
                              .site = kernel->site,
                              .level = kernel->level});
    }
    StepLoops loops = loops_find(arena, program);
    VEC_EACH (loop, loops) {
        if (loop->obstacle || loop->most_steps < 2 || !action_is_within(loop->action, body)) continue;
        add_subject(arena, &subjects,
                    (Subject){subject_of_loop(arena, program, loop), loop_title(arena, program, loop), -1,
                              loop, loop->action->site,
                              program->kernels.items[loop->round.kernels.items[0]].level});
    }
    return subjects;
}

const KernelCode *subject_code(const Subject *subject, const Plan *plan) {
    if (subject->kernel >= 0) return plan_code(plan, subject->kernel);
    const Group *fused = plan_deepest_group(plan, subject->loop->action);
    return fused ? &fused->code : NULL;
}
