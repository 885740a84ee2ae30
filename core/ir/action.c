#include "core/ir/action.h"

void action_link(Action *parent, Action *before, Action *action) {
    action->parent = parent;
    action->next = before;
    action->previous = before ? before->previous : parent->last;
    *(action->previous ? &action->previous->next : &parent->first) = action;
    *(before ? &before->previous : &parent->last) = action;
}

Action *action_after(const Action *action, const Action *root) {
    if (action->first) return action->first;
    while (action != root && !action->next) action = action->parent;
    return action == root ? NULL : action->next;
}

bool action_is_within(const Action *action, const Action *outer) {
    while (action && action != outer) action = action->parent;
    return action;
}
