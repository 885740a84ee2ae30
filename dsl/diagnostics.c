// Formats messages as file:line:column, the line with a caret, and the chain of calls.
#include "dsl/diagnostics.h"

#include "dsl/limits.h"

#include <string.h>

enum { NOTES_AT_EACH_END = 3, LONGEST_MESSAGE = 2000 };

static Trace outer(Trace trace) {
    return (Trace){trace.call->range, trace.call->caller};
}

static bool is_users(Range range) {
    return range.source && !range.source->is_library;
}

Range trace_anchor(Trace trace) {
    while (!is_users(trace.range) && trace.call) trace = outer(trace);
    return trace.range;
}

static void add_heading(Text *text, Range range, const char *severity) {
    LineColumn position = range_line_column(range);
    text_format(text, "%s:%d:%d: %s: ", range.source->path, position.line, position.column, severity);
}

static void add_note(Text *text, Range range, const char *before, const char *callee, const char *after) {
    if (!range.source) return;
    text_add(text, "\n");
    add_heading(text, range, "note");
    text_format(text, "%s%s%s\n", before, callee, after);
    range_add_excerpt(text, range);
}

// A long chain, as of a recursion, shows only its ends.
static bool is_shown(Text *text, int link, int count) {
    if (count <= 2 * NOTES_AT_EACH_END + 1) return true;
    if (link == NOTES_AT_EACH_END) text_format(text, "\n(%d more calls)", count - 2 * NOTES_AT_EACH_END);
    return link < NOTES_AT_EACH_END || link >= count - NOTES_AT_EACH_END;
}

const char *trace_excerpt(Arena *arena, Trace trace) {
    VEC(Trace) library = {0};
    for (; !is_users(trace.range) && trace.call; trace = outer(trace)) VEC_PUSH(arena, library, trace);
    Text text = {.arena = arena};
    if (trace.range.source) range_add_excerpt(&text, trace.range);
    for (int i = 0; i < library.count; i++) {
        Trace link = library.items[library.count - 1 - i];
        if (is_shown(&text, i, library.count)) add_note(&text, link.range, "inside ", link.call->callee, "");
    }
    int callers = 0, link = 0;
    for (const Call *call = trace.call; call; call = call->caller) callers++;
    for (const Call *call = trace.call; call; call = call->caller)
        if (is_shown(&text, link++, callers))
            add_note(&text, call->range, "in ", call->callee, ", used here");
    return text_string(&text);
}

// Returns NULL if its first line is that of an earlier message.
static const char *format_new(Arena *arena, const char *const *earlier, int count, Trace trace,
                              const char *severity, const char *message) {
    Range anchor = trace_anchor(trace);
    Text text = {.arena = arena};
    if (anchor.source) add_heading(&text, anchor, severity);
    text_format(&text, "%.*s", LONGEST_MESSAGE, message);
    for (int i = 0; i < count; i++)
        if (!strncmp(earlier[i], text_string(&text), text.length)) return NULL;
    if (anchor.source) text_format(&text, "\n%s", trace_excerpt(arena, trace));
    return text_string(&text);
}

void diagnose_error(Diagnostics *diagnostics, Trace trace, const char *message) {
    if (diagnostics->errors.count >= LIMIT_ERRORS) return;
    const char *text = format_new(diagnostics->arena, diagnostics->errors.items, diagnostics->errors.count,
                                  trace, "error", message);
    if (!diagnostics->errors.count) diagnostics->first_is_located = trace_anchor(trace).source != NULL;
    if (text) VEC_PUSH(diagnostics->arena, diagnostics->errors, text);
}

void diagnose_warning(Diagnostics *diagnostics, Trace trace, const char *message) {
    if (diagnostics->warnings.count >= LIMIT_ERRORS) return;
    const char *text = format_new(diagnostics->arena, diagnostics->warnings.items,
                                  diagnostics->warnings.count, trace, "warning", message);
    if (text) VEC_PUSH(diagnostics->arena, diagnostics->warnings, text);
}

bool diagnostics_to_error(const Diagnostics *diagnostics, Error *error) {
    static const char more[] = "\nthere may be more errors";
    Text text = {.arena = diagnostics->arena};
    int shown = 0;
    VEC_EACH (message, diagnostics->errors) {
        if (shown && text.length + strlen(*message) + sizeof more >= sizeof error->message) break;
        text_format(&text, "%s%s", shown++ ? "\n" : "", *message);
    }
    if (shown < diagnostics->errors.count || shown == LIMIT_ERRORS) text_add(&text, more);
    error_set(error, STATUS_BAD_INPUT, "%s", text_string(&text));
    error->located = diagnostics->first_is_located;
    return false;
}

const char *suggestion_text(Arena *arena, const Suggestion *suggestion) {
    return suggestion->best ? arena_format(arena, "; did you mean `%s`?", suggestion->best) : "";
}

const char *suggest_among(Arena *arena, const char *wanted, const char *const words[]) {
    Suggestion suggestion = {.word = wanted};
    for (; *words; words++) spelling_consider(&suggestion, *words);
    return suggestion_text(arena, &suggestion);
}
