// Names are settled last, so that those of dropped variables and of finished blocks are free again.
#include "gen/lower/tree.h"

#include <string.h>

typedef struct {
    const char *text;
    int in_scope; // variables
} NameStem;

typedef struct {
    Arena *arena;
    bool is_stripped;
    VEC(NameStem) stems;
    VEC(int) declared; // the stem of each variable in scope
} Namer;

// No stem ends in an underscore and a number, with or without a v, so a numbered name is no other's stem.
static void declare(Namer *namer, Expr *variable) {
    const char *text = variable->name;
    int stem = 0;
    while (stem < namer->stems.count && strcmp(namer->stems.items[stem].text, text) != 0) stem++;
    if (stem == namer->stems.count) VEC_PUSH(namer->arena, namer->stems, (NameStem){text, 0});
    VEC_PUSH(namer->arena, namer->declared, stem);
    int number = ++namer->stems.items[stem].in_scope;
    if (number > 1)
        variable->name =
            arena_format(namer->arena, "%s%s%d", text, text[strlen(text) - 1] == '_' ? "v" : "_", number);
}

static void name_block(Namer *namer, StatementList *block, Expr *counter) {
    int outer = namer->declared.count, kept = 0;
    if (counter) declare(namer, counter);
    VEC_EACH (item, *block) {
        Statement *statement = *item;
        if (statement->kind == STATEMENT_LET || statement->kind == STATEMENT_ARRAY)
            declare(namer, statement->variable);
        name_block(namer, &statement->body, statement->kind == STATEMENT_FOR ? statement->variable : NULL);
        name_block(namer, &statement->otherwise, NULL);
        if (statement->kind != STATEMENT_COMMENT || !namer->is_stripped) block->items[kept++] = statement;
    }
    block->count = kept;
    while (namer->declared.count > outer)
        namer->stems.items[namer->declared.items[--namer->declared.count]].in_scope--;
}

void tree_name(Arena *arena, Function *function, bool is_stripped) {
    Namer namer = {.arena = arena, .is_stripped = is_stripped};
    for (int axis = 0; axis < MAX_AXES && function->low[axis]; axis++) {
        declare(&namer, function->low[axis]);
        declare(&namer, function->high[axis]);
    }
    VEC_EACH (parameter, function->parameters) {
        if (is_stripped && parameter->formula)
            parameter->variable->name = "scalar", parameter->formula = NULL;
        declare(&namer, parameter->variable);
    }
    name_block(&namer, &function->body, NULL);
}
