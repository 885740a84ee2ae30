/* The scanner. Strings nest, as their {holes} hold expressions. */
%top{
#include "dsl/parse.h"
}

%option reentrant prefix="spec_scanner_" extra-type="Parser *" 8bit never-interactive nodefault warn
%option noyywrap noinput nounput noyyalloc noyyrealloc noyyfree
/* A file starts in ENTRIES. VALUE is an entry's literal, and QUOTED a formula from one. */
%x STRING ENTRIES VALUE
%s QUOTED

%{
#define YY_DECL static int scan(Token *token, yyscan_t yyscanner)
#define YY_USER_ACTION                                                                                       \
    token->range = (Range){yyextra->source, yyextra->offset, yyextra->offset + (int)yyleng};                 \
    yyextra->offset += (int)yyleng;
// Over a buffer in memory, flex can only fail for want of memory. It must not exit.
#define YY_FATAL_ERROR(message)                                                                              \
    ((void)yy_fatal_error, longjmp(*spec_scanner_get_extra(yyscanner)->arena->on_full, 1))

#define KEEP_ONLY(count)                                                                                     \
    do {                                                                                                     \
        yyextra->offset = token->range.end = token->range.start + (count);                                   \
        yyless(count);                                                                                       \
    } while (0)
#define IN_HOLE (yyextra->holes.count > 0)
#define HOLE (&yyextra->holes.items[yyextra->holes.count - 1])
#define GIVE_TEXT(string) return token->value.text = (string), TOKEN_TEXT
#define GIVE_NUMBER return token->value.number = parser_number(yyextra, token->range, yytext), TOKEN_NUMBER
#define GIVE_QUOTED(quotes) return token->value.expr = quoted(yyextra, token->range, quotes), TOKEN_QUOTED
#define GIVE_OPERATOR(kind, which) return token->value.op = (which), (kind)
#define REFUSE(...) return parser_error(yyextra, token->range, __VA_ARGS__), TOKEN_SPEC_error

static AstExpr *quoted(Parser *parser, Range range, int quotes) {
    Range inner = {range.source, range.start + quotes, range.end - quotes};
    const char *text = arena_format(parser->arena, "%.*s", inner.end - inner.start, range.source->text + inner.start);
    return ARENA_MAKE(parser->arena, AstExpr, .kind = EXPR_TEXT, .range = range, .focus = inner, .text = text);
}
%}

tail     [\x80-\xBF]
wide     [\xC2-\xF4]{tail}+
/* Beyond ASCII, all but the blocks of punctuation, symbols and emoji count as letters. */
letter2  \xC2\xB5|\xC3[\x80-\x96\x98-\xB6\xB8-\xBF]|[\xC4-\xDF]{tail}
letter3  [\xE0\xE1\xE4-\xED]{tail}{2}|\xE2\x82[\x80-\x9C]|\xE2\x84{tail}|\xE3[\x81-\xBF]{tail}
letter4  \xF0[\x90-\x9E\xA0-\xBF]{tail}{2}
letter   [A-Za-z_]|{letter2}|{letter3}|{letter4}
/* Also the no-break, thin and zero-width spaces. */
space    [ \t\f\v]|\xC2\xA0|\xE2\x80[\x80-\x8B\xAF]|\xE3\x80\x80|\xEF\xBB\xBF
name     {letter}({letter}|[0-9])*
minus    -|\xE2\x88\x92
number   ([0-9]+\.?[0-9]*|\.[0-9]+)([eE](\+|{minus})?[0-9]+)?

%%

<INITIAL,QUOTED,ENTRIES,VALUE>{
{space}+    ;
#[^\n]*     ;
}

<ENTRIES>{
\n          ;
{name}[ \t]*=[^=] {
                int length = (int)strcspn(yytext, " \t=");
                KEEP_ONLY(length);
                token->value.name = names_intern(yyextra->names, yytext);
                yyextra->has_entries |= name_among(token->value.name, classic_keys) >= 0;
                BEGIN(yyextra->has_entries ? VALUE : INITIAL);
                if (yyextra->has_entries) return TOKEN_KEY;
                KEEP_ONLY(0);
            }
.           KEEP_ONLY(0); BEGIN(INITIAL);
}

<VALUE>{
\n          {
                if (!yyextra->entry_brackets) return BEGIN(ENTRIES), TOKEN_LINE_END;
            }
[(\[{]      yyextra->entry_brackets++; return yytext[0];
[)\]}]      yyextra->entry_brackets -= yyextra->entry_brackets > 0; return yytext[0];
[=,:+]      return yytext[0];
{minus}     return '-';
{number}    GIVE_NUMBER;
\"\"\"([^"]|\"[^"]|\"\"[^"])*\"\"\" |
'''([^']|'[^']|''[^'])*''' GIVE_QUOTED(3);
\"[^"\n]*\" |
'[^'\n]*'   GIVE_QUOTED(1);
\"\"\"|'''|[\"'] REFUSE("these quotes are never closed");
{name}      REFUSE("an entry holds only strings, numbers and lists of those; a name goes in quotes");
{wide}|.    parser_unexpected_character(yyextra, token->range); return TOKEN_SPEC_error;
}

<QUOTED>{
{name}      return token->value.name = names_intern(yyextra->names, yytext), TOKEN_NAME;
{number}[fF] GIVE_NUMBER;
\\?\n       {
                if (yyextra->offset > yyextra->end) return TOKEN_LINE_END;
            }
}

\n          {
                if (!IN_HOLE) return TOKEN_LINE_END;
                KEEP_ONLY(0);
                yyextra->holes.count = 0;
                REFUSE("a `{` in this string is never closed; write `{{` for the character itself");
            }
"//"[^\n]*  parser_error(yyextra, token->range, "comments start with `#`, not `//`");
"/*"([^*]|\*+[^*/])*\*+"/" |
"/*"[^\n*]* parser_error(yyextra, token->range, "comments start with `#` and end with the line, not `/* */`");

"&&"        return TOKEN_AND;
"!"         return TOKEN_NOT;
"||"        return TOKEN_OR;
{name}      return parser_word(token->value.name = names_intern(yyextra->names, yytext));

[0-9]+".."  {
                KEEP_ONLY((int)yyleng - 2);
                GIVE_NUMBER;
            }
{number}    GIVE_NUMBER;
[0-9]+[xX][0-9] REFUSE("only --grid takes an `x` between counts; a spec has `grid 64, 64`");
{number}{letter} REFUSE("a number runs into a name here; to multiply, write `*` between them");

{minus}     return '-';
"**"        return '^';
".."        return TOKEN_DOTS;
"=>"        return TOKEN_ARROW;
"<"         GIVE_OPERATOR(TOKEN_COMPARE, OPERATOR_LESS);
"<="        GIVE_OPERATOR(TOKEN_COMPARE, OPERATOR_LESS_EQUAL);
">"         GIVE_OPERATOR(TOKEN_COMPARE, OPERATOR_GREATER);
">="        GIVE_OPERATOR(TOKEN_COMPARE, OPERATOR_GREATER_EQUAL);
"=="        GIVE_OPERATOR(TOKEN_COMPARE, OPERATOR_EQUAL);
"!="        GIVE_OPERATOR(TOKEN_COMPARE, OPERATOR_NOT_EQUAL);
"+="        GIVE_OPERATOR(TOKEN_UPDATE, OPERATOR_ADD);
{minus}=    GIVE_OPERATOR(TOKEN_UPDATE, OPERATOR_SUBTRACT);
"*="        GIVE_OPERATOR(TOKEN_UPDATE, OPERATOR_MULTIPLY);
"/="        GIVE_OPERATOR(TOKEN_UPDATE, OPERATOR_DIVIDE);
[+*/%^=,;.] return yytext[0];

[(\[{]      {
                if (IN_HOLE) HOLE->brackets++;
                return yytext[0];
            }
[)\]}]      {
                if (IN_HOLE && !HOLE->brackets && yytext[0] == '}') {
                    yyextra->holes.count--;
                    BEGIN(STRING);
                    return TOKEN_HOLE_END;
                }
                if (IN_HOLE && HOLE->brackets) HOLE->brackets--;
                return yytext[0];
            }
"?"         {
                if (IN_HOLE && !HOLE->brackets) HOLE->questions++;
                return '?';
            }
:[^}"\n]{0,32} {
                if (IN_HOLE && !HOLE->brackets && !HOLE->questions) {
                    token->value.text = arena_format(yyextra->arena, "%s", yytext + 1);
                    return TOKEN_FORMAT;
                }
                if (IN_HOLE && !HOLE->brackets) HOLE->questions--;
                KEEP_ONLY(1);
                return ':';
            }
\"          BEGIN(STRING); return TOKEN_STRING_START;
{wide}|.    parser_unexpected_character(yyextra, token->range); return TOKEN_SPEC_error;

<STRING>{
[^"{}\\\n]+ GIVE_TEXT(arena_format(yyextra->arena, "%s", yytext));
\\n         GIVE_TEXT("\n");
\\t         GIVE_TEXT("\t");
\\\"        GIVE_TEXT("\"");
\\\\        GIVE_TEXT("\\");
"{{"        GIVE_TEXT("{");
"}"|"}}"    GIVE_TEXT("}");
\\          REFUSE("a backslash in a string starts one of \\n, \\t, \\\" and \\\\");
"{"         {
                VEC_PUSH(yyextra->arena, yyextra->holes, (OpenHole){0});
                BEGIN(INITIAL);
                return TOKEN_HOLE_START;
            }
\"          BEGIN(INITIAL); return TOKEN_STRING_END;
\n          {
                KEEP_ONLY(0);
                bool in_hole = IN_HOLE;
                yyextra->holes.count = 0;
                BEGIN(INITIAL);
                if (in_hole)
                    REFUSE("a `{` in this string is never closed; write `{{` for the character itself");
                REFUSE("the string is not closed by the end of its line");
            }
}

%%

void *yyalloc(yy_size_t bytes, yyscan_t yyscanner) {
    return arena_alloc(yyget_extra(yyscanner)->arena, bytes);
}

// Only a buffer that is read from a file, or a second buffer, would grow.
void *yyrealloc(void *memory, yy_size_t bytes, yyscan_t yyscanner) {
    (void)memory, (void)bytes, (void)yyscanner;
    return NULL;
}

void yyfree(void *memory, yyscan_t yyscanner) {
    (void)memory, (void)yyscanner;
}

// Flex writes into its buffer, so it gets a copy. The added line end closes the last statement.
void scanner_start(Parser *parser) {
    size_t bytes = (size_t)(parser->end - parser->offset);
    char *copy = ARENA_NEW(parser->arena, char, bytes + 3);
    memcpy(copy, parser->source->text + parser->offset, bytes);
    copy[bytes] = '\n';
    yylex_init_extra(parser, &parser->scanner);
    yy_scan_buffer(copy, bytes + 3, parser->scanner);
    struct yyguts_t *yyg = parser->scanner; // for BEGIN
    BEGIN(parser->is_quoted ? QUOTED : parser->first_token == TOKEN_PARSE_FILE ? ENTRIES : INITIAL);
}

Token scanner_next(Parser *parser) {
    Token token = {0};
    if (parser->offset <= parser->end) token.kind = scan(&token, parser->scanner);
    if (token.kind == TOKEN_END) token.range = (Range){parser->source, parser->end, parser->end};
    return token;
}
