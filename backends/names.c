// Names are settled last, so that those of dropped variables and of finished blocks are free again.
#include "backends/print.h"

#include <string.h>

typedef struct {
    const char *text;
    int in_scope; // variables
} NameStem;

typedef struct {
    Arena *arena;
    VEC(NameStem) stems;
    VEC(int) declared; // the stem of each variable in scope
} Namer;

// No stem ends in an underscore and a number, with or without a v, so a numbered name is no other's stem.
static void declare(Namer *namer, Expr *variable, const char *text) {
    int stem = 0;
    while (stem < namer->stems.count && strcmp(namer->stems.items[stem].text, text) != 0) stem++;
    if (stem == namer->stems.count) VEC_PUSH(namer->arena, namer->stems, (NameStem){text, 0});
    VEC_PUSH(namer->arena, namer->declared, stem);
    int number = ++namer->stems.items[stem].in_scope;
    variable->name = number == 1 ? text
                                 : arena_format(namer->arena, "%s%s%d", text,
                                                text[strlen(text) - 1] == '_' ? "v" : "_", number);
}

static void name_block(Namer *namer, const StatementList *block, Expr *counter) {
    int outer = namer->declared.count;
    if (counter) declare(namer, counter, counter->stem);
    VEC_EACH (item, *block) {
        const Statement *statement = *item;
        if (statement->kind == STATEMENT_LET || statement->kind == STATEMENT_ARRAY)
            declare(namer, statement->variable, statement->variable->stem);
        name_block(namer, &statement->body, statement->kind == STATEMENT_FOR ? statement->variable : NULL);
        name_block(namer, &statement->otherwise, NULL);
    }
    while (namer->declared.count > outer)
        namer->stems.items[namer->declared.items[--namer->declared.count]].in_scope--;
}

void print_settle_names(const Printer *printer, const Function *function) {
    Namer namer = {.arena = printer->text->arena};
    for (int axis = 0; axis < MAX_AXES && function->low[axis]; axis++) {
        declare(&namer, function->low[axis], function->low[axis]->stem);
        declare(&namer, function->high[axis], function->high[axis]->stem);
    }
    VEC_EACH (parameter, function->parameters)
        declare(&namer, parameter->variable,
                printer->is_stripped && parameter->formula ? "scalar" : parameter->variable->stem);
    name_block(&namer, &function->body, NULL);
}
