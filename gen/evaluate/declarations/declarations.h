// Files and their top-level declarations.
#pragma once

#include "gen/evaluate/values/scope.h"

// A file that is parsed. It is evaluated once, however often it is used.
struct SpecFile {
    const char *key;  // its full path
    const char *name; // NULL unless `use NAME` brings it in, or it is the prelude that the spec sees
    const Source *source;
    AstBlock statements;
    NameScope *scope; // NULL until it is evaluated
    bool is_open;     // it is being evaluated
};

// In libraries.c:
// Declares the builtins and the prelude.
void declare_predefined(Evaluator *ev);
// Declares the request's `former_procs`, if any, where no name of the spec leads.
void declare_former_procs(Evaluator *ev);
const char *library_key(Evaluator *ev, const char *path);
SpecFile *library_parse(Evaluator *ev, const char *key, const Source *source);
void library_evaluate(Evaluator *ev, SpecFile *library);
void use_library(Evaluator *ev, NameScope *scope, const AstExpr *name);
// For messages about an unknown name: a shipped library that has it, or NULL; and the line that declares it
// at the top level of the same file after `use`, or 0.
const char *library_that_declares(Evaluator *ev, const Name *name);
int line_that_declares(Evaluator *ev, Range use, const Name *name);

// In declarations.c:
void declare_all(Evaluator *ev, NameScope *scope, AstBlock statements);

// In grid.c:
void declare_grid(Evaluator *ev, NameScope *scope, const AstStatement *statement);
