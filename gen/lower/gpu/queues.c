// A GPU thread's queues of registers, and its loads and stores.
#include "gen/lower/gpu/thread.h"

#include <limits.h>

Expr *as_stored(Storage storage, Expr *value) {
    return TREE_CALL(CALL_ENCODE, pack_type(storage, 1), value);
}

Expr *pack_element(Builder *b, Expr *pack, int number) {
    return TREE_CALL(CALL_ELEMENT, pack_type(pack->type.storage, 1), pack, tree_count(b, number));
}

static const Version *version_of(const Thread *thread, const RegisterQueue *queue) {
    return &thread->routes->chain->versions.items[queue->version];
}

static bool is_used(const RegisterQueue *queue, int cell) {
    return queue->used >> cell & 1;
}

// The start of a pack that is `offset` from the thread's first cell, brought into the grid if need be.
static Expr *safe_index(Thread *thread, int axis, int offset, int width) {
    Frame *frame = thread->frame;
    const Schedule *schedule = frame->schedule;
    Expr *index = tree_plus(thread->position.first[axis], offset);
    bool periodic = frame->grid->periodic[axis], inside = thread->position.within_grid;
    bool own_pack =
        axis == 0 && offset >= 0 && offset < schedule->patch[0] && (!periodic || schedule->whole_packs);
    if (thread->interior[axis] || axis >= frame->grid->dims || (inside && (offset == 0 || own_pack)))
        return index;
    if (periodic || !inside) return frame_beside(frame, index, axis, width);
    return offset < 0 ? tree_max(index, tree_count(thread->builder, 0))
                      : tree_min(index, frame_last_pack(frame, axis, width));
}

static Expr *known_span(Thread *thread, int array, int axis, int offset, int width) {
    MemoKey key = {{axis, offset, width}};
    if (memo_find(&thread->spans, key)) return memo_find(&thread->spans, key);
    Expr *span = frame_span(thread->frame, array, axis, safe_index(thread, axis, offset, width));
    return memo_add(&thread->spans, key, frame_let(thread->frame, "along_#", axis, span));
}

// What the group writes in place, only its owner may read; its reads are never moved, but may be left out.
static Expr *offset_in_plane(Thread *thread, const RegisterQueue *queue, int cell, int width) {
    Builder *b = thread->builder;
    const Version *version = version_of(thread, queue);
    Expr *offset = tree_count(b, 0);
    for (int axis = MAX_AXES - 1; axis >= 0; axis--) {
        int at = queue->at[axis] + (axis == 0 ? cell : 0);
        if (axis == thread->routes->march) continue;
        Expr *span = version->in_place ? frame_span(thread->frame, version->array, axis,
                                                    tree_plus(thread->position.first[axis], at))
                                       : known_span(thread, version->array, axis, at, axis == 0 ? width : 1);
        offset = tree_add(offset, span);
    }
    return thread->routes->march == NO_MARCH ? offset : tree_let(b, "in_plane", offset);
}

static const char *register_name(Thread *thread, const RegisterQueue *queue, int cell, int plane) {
    int offset[MAX_AXES] = {queue->at[0] + cell, queue->at[1], queue->at[2]};
    if (thread->routes->march != NO_MARCH) offset[thread->routes->march] = plane;
    return frame_read_name(thread->frame, version_of(thread, queue)->array, offset);
}

static Expr *zero_element(Builder *b, Storage storage) {
    Expr *zero = tree_constant(b, FORM_PACK, 0);
    zero->type = pack_type(storage, 1);
    return zero;
}

static Expr *is_fetched(const Thread *thread, const RegisterQueue *queue) {
    if (version_of(thread, queue)->in_place) return thread->position.stores_row[queue->at[1]];
    bool only_stores_need_it =
        thread->routes->chain->stages.count == 1 && !thread->routes->exchanged[queue->version];
    return only_stores_need_it ? thread->position.stores_any : tree_flag(thread->builder, true);
}

static int pack_bytes(const Thread *thread, const RegisterQueue *queue) {
    return queue->width * storage_bytes(version_storage(thread->routes->chain, queue->version));
}

static void declare_fetches(Thread *thread, const RegisterQueue *queue, Registers *registers) {
    Builder *b = thread->builder;
    bool splits = thread->frame->grid->periodic[0] && !thread->interior[0] &&
                  !thread->frame->schedule->whole_packs && !version_of(thread, queue)->in_place;
    bool is_assigned = thread->routes->march != NO_MARCH || !is_constant(is_fetched(thread, queue), 1);
    registers->wide = __builtin_popcount(queue->used) > 1 && !splits;
    registers->ahead = ARENA_NEW(b->arena, Expr *, queue->width);
    registers->offsets = ARENA_NEW(b->arena, Expr *, queue->width);
    if (registers->wide) registers->offsets[0] = offset_in_plane(thread, queue, 0, queue->width);
    // Taking narrow elements apart would wait for their load, and so for all that are under way.
    if (registers->wide && queue->is_early && thread->frame->schedule->table->waits_for_all_loads &&
        pack_bytes(thread, queue) <= (int)sizeof(int32_t)) {
        registers->word = tree_var(b, "ahead", tree_count(b, 0));
        return;
    }
    for (int cell = 0; cell < queue->width; cell++) {
        if (!is_used(queue, cell)) continue;
        if (!registers->wide) registers->offsets[cell] = offset_in_plane(thread, queue, cell, 1);
        if (is_assigned)
            registers->ahead[cell] =
                tree_var(b, "ahead", zero_element(b, version_storage(thread->routes->chain, queue->version)));
    }
}

void queues_declare(Thread *thread) {
    Builder *b = thread->builder;
    const Routes *routes = thread->routes;
    thread->registers = ARENA_NEW(b->arena, Registers, routes->queues.count);
    thread->spans.count = 0;
    VEC_EACH (queue, routes->queues) {
        Registers *registers = &thread->registers[queue - routes->queues.items];
        int planes = queue->newest - queue->oldest + 1;
        Form form = lanes_type(version_storage(routes->chain, queue->version)).form;
        registers->cells = ARENA_NEW(b->arena, Expr *, planes * queue->width);
        if (version_of(thread, queue)->producer == FROM_MEMORY) declare_fetches(thread, queue, registers);
        for (int i = 0; routes->march != NO_MARCH && i < planes * queue->width; i++)
            if (is_used(queue, i % queue->width))
                registers->cells[i] = tree_var(
                    b, register_name(thread, queue, i % queue->width, queue->oldest + i / queue->width),
                    tree_constant(b, form, 0));
    }
}

// Outside the planes that matter it fetches the nearest that does, which is in cache.
static Expr *plane_span(Thread *thread, const RegisterQueue *queue, Expr *plane) {
    Builder *b = thread->builder;
    int march = thread->routes->march;
    if (march == NO_MARCH) return tree_count(b, 0);
    Expr *index = tree_plus(plane, queue->newest);
    if (thread->routes->first_turn + queue->newest < queue->need_low)
        index = tree_max(index, tree_plus(thread->position.low[march], queue->need_low));
    index = tree_min(index, tree_plus(thread->position.high[march], queue->need_high - 1));
    if (!thread->interior[march] && (queue->need_low != 0 || queue->need_high != 0))
        index = frame_beside(thread->frame, index, march, 1);
    return tree_let(b, "plane", frame_span(thread->frame, version_of(thread, queue)->array, march, index));
}

static void fetch_queue(Thread *thread, const RegisterQueue *queue, Registers *registers, Expr *plane) {
    Builder *b = thread->builder;
    Expr *pointer = frame_array(thread->frame, version_of(thread, queue)->array), *pack = NULL;
    Scope wanted = tree_if(b, is_fetched(thread, queue));
    if (is_constant(wanted.statement->value, 1)) tree_close(b, wanted);
    if (registers->word) {
        ValueType type =
            pack_bytes(thread, queue) == sizeof(int32_t) ? COUNT_TYPE : pack_type(STORAGE_F16, 1);
        Expr *word = TREE_CALL(CALL_READ_WORD, type, pointer, tree_add(plane, registers->offsets[0]));
        tree_assign(b, registers->word, tree_cast(FORM_COUNT, word));
    } else if (registers->wide) {
        pack = tree_let(b, "pack", tree_read(pointer, tree_add(plane, registers->offsets[0]), queue->width));
    }
    for (int cell = 0; !registers->word && cell < queue->width; cell++) {
        if (!is_used(queue, cell)) continue;
        Expr *element = pack ? pack_element(b, pack, cell)
                             : tree_read(pointer, tree_add(plane, registers->offsets[cell]), 1);
        if (registers->ahead[cell])
            tree_assign(b, registers->ahead[cell], element);
        else
            registers->ahead[cell] = element;
    }
    tree_close(b, wanted);
}

static void prefetch_queue(Thread *thread, const RegisterQueue *queue, Registers *registers, Expr *plane) {
    Builder *b = thread->builder;
    Expr *pointer = frame_array(thread->frame, version_of(thread, queue)->array);
    Expr *offset = registers->offsets[registers->wide ? 0 : __builtin_ctz(queue->used)];
    TREE_IF (b, is_fetched(thread, queue)) TREE_DO(b, CALL_PREFETCH, pointer, tree_add(plane, offset));
}

static bool takes_part(const Thread *thread, const RegisterQueue *queue, Fetching fetching) {
    if (version_of(thread, queue)->producer != FROM_MEMORY) return false;
    return fetching == INTO_CACHE ? queue->leads : queue->is_early == (fetching == EARLY_QUEUES);
}

void queues_fetch(Thread *thread, Expr *plane, Fetching fetching) {
    const RegisterQueue *queues = thread->routes->queues.items;
    Expr **spans = ARENA_NEW(thread->builder->arena, Expr *, thread->routes->queues.count);
    for (int i = 0; i < thread->routes->queues.count; i++) {
        if (!takes_part(thread, &queues[i], fetching)) continue;
        for (int k = 0; k < i && !spans[i]; k++)
            if (queues[k].newest == queues[i].newest && queues[k].need_low == queues[i].need_low &&
                queues[k].need_high == queues[i].need_high)
                spans[i] = spans[k];
        if (!spans[i]) spans[i] = plane_span(thread, &queues[i], plane);
        (fetching == INTO_CACHE ? prefetch_queue : fetch_queue)(thread, &queues[i], &thread->registers[i],
                                                                spans[i]);
    }
}

static Expr *fetched(Thread *thread, const RegisterQueue *queue, const Registers *registers, int cell) {
    if (!registers->word) return registers->ahead[cell];
    Storage storage = version_storage(thread->routes->chain, queue->version);
    Expr *bits = tree_count(thread->builder, (int64_t)CHAR_BIT * storage_bytes(storage) * cell);
    return TREE_CALL(CALL_CAST, pack_type(storage, 1),
                     TREE_CALL(CALL_HALVE, COUNT_TYPE, registers->word, bits));
}

void queues_advance(Thread *thread, int producer) {
    Builder *b = thread->builder;
    VEC_EACH (queue, thread->routes->queues) {
        if (version_of(thread, queue)->producer != producer) continue;
        Registers *registers = &thread->registers[queue - thread->routes->queues.items];
        int newest = (queue->newest - queue->oldest) * queue->width;
        for (int i = 0; i < newest; i++)
            if (registers->cells[i]) tree_assign(b, registers->cells[i], registers->cells[i + queue->width]);
        for (int cell = 0; producer == FROM_MEMORY && cell < queue->width; cell++) {
            if (!is_used(queue, cell)) continue;
            Expr *value = as_loaded(fetched(thread, queue, registers, cell)),
                 **held = &registers->cells[newest + cell];
            if (*held)
                tree_assign(b, *held, value);
            else
                *held = tree_let(b, register_name(thread, queue, cell, 0), value);
        }
    }
}

void queues_pin(Thread *thread) {
    VEC_EACH (queue, thread->routes->queues) {
        Expr *held = thread->registers[queue - thread->routes->queues.items].cells[0];
        if (held->type.form == FORM_REAL) TREE_DO(thread->builder, CALL_PIN, held);
    }
}

Expr *queue_register(const Thread *thread, PatchPlace place) {
    const RegisterQueue *queue = routes_queue(thread->routes, place);
    if (!queue || place.plane < queue->oldest || place.plane > queue->newest) return NULL;
    const Registers *registers = &thread->registers[queue - thread->routes->queues.items];
    return registers->cells[(place.plane - queue->oldest) * queue->width + place.at[0] - queue->at[0]];
}

void write_packs(Thread *thread, Expr *pointer, Expr *offset, Expr *const *values, int cells, int width) {
    Builder *b = thread->builder;
    for (int first = 0; first < cells; first += width) {
        Expr *elements[WIDEST_PACK];
        for (int i = 0; i < width; i++) elements[i] = as_stored(pointer->type.storage, values[first + i]);
        Expr *pack = width == 1 ? elements[0]
                                : tree_call(b->arena, CALL_PACK, pack_type(pointer->type.storage, width),
                                            width, elements);
        TREE_DO(b, CALL_WRITE, pointer, tree_plus(offset, first), pack);
    }
}

static Expr *stores_whole_row(Thread *thread) {
    const ThreadPosition *at = &thread->position;
    const Stage *stage = &thread->frame->stages[0];
    int cells = thread->frame->schedule->patch[0];
    // Without a box, the last pack only runs into the row's padding.
    if (cells == 1 || thread->interior[0] || stage->box != BOX_RANGE || !kernel_has_box(stage->kernel, 0))
        return tree_flag(thread->builder, true);
    return tree_and(tree_at_most(at->low[0], at->first[0]),
                    tree_at_most(tree_plus(at->first[0], cells), at->high[0]));
}

static void store_row(Thread *thread, Expr *pointer, Expr *offset, Expr *const *values) {
    Builder *b = thread->builder;
    const ThreadPosition *at = &thread->position;
    int cells = thread->frame->schedule->patch[0];
    Scope whole = tree_if(b, stores_whole_row(thread));
    write_packs(thread, pointer, offset, values, cells,
                pack_width(cells, storage_bytes(pointer->type.storage)));
    tree_else(b, whole);
    for (int cell = 0; cell < cells; cell++) {
        TREE_IF (b, tree_within(tree_plus(at->first[0], cell), at->low[0], at->high[0]))
            write_packs(thread, pointer, tree_plus(offset, cell), values + cell, 1, 1);
    }
    tree_close(b, whole);
}

void stage_store(Thread *thread, int stage, Expr **const *values) {
    Builder *b = thread->builder;
    Frame *frame = thread->frame;
    const Stage *of = &frame->stages[stage];
    const ThreadPosition *at = &thread->position;
    int march = thread->routes->march, layout = of->kernel->stores.items[0].into;
    Expr *index[MAX_AXES] = {at->first[0], at->first[1], at->first[2]}, *own_plane = tree_flag(b, true);
    if (march != NO_MARCH) {
        index[march] = tree_plus(thread->plane, -thread->routes->lags[stage]);
        if (frame->chain->stages.count > 1)
            own_plane = tree_within(index[march], at->low[march], at->high[march]);
    }
    for (int row = 0; row < frame->schedule->patch[1]; row++) {
        Scope stores = tree_if(b, tree_and(own_plane, at->stores_row[row]));
        Expr *offset = tree_add(frame_span(frame, layout, 2, index[2]),
                                frame_span(frame, layout, 1, tree_plus(index[1], row)));
        offset = tree_let(b, "own", tree_add(offset, frame_span(frame, layout, 0, index[0])));
        for (int i = 0; i < of->kernel->stores.count; i++) {
            int into = frame->chain->versions.items[of->first_result + i].into;
            if (into == NOT_STORED) continue;
            TREE_IF (b, frame_stores(frame, of->first_result + i))
                store_row(thread, frame_array(frame, into), offset,
                          values[i] + row * frame->schedule->patch[0]);
        }
        tree_close(b, stores);
    }
}
