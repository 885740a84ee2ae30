// Works out sums over links one axis at a time: first along y, then along x, and last along z.
//
// A sum is a form of loads at offsets. Its terms at one offset along z are a *slice*, which the cell at that
// offset can add up and send. Many slices are multiples of one another, so few are *sent*. Those are cut
// along x in turn, and what that sends along y. D3Q27 thus takes 12 values from other rows, 18 from other
// cells of its row and 12 from other planes, and adds them up in far fewer operations than its 27 links need.
//
// If unpacking is linear, the loads are of the packed numbers themselves, and no population is ever formed.
// Every value is sent up to a factor, which its reader folds into its own coefficients. The weights are so
// applied only once, to the finished sums.
#include "gen/passes/packing/streaming.h"

// A GPU exchanges through shared memory before it needs many registers, and marches along z.
static const int axis_of_cut[PARTIAL_SUMS] = {1, 0, 2, 2};
static const char *const part_names[PARTIAL_SUMS] = {"for_y", "for_x", "for_z", "running"};

typedef VEC(SumForm) SumForms;

typedef struct {
    Streaming *streaming;
    Canceller *c;
    NodeMap stands_for;          // by a load in the first part: what it is in the cell, up to a factor
    SumForms sent[PARTIAL_SUMS]; // by each part
    int first_array[PARTIAL_SUMS];
} Cutter;

static NodeId load_along(const Cutter *cutter, NodeId load, int axis, int offset) {
    Node node = *graph_node(cutter->c->graph, load);
    node.at[axis].offset = offset;
    node.name = NULL;
    return graph_intern(cutter->c->graph, node);
}

// ---- What a cell has to give

// NULL unless each component is a sum of the packed numbers.
static SumForm *linear_components(Cutter *cutter) {
    const NodeList *unpack = &cutter->streaming->packing->unpack;
    SumForm *forms = ARENA_NEW(cutter->c->arena, SumForm, unpack->count);
    for (int i = 0; i < unpack->count; i++) {
        forms[i] = form_of(cutter->c, unpack->items[i]);
        VEC_EACH (term, forms[i]) {
            if (graph_node(cutter->c->graph, term->atom)->op != OP_LOAD) return NULL;
            node_map_set(&cutter->stands_for, term->atom, term->atom);
        }
    }
    return forms;
}

static SumForm *opaque_components(Cutter *cutter) {
    Passes *passes = cutter->streaming->passes;
    Kernel unpacks =
        copy_of_kernel(passes->arena, &passes->program->kernels.items[cutter->streaming->packing->kernel]);
    simplify_kernel(passes, &unpacks);
    SumForm *forms = ARENA_NEW(passes->scratch, SumForm, unpacks.stores.count);
    for (int i = 0; i < unpacks.stores.count; i++) {
        const Store *store = &unpacks.stores.items[i];
        Multiple summands[2], component = {number_whole(1), store->value};
        if (summands_of(passes->graph, store->value, summands) == 1) component = summands[0];
        NodeId load = load_centre(passes->program, store->array);
        node_map_set(&cutter->stands_for, load, component.atom);
        VEC_PUSH(passes->scratch, forms[i], (Multiple){component.number, load});
    }
    return forms;
}

static SumForms sums_as_forms(Cutter *cutter) {
    Streaming *streaming = cutter->streaming;
    const SumForm *components = linear_components(cutter);
    if (!components) components = opaque_components(cutter);
    SumForms forms = {0};
    VEC_EACH (sum, streaming->sums) {
        SumForm terms = {0};
        VEC_EACH (link, streaming->links) {
            Number coefficient = number_whole(sum->coefficients[link - streaming->links.items]);
            VEC_EACH (term, components[link->component])
                VEC_PUSH(cutter->c->arena, terms,
                         (Multiple){number_mul(coefficient, term->number),
                                    shifted(streaming->passes, term->atom, link->at)});
        }
        VEC_PUSH(cutter->c->arena, forms, written_out(cutter->c, terms, NULL));
    }
    return forms;
}

// ---- Cutting

// The terms at one offset along the axis, as the cell there sees them.
static SumForm slice_of(const Cutter *cutter, SumForm form, int axis, int offset) {
    SumForm terms = {0};
    VEC_EACH (term, form)
        if (graph_node(cutter->c->graph, term->atom)->at[axis].offset == offset)
            VEC_PUSH(cutter->c->arena, terms,
                     (Multiple){term->number, load_along(cutter, term->atom, axis, 0)});
    return written_out(cutter->c, terms, NULL);
}

// The place of the form that this is a multiple of, which is added if there is none.
static int place_among(const Cutter *cutter, SumForms *forms, SumForm form) {
    Relation relation = {form, form.items[0]};
    VEC_EACH (known, *forms)
        if (known->count == form.count &&
            eliminated(cutter->c, (Relations){&relation, 1, 1}, *known).count == 0)
            return (int)(known - forms->items);
    VEC_PUSH(cutter->c->arena, *forms, form);
    return forms->count - 1;
}

// Gauss and Jordan's reduction: each form's pivot is in no other.
static Relations basis_of(const Cutter *cutter, SumForms forms) {
    Relations basis = {0};
    VEC_EACH (form, forms) {
        Relation added = {.form = eliminated(cutter->c, basis, *form)};
        if (added.form.count == 0) continue;
        added.pivot = added.form.items[0];
        VEC_EACH (earlier, basis)
            earlier->form = eliminated(cutter->c, (Relations){&added, 1, 1}, earlier->form);
        VEC_PUSH(cutter->c->arena, basis, added);
    }
    return basis;
}

// Adds to `reads` the multiple of what is sent that has the slice's term in `pivot`.
static void read_sent(Cutter *cutter, int part, int offset, SumForm form, NodeId pivot, SumForm slice,
                      SumForm *reads) {
    Program *program = cutter->streaming->passes->program;
    if (number_is(coefficient_in(slice, pivot), 0)) return;
    int place = place_among(cutter, &cutter->sent[part], form), array = cutter->first_array[part] + place;
    if (array == program->arrays.count) {
        Array added = program->arrays.items[cutter->streaming->first_unpacked];
        const char *name = arena_format(cutter->streaming->passes->arena, "sum_%d", array);
        VEC_PUSH(cutter->streaming->passes->arena, program->arrays,
                 (Array){name, added.storage, added.level, added.axes, .field = -1, .is_intermediate = true});
    }
    Number share =
        number_div(coefficient_in(slice, pivot), coefficient_in(cutter->sent[part].items[place], pivot));
    VEC_PUSH(cutter->c->arena, *reads,
             (Multiple){share, load_along(cutter, load_centre(program, array), axis_of_cut[part], offset)});
}

// Writes the forms in what a part is to send. Slices give way to a basis if they depend on one another,
// and in the first part, where that is no more than the cell's own numbers with a few of them added.
static void cut(Cutter *cutter, int part, SumForms forms) {
    Arena *arena = cutter->c->arena;
    SumForm *reads = ARENA_NEW(arena, SumForm, forms.count), *slices = ARENA_NEW(arena, SumForm, forms.count);
    cutter->first_array[part] = cutter->streaming->passes->program->arrays.count;
    for (int offset = -1; offset <= 1; offset++) {
        SumForms distinct = {0};
        for (int i = 0; i < forms.count; i++) {
            slices[i] = slice_of(cutter, forms.items[i], axis_of_cut[part], offset);
            if (slices[i].count) place_among(cutter, &distinct, slices[i]);
        }
        Relations basis = basis_of(cutter, distinct);
        for (int i = 0; i < forms.count; i++)
            if (part == FOR_Y || basis.count < distinct.count)
                VEC_EACH (row, basis)
                    read_sent(cutter, part, offset, row->form, row->pivot.atom, slices[i], &reads[i]);
            else if (slices[i].count)
                read_sent(cutter, part, offset, slices[i], slices[i].items[0].atom, slices[i], &reads[i]);
    }
    for (int i = 0; i < forms.count; i++) forms.items[i] = reads[i];
}

// A march holds fewer values if it adds those of the plane behind as soon as it can. So each sum becomes a
// *running* one, over that plane and its own, and the slice from the plane ahead.
static void cut_last_axis(Cutter *cutter, SumForms sums) {
    Arena *arena = cutter->c->arena;
    SumForms to_cut = {0}, *running = &cutter->sent[RUNNING];
    cutter->first_array[RUNNING] = cutter->streaming->passes->program->arrays.count;
    VEC_EACH (sum, sums) {
        SumForm sides[2] = {0};
        VEC_EACH (term, *sum) {
            SumForm *side =
                &sides[graph_node(cutter->c->graph, term->atom)->at[axis_of_cut[RUNNING]].offset > 0];
            VEC_PUSH(arena, *side, *term);
        }
        *sum = (SumForm){0};
        if (sides[0].count) read_sent(cutter, RUNNING, 0, sides[0], sides[0].items[0].atom, sides[0], sum);
        VEC_PUSH(arena, to_cut, sides[1]);
    }
    VEC_EACH (form, *running) VEC_PUSH(arena, to_cut, *form);
    cut(cutter, FOR_Z, to_cut);
    for (int i = 0; i < sums.count; i++)
        VEC_EACH (term, to_cut.items[i]) VEC_PUSH(arena, sums.items[i], *term);
    for (int i = 0; i < running->count; i++) running->items[i] = to_cut.items[sums.count + i];
}

// ---- The parts

// Beyond a face nothing is sent.
static NodeId received(const Cutter *cutter, NodeId load, int axis) {
    Graph *graph = cutter->c->graph;
    int offset = graph_node(graph, load)->at[axis].offset;
    if (offset == 0 || cutter->streaming->passes->program->grid.periodic[axis]) return load;
    return graph_guard(graph, face_ahead(graph, axis, offset), graph_real(graph, 0), load,
                       "nothing comes from beyond a face");
}

// What a term comes to in the part that has it. The parts that it reads must have been added up.
static Multiple worked_out(const Cutter *cutter, Multiple term) {
    for (int part = 0; part < PARTIAL_SUMS; part++) {
        int place = graph_node(cutter->c->graph, term.atom)->ref - cutter->first_array[part];
        if (place >= 0 && place < cutter->sent[part].count)
            return (Multiple){number_mul(term.number, cutter->sent[part].items[place].items[0].number),
                              received(cutter, term.atom, axis_of_cut[part])};
    }
    return (Multiple){term.number, node_map_get(&cutter->stands_for, term.atom)};
}

// Each of the forms becomes one multiple.
static bool add_up(const Cutter *cutter, SumForms forms) {
    VEC_EACH (form, forms) {
        if (form->count == 0) return false;
        VEC_EACH (term, *form) *term = worked_out(cutter, *term);
    }
    return share_multiples(cutter->c, forms.items, forms.count);
}

static Kernel part_that_sends(const Cutter *cutter, int part) {
    const Streaming *streaming = cutter->streaming;
    Passes *passes = streaming->passes;
    const Kernel *whole = &streaming->kernel;
    Kernel kernel = {arena_format(passes->arena, "%s_%s", whole->name, part_names[part]), whole->site,
                     whole->level, .precision = whole->precision};
    for (int i = 0; i < cutter->sent[part].count; i++) {
        NodeId value = cutter->sent[part].items[i].items[0].atom;
        if (part == FOR_Y)
            value = graph_guard(passes->graph, streaming->blocked, graph_real(passes->graph, 0), value,
                                "a solid cell sends nothing");
        VEC_PUSH(passes->arena, kernel.stores, (Store){cutter->first_array[part] + i, .value = value});
    }
    hoist_scalars(passes, &kernel);
    return kernel;
}

static bool are_exact(SumForms forms) {
    VEC_EACH (form, forms)
        VEC_EACH (term, *form)
            if (!number_is_exact(term->number)) return false;
    return true;
}

bool add_up_by_axes(Streaming *streaming) {
    Cutter cutter = {streaming, &streaming->canceller, .stands_for.arena = streaming->passes->scratch};
    SumForms sums = sums_as_forms(&cutter);
    if (!are_exact(sums)) return false;
    cut_last_axis(&cutter, sums);
    cut(&cutter, FOR_X, cutter.sent[FOR_Z]);
    cut(&cutter, FOR_Y, cutter.sent[FOR_X]);
    Kernel *parts = ARENA_NEW(streaming->passes->arena, Kernel, PARTIAL_SUMS);
    streaming->kernel.partial_sums = parts;
    for (int part = 0; part < PARTIAL_SUMS; part++) {
        if (!add_up(&cutter, cutter.sent[part])) return false;
        parts[part] = part_that_sends(&cutter, part);
        if (parts[part].arguments.count) return false; // a constant that overflows
    }
    if (!add_up(&cutter, sums)) return false;
    for (int i = 0; i < sums.count; i++)
        streaming->sums.items[i].value =
            scaled_exactly(cutter.c->graph, sums.items[i].items[0], streaming->kernel.precision);
    return true;
}
