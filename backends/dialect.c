#include "backends/dialect.h"

static const char *const shared_calls[CALL_COUNT] = {
    [CALL_SPLAT] = "$0",
    [CALL_ANY] = "$0",
    [CALL_CAST] = "(($T)$0)",
    [CALL_TO_INT] = "((int)$0)",
    [CALL_HALVE] = "($0 >> $1)",
    [CALL_ROUND_DOWN] = "($0 & -$1)",
    [CALL_WRAP] = "sc_wrap($*)",
    [CALL_WRAP_ONCE] = "sc_wrap_once($*)",
    [CALL_SLOT] = "sc_slot($*)",
    [CALL_RANDOM] = "((sc_f$N)sc_random($*))",
    [CALL_COARSE_RANDOM] = "((sc_f$N)sc_coarse_random($*))",
    [CALL_READ] = "(*($Gconst $T *)&$0[$1])",
    [CALL_READ_WORD] = "(*($Gconst $T *)&$0[$1])",
    [CALL_WRITE] = "(*($G$A *)&$0[$1] = $2)",
    [CALL_PREFETCH] = "sc_prefetch(&$0[$1])",
    [CALL_ELEMENT] = "$0.$e",
    [CALL_DECODE] = "(($T)sc_decode_$S($0))",
    [CALL_ENCODE] = "sc_encode_$S($0)",
    [CALL_SETTLED] = "sc_settled_f$N($0)",
    [CALL_PIN] = "sc_pin_f$N($0)",
    [CALL_HERE] = "sc_here($0)",
    [CALL_WARP_WIDE] = "sc_warp_wide($0)",
    [CALL_ANY_IN_WARP] = "sc_any_in_warp($0)",
    [CALL_MEET_ROWS] = "sc_meet_rows($*)",
    [CALL_ENLIST] = "sc_enlist_f$N(&$0[$1], $2, $3)",
    [CALL_LANE_SHIFT] = "sc_lane_shift_f$N($*)",
    [CALL_GUESS] = "sc_guess_$O_f$N($*)",
    [CALL_IS_SURE] = "sc_is_sure_f$N($*)",
    [CALL_LIST_PLACE] = "sc_list_place_i$N($*)",
    [CALL_LIST_PLANE] = "sc_list_plane($*)",
    [CALL_FIND_ENTRY] = "sc_find_entry_i$N($*)",
    [CALL_COMBINE] = "sc_combine_$K($1, $2)",
    [CALL_FOLD] = "sc_fold_$K(&$1[$2])",
};

static const Spelling c_spelling = {
    .extension = "c",
    .vectors = true,
    .calls =
        {
            [CALL_SPLAT] = "sc_splat_$L$N($0)",
            [CALL_ANY] = "sc_any_m$N($0)",
            [CALL_LANES] = "SC_LANES_$N",
            [CALL_LANE_INDICES] = "sc_indices_i$N($0)",
            [CALL_RANDOM] = "sc_random_f$N($*)",
            [CALL_COARSE_RANDOM] = "sc_coarse_random_f$N($*)",
            [CALL_LOAD] = "sc_load_$S_f$N(&$0[$1])",
            [CALL_LOAD_WRAPPED] = "sc_load_wrapped_$S_f$N(&$0[$1], $2, $3)",
            [CALL_FIRST_TRUE] = "sc_first_true_f$N(&$0[$1], $2, $3)",
            [CALL_GATHER] = "sc_gather_$S_f$N(&$0[$1], $2)",
            [CALL_TO_INT] = "SC_CONVERT($0, $T)",
            [CALL_FETCH] = "sc_fetch_$S_f$N($*)",
            [CALL_TRANSPOSE] = "sc_transpose_f$N(&$0[$1])",
            [CALL_EVEN_LANES] = "sc_even_lanes_f$N($*)",
            [CALL_DOUBLED_LANES] = "sc_doubled_lanes_f$N($*)",
            [CALL_STORE] = "sc_store_$S_f$N(&$0[$1], $2)",
            [CALL_NONTEMPORAL] = "sc_nontemporal(&$0[$1], (sc_vector)$2)",
            [CALL_FLUSH_LINE] = "sc_flush_line(&$0[$1], $2)",
            [CALL_PLACE_IN_LINE] = "sc_place_in_line($0, SC_LANES_$N)",
            [CALL_PREFETCH] = "sc_prefetch(&$0[$1], $2)",
            [CALL_FLUSH_LINE_UNALIGNED] = "sc_flush_line_unaligned(&$0[$1], $2)",
            [CALL_FILL_HALOS] = "sc_fill_halos_$S_f$N(&$0[$1], $2, $3, $4)",
            [CALL_STORE_PART] = "sc_store_part_$S_f$N(&$0[$1], $2, $3, $4)",
            [CALL_PREFETCH_FAR] = "sc_prefetch_far(&$0[$1])",
            [CALL_PREFETCH_TO_WRITE] = "sc_prefetch_to_write(&$0[$1])",
            [CALL_LOAD_BOUNDED] = "sc_load_bounded_$S_f$N($*)",
            [CALL_LOAD_WRAPPED_BOUNDED] = "sc_load_wrapped_bounded_$S_f$N($*)",
            [CALL_NONTEMPORAL_UNALIGNED] = "sc_nontemporal_unaligned(&$0[$1], (sc_vector)$2)",
            [CALL_STORE_LATE] = "sc_store_late(&$0[$1], (sc_vector)$2, $3)",
            [CALL_FIRST_ALIGNED] = "sc_first_aligned(&$0[$1], sizeof *$0, $2)",
            [CALL_FIND_NEAR] = "sc_find_near_i$N(&$0[2 * $1], $2, $3, $4)",
            [CALL_WORDS_STRAY] = "sc_words_stray_i$N($*)",
            [CALL_FIRST_LANE] = "((int)$0[0])",
            [CALL_GATHER_ENTRIES] = "sc_gather_entries_$S_f$N($*)",
            [CALL_FLUSH_RUN] = "sc_flush_run(&$0[$1], $2, sizeof $2, $3)",
            [CALL_ACCUMULATE] = "sc_accumulate_$K_f$N(&$1[$2], $3)",
        },
    .lane_ops =
        {
            [OP_AND] = "($0 & $1)",
            [OP_OR] = "($0 | $1)",
            [OP_NOT] = "(~$0)",
            [OP_SELECT] = "sc_select_$L$N($*)",
        },
    .global_space = "",
    .shared_space = "",
    .restricted = "restrict",
};

static const Spelling cuda_spelling = {
    .extension = "cu",
    .calls = {[CALL_PACK] = "make_$T($*)",
              [CALL_THREAD] = "((int)threadIdx.$x)",
              [CALL_WORK_GROUP] = "((int)blockIdx.$x)",
              [CALL_WORK_GROUPS] = "((int)gridDim.$x)"},
    .real_ops = {[OP_DIV] = "sc_div_f$N($*)"},
    .global_space = "",
    .shared_space = "",
    .restricted = "__restrict__",
    .barriers = {"__syncthreads()", "__syncthreads()"},
};

static const Spelling opencl_spelling = {
    .extension = "cl",
    .calls = {[CALL_PACK] = "($T)($*)",
              [CALL_THREAD] = "((int)get_local_id($0))",
              [CALL_WORK_GROUP] = "((int)get_group_id($0))",
              [CALL_WORK_GROUPS] = "((int)get_num_groups($0))"},
    .real_ops = {[OP_DIV] = "sc_div_f$N($*)"},
    .global_space = "__global ",
    .shared_space = "__local ",
    .restricted = "restrict",
    .barriers = {"barrier(CLK_LOCAL_MEM_FENCE)", "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)"},
};

const Spelling *dialect_spelling(Dialect dialect) {
    return dialect == DIALECT_OMP ? &c_spelling : dialect == DIALECT_CUDA ? &cuda_spelling : &opencl_spelling;
}

const char *dialect_call(const Spelling *spelling, Intrinsic call) {
    return spelling->calls[call] ? spelling->calls[call] : shared_calls[call];
}

static const char *const operators[OP_COUNT] = {
    [OP_ADD] = "($0 + $1)",         [OP_SUB] = "($0 - $1)", [OP_MUL] = "($0 * $1)",
    [OP_DIV] = "($0 / $1)",         [OP_NEG] = "(-$0)",     [OP_LT] = "($0 < $1)",
    [OP_LE] = "($0 <= $1)",         [OP_EQ] = "($0 == $1)", [OP_NE] = "($0 != $1)",
    [OP_AND] = "($0 && $1)",        [OP_OR] = "($0 || $1)", [OP_NOT] = "(!$0)",
    [OP_SELECT] = "($0 ? $1 : $2)",
};

static const char *conversion(const Spelling *spelling, Form from) {
    if (!spelling->vectors) return "((sc_f$N)$0)";
    return from == FORM_TRUTH ? "sc_real_f$N(-$0)" : "sc_real_f$N($0)";
}

const char *dialect_op(const Spelling *spelling, const Expr *expr) {
    Form operand = expr->arguments[expr->count - 1]->type.form;
    bool in_vectors = spelling->vectors && is_lanes(operand);
    if (expr->op == OP_TO_REAL) return conversion(spelling, operand);
    if (in_vectors && spelling->lane_ops[expr->op]) return spelling->lane_ops[expr->op];
    if (operand == FORM_REAL && spelling->real_ops[expr->op]) return spelling->real_ops[expr->op];
    if (operators[expr->op]) return operators[expr->op];
    return operand == FORM_REAL ? "sc_$O_f$N($*)" : in_vectors ? "sc_$O_i$N($*)" : "sc_$O($*)";
}
