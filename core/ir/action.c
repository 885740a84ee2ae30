#include "core/ir/action.h"

void action_link(Action *parent, Action *before, Action *action) {
    action->parent = parent;
    action->next = before;
    action->previous = before ? before->previous : parent->last;
    *(action->previous ? &action->previous->next : &parent->first) = action;
    *(before ? &before->previous : &parent->last) = action;
}

void action_unlink(Action *action) {
    *(action->previous ? &action->previous->next : &action->parent->first) = action->next;
    *(action->next ? &action->next->previous : &action->parent->last) = action->previous;
}

Action *action_after(const Action *action, const Action *root) {
    if (action->first) return action->first;
    while (action != root && !action->next) action = action->parent;
    return action == root ? NULL : action->next;
}

// A routine's body has only the root above it.
static bool is_plain_block(const Action *action) {
    return (action->kind == ACTION_BLOCK || action->kind == ACTION_CALL) && !action->is_exited &&
           action->parent->kind != ACTION_IF && action->parent->parent;
}

Action *action_next_in_line(const Action *leaf) {
    for (const Action *at = leaf;;) {
        for (; !at->next; at = at->parent)
            if (!is_plain_block(at->parent)) return NULL;
        for (at = at->next; at->first && is_plain_block(at);) at = at->first;
        if (!is_plain_block(at)) return at->kind < ACTION_BREAK ? (Action *)at : NULL;
    }
}

NodeList action_scalars(const Action *action, Arena *arena) {
    NodeList roots = {0};
    VEC_PUSH(arena, roots, action->value);
    VEC_EACH (assignment, action->assignments) VEC_PUSH(arena, roots, assignment->value);
    VEC_EACH (column, action->columns) VEC_PUSH(arena, roots, column->value);
    VEC_EACH (part, action->text) VEC_PUSH(arena, roots, part->value);
    return roots;
}

bool action_is_within(const Action *action, const Action *outer) {
    while (action && action != outer) action = action->parent;
    return action;
}
