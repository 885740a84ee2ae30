#include "runtime/state.h"

#include <stdlib.h>
#include <string.h>

enum { LEAST_BYTES = 256 << 10, LEAST_LAUNCHES = 16, MOST_ENTRIES = 1 << 14 };

// ---- Clearing

typedef struct {
    Simulation *simulation;
    Error *error;
} Clearing;

static bool do_entries(void *context) {
    const Clearing *clearing = context;
    Simulation *simulation = clearing->simulation;
    const Backlog *backlog = &simulation->backlog;
    double *partials = backlog->fetched;
    int known = 0;
    VEC_EACH (entry, backlog->entries) {
        for (; known < entry->known_end; known++)
            simulation->slots[backlog->known.items[known].slot] = backlog->known.items[known].value;
        if (!entry->instruction) {
            reduce_into_slots(entry->kernel, partials, &entry->pieces, simulation->slots);
            partials += pieces_total(&entry->pieces) * entry->kernel->reductions.count;
        } else if (!instruction_execute(simulation, entry->instruction, clearing->error)) {
            return false;
        }
    }
    return true;
}

bool backlog_clear(Simulation *simulation, Error *error) {
    Backlog *backlog = &simulation->backlog;
    if (backlog->entries.count == 0) return true;
    Device *device = simulation->device;
    int slots = simulation->program->slots.count;
    memcpy(backlog->saved, simulation->slots, slots * sizeof *backlog->saved);
    bool done =
        device->ops->read(device, &backlog->partials, 0, backlog->used_bytes, backlog->fetched, error) &&
        arena_protect(&simulation->arena, do_entries, &(Clearing){simulation, error}, error);
    for (int slot = 0; slot < slots; slot++)
        if (!backlog->awaited[slot]) simulation->slots[slot] = backlog->saved[slot];
    memset(backlog->awaited, 0, slots * sizeof *backlog->awaited);
    backlog->used_bytes = backlog->entries.count = backlog->known.count = 0;
    return done;
}

void backlog_free(Simulation *simulation) {
    device_release(simulation->device, &simulation->backlog.partials);
    free(simulation->backlog.fetched);
    simulation->backlog.fetched = NULL;
}

// ---- Adding reductions

static bool make_room(Simulation *simulation, int64_t bytes, Error *error) {
    Backlog *backlog = &simulation->backlog;
    const Program *program = simulation->program;
    if (!backlog->reads) {
        backlog->awaited = ARENA_NEW(&simulation->arena, bool, program->slots.count);
        backlog->saved = ARENA_NEW(&simulation->arena, double, program->slots.count);
        backlog->reads = ARENA_NEW(&simulation->arena, SlotsRead, program->instructions.count);
    }
    if (backlog->used_bytes + bytes <= backlog->partials.bytes) return true;
    if (!backlog_clear(simulation, error)) return false;
    int64_t wanted = MAX(LEAST_BYTES, LEAST_LAUNCHES * bytes);
    if (backlog->partials.bytes >= wanted) return true;
    backlog_free(simulation);
    backlog->fetched = malloc(wanted);
    if (!backlog->fetched) return error_out_of_memory(error);
    return device_allocate(simulation->device, wanted, "a reduction", &backlog->partials, error);
}

bool backlog_add_reduction(Simulation *simulation, const Kernel *kernel, Pieces pieces, Buffer *place,
                           Error *error) {
    Backlog *backlog = &simulation->backlog;
    int64_t bytes = pieces_total(&pieces) * kernel->reductions.count * (int64_t)sizeof(double);
    if (!make_room(simulation, bytes, error)) return false;
    VEC_PUSH(&simulation->arena, backlog->entries,
             (Deferred){.known_end = backlog->known.count, .kernel = kernel, .pieces = pieces});
    *place = device_view(simulation->device, &backlog->partials, backlog->used_bytes, bytes);
    backlog->used_bytes += bytes;
    VEC_EACH (reduction, kernel->reductions) backlog->awaited[reduction->target] = true;
    return true;
}

// ---- Adding instructions

static NodeList scalars_of(Arena *arena, const Program *program, const Instruction *instruction) {
    if (instruction->kind == INSTRUCTION_LAUNCH)
        return kernel_scalars(program, &program->kernels.items[instruction->ref], arena);
    NodeList roots = {0};
    VEC_PUSH(arena, roots, instruction->value);
    VEC_EACH (assignment, instruction->assignments) VEC_PUSH(arena, roots, assignment->value);
    VEC_EACH (column, instruction->columns) VEC_PUSH(arena, roots, column->value);
    VEC_EACH (part, instruction->text) VEC_PUSH(arena, roots, part->value);
    return graph_reachable(&program->graph, arena, roots.items, roots.count);
}

static const SlotsRead *slots_read(Simulation *simulation, const Instruction *instruction) {
    const Program *program = simulation->program;
    SlotsRead *reads = &simulation->backlog.reads[instruction - program->instructions.items];
    if (reads->is_listed) return reads;
    NodeList nodes = scalars_of(&simulation->arena, program, instruction);
    VEC_EACH (id, nodes)
        if (graph_node(&program->graph, *id)->op == OP_SLOT)
            VEC_PUSH(&simulation->arena, reads->slots, graph_node(&program->graph, *id)->ref);
    reads->is_listed = true;
    return reads;
}

static void defer(Simulation *simulation, const Instruction *instruction, const SlotsRead *reads) {
    Backlog *backlog = &simulation->backlog;
    VEC_EACH (slot, reads->slots)
        if (!backlog->awaited[*slot])
            VEC_PUSH(&simulation->arena, backlog->known, (SlotValue){*slot, simulation->slots[*slot]});
    VEC_PUSH(&simulation->arena, backlog->entries,
             (Deferred){.instruction = instruction, .known_end = backlog->known.count});
}

bool backlog_consider(Simulation *simulation, const Instruction *instruction, bool *taken, Error *error) {
    Backlog *backlog = &simulation->backlog;
    InstructionKind kind = instruction->kind;
    // A file may be one that waiting rows belong to.
    if (kind == INSTRUCTION_WRITE || kind == INSTRUCTION_LOAD || kind == INSTRUCTION_GRID ||
        backlog->entries.count >= MOST_ENTRIES)
        return backlog_clear(simulation, error);
    const SlotsRead *reads = slots_read(simulation, instruction);
    bool waits = false;
    VEC_EACH (slot, reads->slots) waits |= backlog->awaited[*slot];
    *taken = kind == INSTRUCTION_RECORD || (kind == INSTRUCTION_ASSIGN && waits); // rows keep their order
    if (*taken) defer(simulation, instruction, reads);
    VEC_EACH (assignment, instruction->assignments) backlog->awaited[assignment->slot] = *taken;
    return *taken || !waits || backlog_clear(simulation, error);
}
