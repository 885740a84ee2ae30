// Prints the ISO_C_BINDING module of standalone kernels.
#include "backends/standalone/declarations.h"

#include "backends/library/template.h"
#include "core/base/identifier.h"

#include <string.h>

typedef struct {
    const Interface *interface;
    Arena *arena;
    const char *prefix;
    NameSet names;
} FortranModule;

static const char *members_text(const FortranModule *module) {
    Text text = {.arena = module->arena};
    NameSet names = {.arena = module->arena, .as_in_fortran = true};
    VEC_EACH (member, module->interface->members) {
        text_format(&text, "        real(c_double) :: %s", names_take(&names, member->name));
        for (int i = member->of.rank - 1; i >= 0; i--)
            text_format(&text, "%s%d%s", i == member->of.rank - 1 ? "(" : ", ", member->of.shape[i],
                        i ? "" : ")");
        text_add(&text, "\n");
    }
    return text.length ? text_string(&text) : "        real(c_double) :: unused\n";
}

static const char *real_text(Arena *arena, double value) {
    const char *digits = shortest_digits(arena, value);
    return arena_format(arena, "%s%s_c_double", digits, strpbrk(digits, ".e") ? "" : ".0");
}

static void add_weights(FortranModule *module, Text *text) {
    const Array *arrays = module->interface->program->arrays.items;
    VEC_EACH (field, module->interface->program->fields) {
        if (field->role != FIELD_DECLARED || arrays[field->first_array].bias == 0) continue;
        const char *name = arena_format(module->arena, "%s_weights_%s", module->prefix,
                                        name_as_identifier(module->arena, field->name));
        text_format(text, "    real(c_double), parameter :: %s(%d) = [", names_take(&module->names, name),
                    field->components);
        for (int c = 0; c < field->components; c++)
            text_format(text, "%s%s%s", c ? "," : "", c % 3 ? " " : " &\n        ",
                        real_text(module->arena, arrays[field->first_array + c].bias));
        text_add(text, "]\n");
    }
}

static const char *operand_declaration(const FortranModule *module, const Operand *operand, const char *name,
                                       Dialect dialect) {
    static const char *const elements[] = {[STORAGE_TRUTH] = "logical(c_bool)",
                                           [STORAGE_F16] = "integer(c_int16_t)",
                                           [STORAGE_F32] = "real(c_float)",
                                           [STORAGE_F64] = "real(c_double)"};
    if (dialect == DIALECT_OMP)
        return arena_format(module->arena, "%s, intent(%s) :: %s(*)",
                            elements[module->interface->program->arrays.items[operand->array].storage],
                            operand->is_written ? "inout" : "in", name);
    if (dialect == DIALECT_CUDA || operand->components == 1)
        return arena_format(module->arena, "type(c_ptr), value :: %s", name);
    return arena_format(module->arena, "type(c_ptr), intent(in) :: %s(%d)", name, operand->components);
}

static void add_interface(FortranModule *module, Text *text, const Procedure *procedure, Dialect dialect) {
    Arena *arena = module->arena;
    const char *ending = arena_format(arena, "%s_%s", dialect_names[dialect], procedure->name);
    const char *function = names_take(&module->names, arena_format(arena, "%s_%s", module->prefix, ending));
    NameSet names = {.arena = arena, .as_in_fortran = true};
    names_reserve(&names,
                  arena_format(arena, "%s %s_grid %s_parameters", function, module->prefix, module->prefix));
    names_reserve(&names,
                  "grid parameters stream kernels queue c_int c_ptr c_bool c_float c_double c_int16_t");
    Text dummies = {.arena = arena};
    text_format(text, "        integer(c_int) function %s( &\n                %sgrid, parameters", function,
                dialect == DIALECT_OPENCL ? "kernels, " : "");
    VEC_EACH (operand, procedure->operands) {
        const char *name = names_take(&names, operand->name);
        text_format(text, ", &\n                %s", name);
        text_format(&dummies, "            %s\n", operand_declaration(module, operand, name, dialect));
    }
    text_add(text, dialect == DIALECT_CUDA ? ", stream" : dialect == DIALECT_OPENCL ? ", queue" : "");
    text_format(text,
                ") &\n                bind(c, name=\"%s_%s\")\n            import\n"
                "            type(%s_grid), intent(in) :: grid\n"
                "            type(%s_parameters), intent(%s) :: parameters\n%s",
                module->interface->prefix, ending, module->prefix, module->prefix,
                procedure->sets_parameters ? "inout" : "in", text_string(&dummies));
    if (dialect != DIALECT_OMP)
        text_format(text, "            type(c_ptr), value :: %s\n",
                    dialect == DIALECT_CUDA ? "stream" : "kernels, queue");
    text_add(text, "        end function\n");
}

const char *standalone_module(const Interface *interface, const LibraryRequest *request) {
    Arena *arena = interface->arena;
    FortranModule module = {interface, arena, interface->prefix, {.arena = arena, .as_in_fortran = true}};
    Text constants = {.arena = arena}, messages = {.arena = arena}, interfaces = {.arena = arena};
    for (int i = 0; standalone_statuses[i].name; i++) {
        text_format(&constants, "    integer(c_int), parameter :: %s_%s = %d\n", interface->upper_prefix,
                    standalone_statuses[i].name, i);
        text_format(&messages, "        case (%d)\n            message = \"%s\"\n", i,
                    standalone_statuses[i].message);
    }
    add_weights(&module, &constants);
    if (request->dialects[DIALECT_OPENCL])
        template_fill(&interfaces, "standalone/opencl.f90.in", (Blank[]){{"prefix", module.prefix}, {0}});
    VEC_EACH (procedure, interface->procedures) {
        text_add(&interfaces, "\n");
        VEC_EACH (remark, procedure->remarks) text_format(&interfaces, "        ! %s\n", *remark);
        for (Dialect dialect = 0; dialect < DIALECT_COUNT; dialect++)
            if (request->dialects[dialect]) add_interface(&module, &interfaces, procedure, dialect);
    }
    Text whole = {.arena = arena};
    template_fill(&whole, "standalone/module.f90.in",
                  (Blank[]){{"spec", name_as_comment(arena, interface->program->name)},
                            {"prefix", module.prefix},
                            {"parameters", members_text(&module)},
                            {"constants", text_string(&constants)},
                            {"interfaces", text_string(&interfaces)},
                            {"messages", text_string(&messages)},
                            {0}});
    return text_string(&whole);
}
