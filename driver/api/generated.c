// Reads the program of a library that `gen` wrote. core/ir/schema.h describes the text.
#include "core/ir/schema.h"
#include "driver/api/entry.h"

#include <stdlib.h>
#include <string.h>

// Kernels of this ABI and later ones can still be launched.
enum { OLDEST_ABI_VERSION = 1 };

typedef struct {
    Arena *arena;
    const char *at;
} Reader;

static bool take(Reader *reader, char mark) {
    reader->at += strspn(reader->at, " \n");
    if (*reader->at != mark) return false;
    reader->at++;
    return true;
}

static bool take_word(Reader *reader, const char *word) {
    reader->at += strspn(reader->at, " \n");
    size_t length = strcspn(reader->at, " \n=)]}");
    if (strlen(word) != length || strncmp(reader->at, word, length) != 0) return false;
    reader->at += length;
    return true;
}

static bool read_string(Reader *reader, const char **string) {
    if (!take(reader, '\'')) return false;
    const char *end = reader->at + strcspn(reader->at, "'");
    char *to = arena_alloc(reader->arena, (size_t)(end - reader->at) + 1);
    for (*string = to; reader->at < end; reader->at++) {
        bool is_escaped = *reader->at == '%' && end - reader->at > 2;
        *to++ = is_escaped ? (char)strtol((char[]){reader->at[1], reader->at[2], 0}, NULL, 16) : *reader->at;
        reader->at += 2 * is_escaped;
    }
    return take(reader, '\'');
}

static bool read_scalar(Reader *reader, const DataType *type, char *to) {
    if (type->kind == DATA_STRING) return read_string(reader, (const char **)to);
    if (type->kind == DATA_ENUM) {
        int value = 0;
        while (type->label(value) && !take_word(reader, type->label(value))) value++;
        data_set_integer(type, to, value);
        return type->label(value);
    }
    const char *start = reader->at;
    char *end;
    if (type->kind == DATA_REAL)
        *(double *)to = strtod(start, &end);
    else
        data_set_integer(type, to, strtoll(start, &end, 10));
    reader->at = end;
    return end != start;
}

static bool read_value(Reader *reader, const DataType *type, char *to);

static bool read_list(Reader *reader, const DataMember *member, char *whole) {
    char *items = NULL;
    int count = 0, capacity = 0;
    for (; !take(reader, ']'); count++) {
        size_t digits = strspn(reader->at, "0123456789");
        if (reader->at[digits] == ':') reader->at += digits + 1;
        items = arena_grow(reader->arena, items, count, &capacity, member->type->size);
        if (!read_value(reader, member->type, items + (size_t)count * member->type->size)) return false;
    }
    memcpy(whole + member->offset, &items, sizeof items);
    memcpy(whole + member->count, &count, sizeof count);
    return true;
}

static bool read_member(Reader *reader, const DataMember *member, char *whole) {
    char *to = whole + member->offset;
    if (member->holding == HOLDS_POINTER) to = *(char **)to = arena_alloc(reader->arena, member->type->size);
    if (member->holding == HOLDS_ONE || member->holding == HOLDS_POINTER)
        return read_value(reader, member->type, to);
    if (!take(reader, '[')) return false;
    if (member->holding != HOLDS_ARRAY) return read_list(reader, member, whole);
    for (size_t i = 0; !take(reader, ']'); i++)
        if (i == member->count || !read_value(reader, member->type, to + i * member->type->size))
            return false;
    return true;
}

static bool read_value(Reader *reader, const DataType *type, char *to) {
    if (!type->members) return read_scalar(reader, type, to);
    bool is_tuple = type->kind == DATA_TUPLE;
    if (!take(reader, is_tuple ? '(' : '{')) return false;
    for (int i = 0; !take(reader, is_tuple ? ')' : '}'); i++) {
        const DataMember *member = is_tuple ? &type->members[i] : type->members;
        while (!is_tuple && member->name && !take_word(reader, member->name)) member++;
        if (!member->name || !(is_tuple || take(reader, '=')) || !read_member(reader, member, to))
            return false;
    }
    return true;
}

static void attach_kernel(const stencil_generated *generated, Dialect dialect, KernelCode *code) {
    if (dialect != DIALECT_OMP) code->source = dialect == DIALECT_CUDA ? generated->cuda : generated->opencl;
    if (dialect != DIALECT_OMP || !code->entry) return;
    for (const stencil_generated_kernel *kernel = generated->omp; kernel->name; kernel++)
        if (strcmp(kernel->name, code->entry) == 0) code->function = (HostKernel *)kernel->function;
}

static bool attach_code(const stencil_generated *generated, ListedCode *listed, Error *error) {
    KernelCode *kernels = (KernelCode *)listed->code.kernels;
    for (int i = 0; i < listed->kernel_count + listed->code.passes.count; i++) {
        KernelCode *code = i < listed->kernel_count
                               ? &kernels[i]
                               : &listed->code.passes.items[i - listed->kernel_count].code;
        attach_kernel(generated, listed->code.dialect, code);
        if (code->entry && !code->source && !code->function)
            return error_set(
                error, STATUS_BAD_INPUT,
                "the kernel %s is missing: the files of %s are from different runs of `stencilc gen`",
                code->entry, generated->name);
    }
    return true;
}

bool generated_read(Arena *arena, const stencil_generated *generated, stencil_program *program,
                    Error *error) {
    if (generated->abi < OLDEST_ABI_VERSION || generated->abi > ABI_VERSION)
        return error_set(error, STATUS_BAD_INPUT,
                         "%s was generated by stencilc %s, whose kernels libstencil " STENCIL_VERSION
                         " cannot launch; generate it again",
                         generated->name, generated->version);
    Listing *listing = ARENA_NEW(arena, Listing, 1);
    Reader reader = {arena, generated->plan};
    if (!read_value(&reader, &listing_type, (char *)listing))
        return error_set(error, STATUS_BAD_INPUT,
                         "%s was generated by stencilc %s, and libstencil " STENCIL_VERSION
                         " does not know `%.*s` in its plan; use a newer libstencil, or generate it again",
                         generated->name, generated->version, (int)strcspn(reader.at, " \n=)]}"), reader.at);
    *program = (stencil_program){.program = &listing->program};
    program->has_inexact_host_code = generated->omp_is_exact && !generated->omp_is_exact();
    VEC_EACH (listed, listing->codes) {
        if (!attach_code(generated, listed, error)) return false;
        program->code[listed->code.dialect] = &listed->code;
    }
    return true;
}
