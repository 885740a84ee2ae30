// What can be settled about lattices only once every kernel is known.
#include "gen/evaluate/lattices/links.h"

void refuse_flow(Evaluator *ev, const char *message) {
    if (!ev->request->resumption.is_resuming) fail(ev, "%s", message);
    warn(ev, ev->at.here, "%s", message);
}

// Moves the plan's instructions from `first` on to the end of the initialisers.
static void move_to_start(Evaluator *ev, int first) {
    Program *program = ev->program;
    Insertions moved = {0};
    for (int i = first; i < program->instructions.count; i++)
        VEC_PUSH(ev->arena, moved,
                 (Insertion){program->instructions.items[i], .before = program->routines.items[0].last});
    program->instructions.count = first;
    program_insert(program, moved);
}

void finish_lattices(Evaluator *ev) {
    check_left_out(ev);
    if (ev->diagnostics.errors.count) return;
    int first = ev->program->instructions.count;
    for (int field = 0; field < ev->fields.count; field++) {
        int array = ev->program->fields.items[field].first_array;
        const Boundary *boundary = boundary_of(ev, array);
        begin_statement(ev, boundary ? boundary->range : (Range){0});
        if (ev->fields.items[field]->is_streamed && !ev->fields.items[field]->is_oblong)
            expect_square_cells(ev, array);
        measure_wall_densities(ev, field);
    }
    move_to_start(ev, first);
}
