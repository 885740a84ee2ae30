// What can be settled about lattices only once every kernel is known.
#include "gen/evaluate/lattices/links.h"
#include "gen/evaluate/statements/emit.h"

void refuse_flow(Evaluator *ev, const char *message) {
    if (!ev->request->resumption.is_resuming) fail(ev, "%s", message);
    warn(ev, ev->at.here, "%s", message);
}

void finish_lattices(Evaluator *ev) {
    check_left_out(ev);
    if (ev->diagnostics.errors.count) return;
    ev->at.block = ev->program->routines.items[0].body; // what follows is added to the initialisers
    for (int field = 0; field < ev->fields.count; field++) {
        int array = ev->program->fields.items[field].first_array;
        const Boundary *boundary = boundary_of(ev, array);
        begin_statement(ev, boundary ? boundary->range : (Range){0});
        if (ev->fields.items[field]->is_streamed && !ev->fields.items[field]->is_oblong)
            expect_square_cells(ev, array);
        measure_wall_densities(ev, field);
    }
    begin_routine(ev);
}
