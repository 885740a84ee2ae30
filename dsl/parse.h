// What the scanner, the line joiner and the grammar share.
#pragma once

#include "dsl/limits.h"
#include "dsl/syntax.h"

typedef struct Parser Parser;

#include "dsl/parser.h"

typedef struct {
    int kind;
    SPEC_STYPE value;
    Range range;
} Token;

// A `{expr}` that the scanner is inside.
typedef struct {
    int brackets;  // open within it
    int questions; // each `?` that still waits for its `:`; any other `:` starts the format
} OpenHole;

struct Parser {
    Arena *arena;
    const Source *source;
    Names *names;
    Diagnostics *diagnostics;
    bool failed;
    int quiet_until; // the offset of the line after the last error

    // The scanner's:
    void *scanner;
    int offset, end; // what is left of the source
    bool is_quoted;  // see parse_quoted
    bool has_entries;
    int entry_brackets; // open in an entry's value
    VEC(OpenHole) holes;

    // The line joiner's:
    int first_token; // tells the grammar what to parse
    Token previous, current, ahead;
    bool has_ahead;
    Token statement_start;
    VEC(Token) brackets; // the open ones

    AstBlock statements;
    AstExpr *expression;
};

Parser parser_new(const Source *source, Names *names, Diagnostics *diagnostics, int first_token);
void scanner_start(Parser *parser);
Token scanner_next(Parser *parser);
int parser_word(const Name *name); // the token of a reserved word, or else TOKEN_NAME

// The scanner's tokens, less the line ends within statements.
int spec_lex(SPEC_STYPE *value, Range *range, Parser *parser);

// Only the first error on each line is reported, since the others mostly follow from it.
void parser_error(Parser *parser, Range range, const char *format, ...) PRINTF_LIKE(3, 4);
void parser_unexpected_token(Parser *parser, const char *const *expected, int count);
void parser_unexpected_character(Parser *parser, Range range);
Number parser_number(Parser *parser, Range range, const char *digits);
