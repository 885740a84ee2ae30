// What the functions of stencil.h share, and those that only describe a program.
#include "driver/api/entry.h"

#include "core/base/spelling.h"
#include "driver/fields.h"

#include <string.h>
#include <unistd.h>

_Static_assert(sizeof((stencil_error *)0)->message == sizeof((Error *)0)->message, "a diagnostic must fit");
_Static_assert((int)STENCIL_WRONG_RESULT == STATUS_WRONG_RESULT &&
                   (int)STENCIL_BAD_INPUT == STATUS_BAD_INPUT && (int)STENCIL_SYSTEM == STATUS_SYSTEM,
               "statuses are passed on as they are");

bool entry_begin(Entry *entry) {
    entry->device = NULL;
    entry->ours = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!entry->ours) return error_out_of_memory(&entry->error);
    entry->theirs = uselocale(entry->ours);
    return true;
}

// A forked child has a copy of the CPU's memory, but neither the threads nor the GPU.
bool entry_begin_on(Entry *entry, const stencil_simulation *handle, bool acts) {
    if (!entry_begin(entry)) return false;
    Backend backend = device_info(handle->device)->backend;
    if (handle->creator != getpid() && (acts || (backend != BACKEND_REF && backend != BACKEND_OMP)))
        return error_set(&entry->error, STATUS_BAD_INPUT,
                         "the simulation was made before this process was forked, and cannot be used here; "
                         "make one in each process");
    if (acts && !ranks_check_thread(handle->ranks, &entry->error)) return false;
    device_enter(entry->device = handle->device);
    return true;
}

stencil_status entry_end(Entry *entry, bool succeeded, stencil_error *error) {
    device_leave(entry->device);
    if (entry->ours) {
        uselocale(entry->theirs);
        freelocale(entry->ours);
    }
    stencil_status status = succeeded ? STENCIL_OK : (stencil_status)entry->error.status;
    if (error) {
        error->status = status;
        snprintf(error->message, sizeof error->message, "%s", succeeded ? "" : entry->error.message);
    }
    return status;
}

bool entry_unknown_name(const stencil_program *spec, const char *kind, const char *name,
                        const char *(*name_at)(const stencil_program *spec, int index), Error *error) {
    Suggestion spelling = {.word = name};
    for (int i = 0; name_at(spec, i); i++) spelling_consider(&spelling, name_at(spec, i));
    error_set(error, STATUS_BAD_INPUT, "%s has no %s `%s`", spec->program->name, kind, name);
    return spelling.best &&
           error_set(error, STATUS_BAD_INPUT, "%s; did you mean `%s`?", error->message, spelling.best);
}

bool entry_derive(stencil_simulation *handle, Error *error) {
    const Program *program = handle->program;
    if (!fields_derive(program, handle->simulation, error)) return false;
    handle->was_stopped =
        program_find_routine(program, ROUTINE_DERIVE, NULL) >= 0 && !simulation_is_done(handle->simulation);
    return true;
}

const Field *entry_find_field(const stencil_program *spec, const char *name, Error *error) {
    int number = program_find_field(spec->program, name);
    if (number >= 0) return &spec->program->fields.items[number];
    entry_unknown_name(spec, "field", name, stencil_field_name, error);
    return NULL;
}

const Parameter *entry_find_parameter(const stencil_program *spec, const char *name, const size_t *count,
                                      Error *error) {
    VEC_EACH (parameter, spec->program->parameters) {
        if (strcmp(parameter->name, name) != 0) continue;
        if (!count || *count == (size_t)parameter->components) return parameter;
        error_set(error, STATUS_BAD_INPUT, "the count of parameter `%s` is %d, not %zu", name,
                  parameter->components, *count);
        return NULL;
    }
    entry_unknown_name(spec, "parameter", name, stencil_parameter_name, error);
    return NULL;
}

const char *stencil_field_name(const stencil_program *spec, int index) {
    VEC_EACH (field, spec->program->fields)
        if (field->role == FIELD_DECLARED && index-- == 0) return field->name;
    return NULL;
}

const char *stencil_parameter_name(const stencil_program *spec, int index) {
    return index >= 0 && index < spec->program->parameters.count ? spec->program->parameters.items[index].name
                                                                 : NULL;
}

const char *stencil_routine_name(const stencil_program *spec, int index) {
    VEC_EACH (routine, spec->program->routines)
        if ((routine->kind == ROUTINE_KERNEL || routine->kind == ROUTINE_PROC) && index-- == 0)
            return routine->name;
    return NULL;
}

const char *stencil_version(void) {
    return STENCIL_VERSION;
}

const char *stencil_warning(const stencil_program *program, int index) {
    return index >= 0 && index < program->warning_count ? program->warnings[index] : NULL;
}
