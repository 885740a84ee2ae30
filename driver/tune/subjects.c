#include "driver/tune/subjects.h"

#include "core/base/text.h"
#include "driver/bench.h"

static void add_subject(Arena *arena, Subjects *subjects, Subject subject) {
    VEC_EACH (known, *subjects)
        if (known->hash == subject.hash) return;
    VEC_PUSH(arena, *subjects, subject);
}

static const char *loop_title(Arena *arena, const Program *program, const Loop *loop) {
    Text title = {.arena = arena};
    VEC_EACH (launch, loop->launches)
        text_format(&title, "%s%s", title.length ? ", " : "the loop over ",
                    program->kernels.items[*launch].name);
    return text_string(&title);
}

Subjects subjects_of(Arena *arena, const Program *program, const Routine *routine) {
    int first = routine ? routine->first : 0,
        last = routine ? routine->last : program->instructions.count - 1;
    bool *is_launched = ARENA_NEW(arena, bool, program->kernels.count);
    for (int at = first; at <= last; at++)
        if (program->instructions.items[at].kind == INSTRUCTION_LAUNCH)
            is_launched[program->instructions.items[at].ref] = true;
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
    Loops loops = loops_find(arena, program);
    VEC_EACH (loop, loops) {
        if (loop->obstacle || loop->most_steps < 2 || loop->first < first || loop->first > last) continue;
        add_subject(arena, &subjects,
                    (Subject){subject_of_loop(arena, program, loop), loop_title(arena, program, loop), -1,
                              loop, loop->site, program->kernels.items[loop->launches.items[0]].level});
    }
    return subjects;
}

const KernelCode *subject_code(const Subject *subject, const ProgramCode *code) {
    if (subject->kernel >= 0) return &code->kernels[subject->kernel];
    const FusedPass *pass = deepest_pass_at(code, subject->loop->first);
    return pass ? &pass->code : NULL;
}
