// Plants faults in a kernel's text, between generating and compiling it, and has verify find them.
#include "core/base/text.h"
#include "driver/compile.h"
#include "driver/verify/verify.h"
#include "tests/unit/check.h"

#include <math.h>
#include <string.h>

// The launches: 1 sets u, 2 to 301 are `step`, and 302 is the reduction.
static const char spec[] = "precision f32\n"
                           "grid 21, 5 periodic X, Y\n"
                           "field u = 1 + random(1)\n"
                           "kernel step { u = u[1, 0] }\n"
                           "run { repeat 300 { step() }; print \"{total(u)}\" }\n";

static Arena arena;
static Error error;
static const Program *program;
static Device *ref, *omp;

enum { REDUCTION = 302 };

typedef struct {
    int64_t launch;
    const char *damage; // C, in which `out` is the array or the partial sums that were written
    bool only_once;     // so that a replay does not show it
    double tolerance;
} Fault;

static int is_armed; // a faulty kernel reads this

static void arm_for_next_launch(void *context, const Statistics *statistics) {
    Fault *fault = context;
    is_armed = statistics->launches + 1 == fault->launch;
    if (is_armed && fault->only_once) fault->launch = 0;
}

static int written_parameter(const Kernel *kernel, const KernelCode *code) {
    for (int i = 0; i < code->parameters.count; i++) {
        const KernelParameter *parameter = &code->parameters.items[i];
        if (kernel->stores.count
                ? parameter->kind == PARAMETER_ARRAY && parameter->ref == kernel->stores.items[0].into
                : parameter->kind == PARAMETER_PARTIALS)
            return i;
    }
    return -1;
}

// The kernel gets another name, and its own goes to a wrapper that does the damage.
static const char *tampered(const Kernel *kernel, const KernelCode *code, Fault fault) {
    Text text = {.arena = &arena};
    text_format(&text, "#define %s sound\n%s\n#undef %s\n", code->entry, code->source, code->entry);
    text_format(&text,
                "void %s(const void *words, const int *low, const int *high, int threads) {\n"
                "    sound(words, low, high, threads);\n"
                "    %s *out = ((void *const *)words)[%d];\n"
                "    if (*(const int *)%p) %s;\n}\n",
                code->entry, kernel->stores.count ? "float" : "double", written_parameter(kernel, code),
                (void *)&is_armed, fault.damage);
    return text_string(&text);
}

static VerifyReport verify_with(Fault fault) {
    const Plan *code;
    VerifyReport report = {0};
    if (!CHECK(compile_code(&arena, program, device_info(omp), (ScheduleRequest){.fuse = 1}, &code, &error)))
        return report;
    Plan faulty = plan_start(&arena, program, DIALECT_OMP, code->addressing);
    plan_lay_out(&arena, &faulty);
    for (int k = 0; k < program->kernels.count; k++) {
        const Kernel *kernel = &program->kernels.items[k];
        KernelCode *copy = &faulty.groups.items[k].code;
        *copy = code->groups.items[k].code;
        if (fault.damage &&
            (fault.launch == REDUCTION ? kernel->reductions.count > 0 : strcmp(kernel->name, "step") == 0))
            copy->source = tampered(kernel, copy, fault);
    }
    Contender contenders[] = {{"ref", program, NULL, ref, 0},
                              {"sound", program, code, omp, 0},
                              {"faulty", program, &faulty, omp, fault.tolerance}};
    VerifyRequest request = {.contenders = contenders,
                             .contender_count = COUNT_OF(contenders),
                             .context = &fault,
                             .progress = arm_for_next_launch};
    is_armed = false;
    if (!CHECK(verify_program(&arena, &request, &report, &error))) fprintf(stderr, "%s\n", error.message);
    return report;
}

// Rows of 21 cells are padded to 32 elements.
#define FLIP_A_BIT "((unsigned char *)&out[3 * 32 + 20])[0] ^= 1"

static void check_cell(const VerifyReport *report, int64_t launch) {
    const Difference *difference = &report->difference;
    if (!CHECK(report->ending == VERIFY_DIFFERED)) return;
    CHECK(difference->kind == DIFFERENCE_CELL && difference->contender == 2);
    CHECK(difference->launch == launch && difference->earliest_launch == launch);
    CHECK(strcmp(program->kernels.items[difference->kernel].name, "step") == 0);
    CHECK(strcmp(program->arrays.items[difference->target].name, "u") == 0);
    CHECK(difference->cell[0] == 20 && difference->cell[1] == 3);
    CHECK(report->fields.items[0].deviations[1].same_bits &&
          !report->fields.items[0].deviations[2].same_bits);
}

static void test_exact_contenders(void) {
    VerifyReport report = verify_with((Fault){0});
    CHECK(report.ending == VERIFY_FINISHED && report.launches == REDUCTION);

    report = verify_with((Fault){.launch = 8, .damage = FLIP_A_BIT});
    check_cell(&report, 8);
    CHECK(fabs(report.difference.actual - report.difference.expected) == 0x1p-23);

    report = verify_with((Fault){.launch = 8, .damage = "out[3 * 32 + 20] = __builtin_nanf(\"\")"});
    check_cell(&report, 8);
    CHECK(isnan(report.difference.actual));

    report = verify_with((Fault){.launch = 8, .damage = "out[3 * 32 + 21] = 5"});
    CHECK(report.ending == VERIFY_FINISHED); // padding may hold anything

    report = verify_with((Fault){.launch = REDUCTION, .damage = "out[0] += 1e-9"});
    CHECK(report.ending == VERIFY_DIFFERED && report.difference.kind == DIFFERENCE_REDUCTION);
    CHECK(report.difference.launch == REDUCTION);
}

// By launch 260 only every eighth launch is compared, and the damage has moved on when it is seen.
static void test_replay(void) {
    VerifyReport report = verify_with((Fault){.launch = 260, .damage = FLIP_A_BIT});
    check_cell(&report, 260);

    report = verify_with((Fault){.launch = 260, .only_once = true, .damage = FLIP_A_BIT});
    CHECK(report.ending == VERIFY_DIFFERED && report.difference.cell[0] == 15);
    CHECK(report.difference.earliest_launch == 258 && report.difference.launch == 265);
}

static void test_tolerance(void) {
    VerifyReport report = verify_with((Fault){.launch = 8, .damage = FLIP_A_BIT, .tolerance = 1e-5});
    CHECK(report.ending == VERIFY_FINISHED && report.fields.count == 1);
    VEC_EACH (field, report.fields) CHECK(!field->deviations[2].same_bits);

    report = verify_with((Fault){.launch = 8, .damage = "out[3 * 32 + 20] += 1e-3f", .tolerance = 1e-5});
    check_cell(&report, 8);
}

// ---- Faults all through a kernel

static const Program *compiled(const char *text) {
    Evaluation evaluation = {0};
    EvaluateRequest request = {.path = "shift.stencil", .text = text, .text_bytes = strlen(text)};
    return compile_spec(&arena, request, NULL, &evaluation, &error) ? evaluation.program : NULL;
}

static const char *replaced(const char *text, const char *old, const char *new) {
    Text result = {.arena = &arena};
    CHECK(strstr(text, old) != NULL);
    for (const char *at; (at = strstr(text, old)); text = at + strlen(old))
        text_format(&result, "%.*s%s", (int)(at - text), text, new);
    text_add(&result, text);
    return text_string(&result);
}

static Plan code_of(const Program *of, Device *device, ScheduleRequest schedule) {
    const Plan *code = NULL;
    CHECK(of && compile_code(&arena, of, device_info(device), schedule, &code, &error));
    return code ? *code : (Plan){0};
}

static VerifyReport verify_code(const Plan *code, Device *device) {
    Contender contenders[] = {{"ref", program, NULL, ref, 0}, {"suspect", program, code, device, 0}};
    VerifyRequest request = {.contenders = contenders, .contender_count = COUNT_OF(contenders)};
    VerifyReport report = {0};
    if (!CHECK(verify_program(&arena, &request, &report, &error))) fprintf(stderr, "%s\n", error.message);
    return report;
}

// The kernels are those of a spec that reads one cell to the left. Single steps find its first launch.
static void test_wrong_offset(void) {
    Plan code = code_of(program, omp, (ScheduleRequest){.fuse = 4});
    Plan other = code_of(compiled(replaced(spec, "u[1, 0]", "u[-1, 0]")), omp, (ScheduleRequest){.fuse = 4});
    for (int k = 0; k < code.groups.count && k < other.groups.count && !code.groups.items[k].loop; k++)
        code.groups.items[k].code = other.groups.items[k].code;
    VerifyReport report = verify_code(&code, omp);
    const Difference *difference = &report.difference;
    CHECK(plan_is_fused(&code) && report.ending == VERIFY_DIFFERED && !difference->only_when_fused);
    CHECK(difference->launch == 2 && difference->earliest_launch == 2 && difference->cell[0] == 0);
}

static void test_missing_barrier(Device *opencl) {
    Plan code = code_of(program, opencl, (ScheduleRequest){.shape = SHAPE_SHARED, .fuse = 3});
    CHECK(verify_code(&code, opencl).ending == VERIFY_FINISHED);
    VEC_EACH (group, code.groups)
        if (group->loop)
            group->code.source = replaced(group->code.source, "barrier(CLK_LOCAL_MEM_FENCE)", "");
    VerifyReport report = verify_code(&code, opencl);
    CHECK(report.ending == VERIFY_DIFFERED && report.difference.only_when_fused);
    CHECK(report.difference.earliest_launch == 2 && report.difference.launch == 4);
}

// With one copy a box is shifted in place, and with two it is only copied back by the next launch.
static void test_one_copy_against_two(void) {
    const Program *boxed = compiled("grid 8, 64 periodic X, Y\n"
                                    "field u = random(1)\n"
                                    "run { repeat 3 { u = u[0, 1] where ix == 0; u = u[1, 0] } }\n");
    Device *frugal = device_open(&(DeviceRequest){.backend = BACKEND_REF, .copies = 1}, &error);
    if (!CHECK(boxed && frugal)) return;
    Contender contenders[] = {
        {"two", boxed, NULL, ref, 0}, {"one", boxed, NULL, frugal, 0}, {"two again", boxed, NULL, ref, 0}};
    for (int first = 0; first < 2; first++) {
        VerifyRequest request = {.contenders = contenders + first, .contender_count = 2};
        VerifyReport report = {0};
        CHECK(verify_program(&arena, &request, &report, &error));
        CHECK(report.ending == VERIFY_FINISHED && report.compared_launches >= 7);
    }
    device_close(frugal);
}

static bool run_tests(void *context) {
    (void)context;
    program = compiled(spec);
    if (!program) return false;
    ref = device_open(&(DeviceRequest){.backend = BACKEND_REF}, &error);
    omp = device_open(&(DeviceRequest){.backend = BACKEND_OMP, .threads = 1}, &error);
    if (!ref || !omp) return false;
    test_exact_contenders();
    test_replay();
    test_tolerance();
    test_wrong_offset();
    test_one_copy_against_two();
    Device *opencl = device_open(&(DeviceRequest){.backend = BACKEND_OPENCL}, &error);
    if (!opencl) return false;
    test_missing_barrier(opencl);
    device_close(opencl);
    return true;
}

int main(void) {
    if (!CHECK(arena_protect(&arena, run_tests, NULL, &error))) fprintf(stderr, "%s\n", error.message);
    device_close(ref);
    device_close(omp);
    arena_free(&arena);
    return check_status();
}
