// Memory that is freed all at once. Allocation never returns NULL: it unwinds to arena_protect.
#pragma once

#include "core/base/error.h"

#include <setjmp.h>
#include <stddef.h>

typedef struct ArenaBlock ArenaBlock;

// It starts as {0}.
typedef struct {
    ArenaBlock *blocks;
    size_t bytes;     // handed out so far
    jmp_buf *on_full; // set by arena_protect
} Arena;

// Runs `work`, which may allocate from the arena. If memory runs out, that becomes the error.
bool arena_protect(Arena *arena, bool (*work)(void *context), void *context, Error *error);
void arena_free(Arena *arena);

// Zeroed, and aligned for any type.
void *arena_alloc(Arena *arena, size_t bytes) __attribute__((returns_nonnull));
char *arena_format(Arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
#define ARENA_NEW(arena, Type, count) ((Type *)arena_alloc(arena, sizeof(Type) * (size_t)(count)))
// One new struct, with this initialiser.
#define ARENA_MAKE(arena, Type, ...)                                                                         \
    ((Type *)__builtin_memcpy(ARENA_NEW(arena, Type, 1), &(Type){__VA_ARGS__}, sizeof(Type)))

// A growing array in an arena. Starts as {0}. Pushing may move the items.
#define VEC(Type)                                                                                            \
    struct {                                                                                                 \
        __typeof__(Type) *items;                                                                             \
        int count, capacity;                                                                                 \
    }

// The value is worked out first, so it may itself push to the same array.
#define VEC_PUSH(arena, vec, ...)                                                                            \
    do {                                                                                                     \
        __typeof__(*(vec).items) pushed_ = __VA_ARGS__;                                                      \
        (vec).items = arena_grow(arena, (vec).items, (vec).count, &(vec).capacity, sizeof pushed_);          \
        (vec).items[(vec).count++] = pushed_;                                                                \
    } while (0)

// `item` points to each item in turn. The loop must not push to the array.
#define VEC_EACH(item, vec)                                                                                  \
    for (__typeof__(*(vec).items) *(item) = (vec).items; (vec).count && (item) < (vec).items + (vec).count;  \
         (item)++)

// Makes room for one more item.
void *arena_grow(Arena *arena, void *items, int count, int *capacity, size_t item_bytes)
    __attribute__((returns_nonnull));

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))
