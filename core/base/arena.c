#include "core/base/arena.h"

#include "core/base/poison.h"

#include <stdalign.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_BYTES = 256 * 1024 };

struct ArenaBlock {
    ArenaBlock *next;
    size_t used, size;
    alignas(max_align_t) char bytes[];
};

bool arena_protect(Arena *arena, bool (*work)(void *context), void *context, Error *error) {
    jmp_buf on_full;
    jmp_buf *outer = arena->on_full;
    arena->on_full = &on_full;
    if (setjmp(on_full)) {
        arena->on_full = outer;
        return error_out_of_memory(error);
    }
    bool done = work(context);
    arena->on_full = outer;
    return done;
}

void arena_free(Arena *arena) {
    while (arena->blocks) {
        ArenaBlock *next = arena->blocks->next;
        free(arena->blocks);
        arena->blocks = next;
    }
    arena->bytes = 0;
}

static ArenaBlock *add_block(Arena *arena, size_t bytes) {
    bool oversized = bytes > BLOCK_BYTES / 4;
    size_t size = oversized ? bytes : BLOCK_BYTES;
    ArenaBlock *block = size < SIZE_MAX / 2 ? calloc(1, sizeof *block + size) : NULL;
    if (!block) longjmp(*arena->on_full, 1);
    block->size = size;
    POISON(block->bytes, size);
    // An oversized block goes second, so that the first one's free space is still used.
    ArenaBlock **link = oversized && arena->blocks ? &arena->blocks->next : &arena->blocks;
    block->next = *link;
    *link = block;
    return block;
}

void *arena_alloc(Arena *arena, size_t bytes) {
    const size_t slack = alignof(max_align_t) - 1;
    size_t room = bytes < SIZE_MAX / 2 ? (bytes + POISONED_GAP_BYTES + slack) & ~slack : bytes;
    ArenaBlock *block = arena->blocks;
    if (!block || block->size - block->used < room) block = add_block(arena, room);
    char *start = block->bytes + block->used;
    block->used += room;
    arena->bytes += room;
    UNPOISON(start, bytes);
    return start;
}

char *arena_format(Arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t bytes = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = arena_alloc(arena, bytes);
    va_start(arguments, format);
    vsnprintf(text, bytes, format, arguments);
    va_end(arguments);
    return text;
}

void *arena_grow(Arena *arena, void *items, int count, int *capacity, size_t item_bytes) {
    if (items && count < *capacity) return items;
    *capacity = count ? 2 * count : 4;
    void *grown = arena_alloc(arena, (size_t)*capacity * item_bytes);
    if (items) memcpy(grown, items, (size_t)count * item_bytes);
    return grown;
}
