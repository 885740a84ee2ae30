// The statement tree: typed, structured code that one printer turns into C, CUDA or OpenCL.
#pragma once

#include "core/ir/abi.h"

enum { MAX_ARGUMENTS = 6 };

// A lane is one cell's value: a GPU thread's, or an element of a CPU vector. The rest are plain C values.
typedef enum {
    FORM_VOID,
    FORM_FLAG,
    FORM_COUNT,  // 32 bits
    FORM_OFFSET, // of an element in an array
    FORM_WIDE,   // 64 bits
    FORM_SCALAR, // a real
    FORM_SUM,    // an f64
    FORM_TRUTH,  // lanes
    FORM_INT,    // lanes
    FORM_REAL,   // lanes
    FORM_PACK,   // `width` stored elements
    FORM_POINTER,
} Form;

typedef struct {
    Form form;
    Storage storage; // PACK, POINTER
    int width;       // PACK
    bool writable;   // POINTER
    bool shared;     // POINTER: into a work-group's shared memory
} ValueType;

// What the templates, or the languages themselves, provide; backends/dialect.c spells each.
typedef enum {
    CALL_SPLAT,         // (plain value) in every lane
    CALL_ANY,           // (truth)
    CALL_CAST,          // (value) as the call's type
    CALL_TO_INT,        // (a whole real that fits)
    CALL_LANES,         // how many a CPU vector has
    CALL_LANE_INDICES,  // (first)
    CALL_HALVE,         // (value, times), rounding down
    CALL_ROUND_DOWN,    // (value, a power of two)
    CALL_WRAP,          // (index, count)
    CALL_WRAP_ONCE,     // (index, count, last index), for an index at most `count` beyond an end
    CALL_SLOT,          // (turn, depth): a remainder that is never negative
    CALL_RANDOM,        // (seed, ix, iy, iz, nx, ny)
    CALL_COARSE_RANDOM, // the same

    CALL_LOAD,              // (pointer, offset): a CPU vector
    CALL_LOAD_WRAPPED,      // (pointer, row, x within it, count)
    CALL_FIRST_TRUE,        // (pointer, row, x, end): where the vectors from x on that are all false stop
    CALL_GATHER,            // (pointer, row, indices)
    CALL_FETCH,             // (pointer, x, y, z, stride along y, along z)
    CALL_TRANSPOSE,         // (pointer, offset): as many vectors as they have lanes, in place
    CALL_EVEN_LANES,        // (first, second): every other lane of the two
    CALL_DOUBLED_LANES,     // (value, index): each lane twice; the first only once if the index is odd
    CALL_STORE,             // (pointer, offset, lanes)
    CALL_NONTEMPORAL,       // likewise, bypassing the cache
    CALL_FLUSH_LINE,        // (pointer, offset, pointer to a cache line's worth)
    CALL_PLACE_IN_LINE,     // (a vector's x, counted from a line's start): its x within its own line
    CALL_FILL_HALOS,        // (pointer, row, count, cells before, cells after): as on a periodic axis
    CALL_STORE_PART,        // (pointer, offset, lanes, first lane, end lane)
    CALL_PREFETCH,          // (pointer, offset), and on the CPU how many bytes beyond that
    CALL_PREFETCH_FAR,      // (pointer, offset), into the second cache only
    CALL_PREFETCH_TO_WRITE, // (pointer, offset)

    // For caller-owned arrays, of which no more than `elements` may be touched:
    CALL_LOAD_BOUNDED,          // (pointer, offset, elements)
    CALL_LOAD_WRAPPED_BOUNDED,  // (pointer, row, x, count, elements)
    CALL_NONTEMPORAL_UNALIGNED, // (pointer, offset, lanes), aligned or not
    CALL_FLUSH_LINE_UNALIGNED,  // (pointer, offset, pointer to a cache line's worth), likewise
    CALL_STORE_LATE,            // (pointer, offset, lanes, flag): if so, into the vector before that offset
    CALL_FIRST_ALIGNED,         // (pointer, row, x): the x at which that cell's cache line starts

    CALL_READ,      // (pointer, offset): a pack
    CALL_READ_WORD, // (pointer, offset): the bytes from there on, as the call's type
    CALL_WRITE,     // (pointer, offset, pack)

    CALL_PACK,        // (elements...)
    CALL_ELEMENT,     // (pack, number)
    CALL_DECODE,      // (element) to a lane
    CALL_ENCODE,      // (lane) to an element
    CALL_THREAD,      // (axis)
    CALL_WORK_GROUP,  // (axis)
    CALL_WORK_GROUPS, // (axis): how many the launch has
    CALL_SETTLED,     // (real): the same, once it has arrived from memory
    CALL_PIN,         // (real): the compiler may not put off asking for it beyond here
    CALL_HERE,        // (count): the same, but neither it nor what needs it may leave its branch
    CALL_ENLIST,      // (shared pointer, offset of a count, room after that, entry): adds to a list
    CALL_WARP_WIDE,   // (count): the same, which all of the warp has
    CALL_ANY_IN_WARP, // (flag)
    CALL_MEET_ROWS,   // (row, rows): a barrier between a row, which is a warp, and the two beside it
    CALL_LANE_SHIFT,  // (real, lanes up): that thread's value

    // For a division or a root, which is the call's `op`:
    CALL_GUESS,   // (its operands)
    CALL_IS_SURE, // (the first, the guess)

    // For sparse arrays:
    CALL_LIST_PLACE,  // (the list, entry): where its cell lies in its plane
    CALL_LIST_PLANE,  // (the planes, run)
    CALL_FIND_ENTRY,  // (the map, word, x); negative for a solid cell
    CALL_FIND_NEAR,   // (the map, a first word, words beyond that, x, a step along x): likewise, on the CPU
    CALL_WORDS_STRAY, // (words, the first lane's): whether they are too far apart for that
    CALL_FIRST_LANE,  // (whole lanes)
    CALL_GATHER_ENTRIES, // (pointer, what that found): a CPU vector, with anything for a solid cell
    CALL_FLUSH_RUN,      // (pointer, offset, array of a run's values, whether to bypass the cache)

    CALL_ACCUMULATE, // (kind, pointer, offset, lanes): a CPU vector into as many accumulators
    CALL_COMBINE,    // (kind, sum, sum)
    CALL_FOLD,       // (kind, pointer, offset): REDUCE_LANES accumulators to one
    CALL_COUNT,
} Intrinsic;

typedef enum { EXPR_VARIABLE, EXPR_CONSTANT, EXPR_OP, EXPR_CALL } ExprKind;

typedef struct Expr Expr;
struct Expr {
    Arena *arena; // where what is built on it goes
    ExprKind kind;
    ValueType type;
    const char *stem; // VARIABLE: its name, but for a number
    const char *name; // VARIABLE: as the printer has settled it
    double number;    // CONSTANT
    Op op;
    Intrinsic call;
    int count;
    Expr *arguments[MAX_ARGUMENTS];
    int size;       // nodes below and including it
    bool assigned;  // VARIABLE: after its declaration
    bool needed;    // VARIABLE: see tree_prune
    bool in_scope;  // VARIABLE: see tree_check
    bool divergent; // VARIABLE: see tree_check
};

typedef enum {
    STATEMENT_LET,    // variable = value
    STATEMENT_ASSIGN, // variable = value
    STATEMENT_ARRAY,  // variable points to `count` new elements, local or shared
    STATEMENT_DO,     // value, a call
    STATEMENT_IF,     // value, body, otherwise
    STATEMENT_FOR,    // variable from value, below limit, by step; unrolled `count` times if that is over 1
    STATEMENT_WHILE,  // value, body
    STATEMENT_BREAK,
    STATEMENT_RETURN,
    STATEMENT_BARRIER, // for shared memory, and with a `count` of 1 for arrays too
    STATEMENT_COMMENT,
} StatementKind;

typedef struct Statement Statement;
typedef VEC(Statement *) StatementList;

struct Statement {
    StatementKind kind;
    Expr *variable, *value, *limit, *step;
    int count;
    const char *text;
    StatementList body, otherwise;
    bool warps_agree; // IF: the condition is the same in all threads of a warp
};

typedef struct {
    KernelParameter source;
    Expr *variable;
    const char *formula; // of a scalar that has no name in the spec
} FunctionParameter;

// On the CPU it works through the cells from `low` to `high`, which are given.
typedef struct Function {
    Precision precision;
    VEC(FunctionParameter) parameters;
    Expr *low[MAX_AXES], *high[MAX_AXES];
    StatementList body;
    int grain[MAX_AXES]; // CPU: threads split the range at multiples
    double cell_bytes;   // CPU: that a cell moves
    int threads;         // GPU: in a work-group
    int resident;        // see Schedule
} Function;

// ---- Building

typedef struct {
    Arena *arena;
    StatementList *block; // where statements go

} Builder;

ValueType type_of_form(Form form);
#define COUNT_TYPE type_of_form(FORM_COUNT)
ValueType lanes_type(Storage storage); // that an array of it is loaded as
ValueType pack_type(Storage storage, int width);
bool is_lanes(Form form);

// A name from a spec must come through name_from_spec, or get an ending such as _here.
Expr *tree_variable(Builder *builder, ValueType type, const char *name);
const char *name_from_spec(Arena *arena, const char *name);

Expr *tree_constant(Builder *builder, Form form, double number);
Expr *tree_count(Builder *builder, int64_t count);
Expr *tree_flag(Builder *builder, bool flag);
bool is_constant(const Expr *expr, double number);

// Folds constant counts and flags, and puts plain operands into lanes where others are.
Expr *tree_op(Op op, Expr *a, Expr *b, Expr *c);
// The arena may be NULL if there are arguments.
Expr *tree_call(Arena *arena, Intrinsic call, ValueType type, int count, Expr *const arguments[]);
#define TREE_CALL(call, type, ...)                                                                           \
    tree_call(NULL, call, type, COUNT_OF(((Expr *[]){__VA_ARGS__})), (Expr *[]){__VA_ARGS__})

#define tree_add(a, b) tree_op(OP_ADD, a, b, NULL)
#define tree_sub(a, b) tree_op(OP_SUB, a, b, NULL)
#define tree_mul(a, b) tree_op(OP_MUL, a, b, NULL)
#define tree_div(a, b) tree_op(OP_DIV, a, b, NULL)
#define tree_min(a, b) tree_op(OP_MIN, a, b, NULL)
#define tree_max(a, b) tree_op(OP_MAX, a, b, NULL)
#define tree_less(a, b) tree_op(OP_LT, a, b, NULL)
#define tree_at_most(a, b) tree_op(OP_LE, a, b, NULL)
#define tree_equal(a, b) tree_op(OP_EQ, a, b, NULL)
#define tree_and(a, b) tree_op(OP_AND, a, b, NULL)
#define tree_or(a, b) tree_op(OP_OR, a, b, NULL)
#define tree_not(a) tree_op(OP_NOT, a, NULL, NULL)
#define tree_select(condition, a, b) tree_op(OP_SELECT, condition, a, b)
Expr *tree_plus(Expr *a, int64_t count);
Expr *tree_times(Expr *a, int64_t count);
Expr *tree_over(Expr *a, int64_t count);
Expr *tree_slot(Expr *turn, int depth);                // see CALL_SLOT
Expr *tree_within(Expr *value, Expr *low, Expr *high); // low <= value < high
Expr *tree_lanes(Expr *value);
Expr *tree_any(Expr *truth);
Expr *tree_cast(Form form, Expr *value);
Expr *tree_read(Expr *pointer, Expr *offset, int width); // a pack
Expr *as_loaded(Expr *element);                          // in a lane

// A name for the value, unless it is a constant or a variable that never changes.
Expr *tree_let(Builder *builder, const char *name, Expr *value);
// A variable that may be assigned.
Expr *tree_var(Builder *builder, const char *name, Expr *value);
// A pointer to so many new elements.
Expr *tree_array(Builder *builder, ValueType type, const char *name, int count);
void tree_assign(Builder *builder, Expr *variable, Expr *value);
void tree_do(Builder *builder, Expr *call);
#define TREE_DO(builder, call, ...) tree_do(builder, TREE_CALL(call, type_of_form(FORM_VOID), __VA_ARGS__))
void tree_keyword(Builder *builder, StatementKind kind); // break, return or barrier
void tree_barrier_for_arrays(Builder *builder);
void tree_comment(Builder *builder, const char *text);

// Statements go into the block that was opened last, until it is closed.
typedef struct {
    StatementList *outer;
    Statement *statement;
} Scope;

Scope tree_if(Builder *builder, Expr *flag);
void tree_else(Builder *builder, Scope scope);
Scope tree_while(Builder *builder, Expr *flag);
// The counter is the scope's statement's variable.
Scope tree_for(Builder *builder, const char *name, Expr *from, Expr *limit, Expr *step);
void tree_close(Builder *builder, Scope scope);
// What the statement after it builds goes under the condition.
#define TREE_IF(builder, flag)                                                                               \
    for (Scope if_ = tree_if(builder, flag); if_.outer; tree_close(builder, if_), if_.outer = NULL)

// What has been declared already, each under a key of a few numbers.
typedef struct {
    int numbers[8];
} MemoKey;
typedef struct {
    MemoKey key;
    Expr *value;
} MemoEntry;
typedef VEC(MemoEntry) Memo;
Expr *memo_find(const Memo *memo, MemoKey key);       // NULL if it has none
Expr *memo_add(Memo *memo, MemoKey key, Expr *value); // gives the value

// ---- Finishing

// Drops variables and parameters that nothing needs, and branches on constants. It changes no arithmetic.
void tree_prune(Arena *arena, Function *function);

// On the CPU: moves each store up to where its value is ready, but past no load and no branch.
void tree_store_early(StatementList *block);

// NULL, or what is wrong: a variable out of scope, types that differ, or a barrier or lane shift that
// not all threads reach.
const char *tree_check(Arena *arena, const Function *function);
