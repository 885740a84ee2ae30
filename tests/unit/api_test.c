// stencil.h: compiling at run time, shapes, errors as values, stopping, and threads.
#include "include/stencil.h"
#include "tests/unit/check.h"

#include <pthread.h>
#include <string.h>

static const char spec[] = "const gain = 1\n"
                           "param rate = 2, twice = 2 * rate, pair = [1, 2]\n"
                           "grid 3, 2\n"
                           "field v(2) : f32 = [ix, 10 * iy]\n"
                           "kernel step { v += gain * rate * pair }\n"
                           "run { repeat 1e15 { step(); print \"{rate}\" } }\n";

static const stencil_options on_ref = {.backend = "ref"};
static stencil_error error;

static bool failed(stencil_status status, stencil_status expected, const char *part) {
    return status == expected && error.status == expected && strstr(error.message, part);
}

static void test_diagnostics(void) {
    stencil_program *program;
    CHECK(failed(stencil_compile_string(&program, "grid 4\nfield u = speed", "bad.stencil", NULL, &error),
                 STENCIL_BAD_INPUT, "bad.stencil:2:11"));
    CHECK(!program && strstr(error.message, "field u = speed"));
    CHECK(stencil_compile_file(&program, "missing.stencil", NULL, NULL) == STENCIL_BAD_INPUT);
    CHECK(failed(
        stencil_compile_string(&program, spec, NULL, &(stencil_compile_options){.precision = "f8"}, &error),
        STENCIL_BAD_INPUT, "f8"));
}

static void test_bad_options(const stencil_program *program) {
    stencil_simulation *simulation;
    CHECK(failed(stencil_create(&simulation, program, &(stencil_options){.backend = "gpu"}, &error),
                 STENCIL_BAD_INPUT, "`gpu`"));
    CHECK(!simulation);
    CHECK(failed(stencil_create(&simulation, program, &(stencil_options){.grid = {2, 2, 2}}, &error),
                 STENCIL_BAD_INPUT, "along z"));
    stencil_options options = {.parameters = &(stencil_parameter){"pair", (double[]){1}, 1},
                               .parameter_count = 1};
    CHECK(failed(stencil_create(&simulation, program, &options, &error), STENCIL_BAD_INPUT, "is 2, not 1"));
}

static void test_state(const stencil_program *program) {
    CHECK(strcmp(stencil_field_name(program, 0), "v") == 0 && !stencil_field_name(program, 1));
    CHECK(strcmp(stencil_parameter_name(program, 2), "pair") == 0 && !stencil_parameter_name(program, 3));
    CHECK(strcmp(stencil_routine_name(program, 0), "step") == 0 && !stencil_warning(program, 0));

    stencil_options options = on_ref;
    options.parameters = &(stencil_parameter){"rate", (double[]){5}, 1};
    options.parameter_count = 1;
    stencil_simulation *simulation;
    if (!CHECK(stencil_create(&simulation, program, &options, &error) == STENCIL_OK)) return;
    double twice = 0, v[2][3][2] = {0};
    CHECK(stencil_get_parameter(simulation, "twice", &twice, 1, &error) == STENCIL_OK && twice == 10);
    stencil_shape shape;
    CHECK(stencil_field_shape(simulation, "v", &shape, &error) == STENCIL_OK);
    CHECK(shape.type == STENCIL_F32 && shape.rank == 3 && shape.extent[1] == 3 && shape.count == 12);
    CHECK(stencil_read_field(simulation, "v", STENCIL_F64, v, 12, &error) == STENCIL_OK);
    CHECK(v[1][2][0] == 2 && v[1][2][1] == 10);

    v[0][1][1] = 0.5;
    CHECK(stencil_write_field(simulation, "v", STENCIL_F64, v, 12, &error) == STENCIL_OK);
    CHECK(stencil_set_parameter(simulation, "pair", (double[]){0, 1}, 2, &error) == STENCIL_OK);
    CHECK(stencil_advance(simulation, 2, &error) == STENCIL_OK);
    CHECK(stencil_read_field(simulation, "v", STENCIL_F64, v, 12, &error) == STENCIL_OK);
    CHECK(v[0][1][0] == 1 && v[0][1][1] == 0.5 + 2 * 3 * 5);

    CHECK(failed(stencil_read_field(simulation, "v", STENCIL_F64, v, 6, &error), STENCIL_BAD_INPUT,
                 "12 values"));
    CHECK(
        failed(stencil_field_shape(simulation, "V", &shape, &error), STENCIL_BAD_INPUT, "did you mean `v`"));
    CHECK(failed(stencil_call(simulation, "stpe", 1, &error), STENCIL_BAD_INPUT, "did you mean `step`"));
    stencil_destroy(simulation);
}

static void stop_at_first_line(void *flag, const char *line) {
    *(sig_atomic_t *)flag = strcmp(line, "2") == 0;
}

static void test_stopping(const stencil_program *program) {
    sig_atomic_t flag = 0;
    stencil_options options = {
        .backend = "ref", .print = stop_at_first_line, .context = &flag, .stop = &flag};
    stencil_simulation *simulation;
    if (!CHECK(stencil_create(&simulation, program, &options, &error) == STENCIL_OK)) return;
    CHECK(stencil_run(simulation, &error) == STENCIL_STOPPED);
    flag = 0;
    CHECK(stencil_advance(simulation, 1, &error) == STENCIL_OK);
    stencil_destroy(simulation);
}

// Compiled kernels look for walls only where an array that is derived from the mask tells them to.
static void test_a_mask_written_while_stopped(void) {
    static const char walled[] = "use lbm; grid 4 periodic X; mask wall; lattice f(D1Q3) = [1, 1, 1]\n"
                                 "boundary f { wall: [7, 7, 7] }; kernel step { f = stream(f) }";
    sig_atomic_t flag = 0;
    stencil_program *program;
    stencil_simulation *simulation = NULL;
    double f[4][3] = {0};
    if (CHECK(stencil_compile_string(&program, walled, NULL, NULL, &error) == STENCIL_OK) &&
        CHECK(stencil_create(&simulation, program, &(stencil_options){.backend = "omp", .stop = &flag},
                             &error) == STENCIL_OK)) {
        flag = 1;
        CHECK(stencil_write_field(simulation, "wall", STENCIL_BOOL, (bool[]){0, 0, 1, 0}, 4, &error) ==
              STENCIL_OK);
        CHECK(stencil_advance(simulation, 1, &error) == STENCIL_STOPPED);
        flag = 0;
        CHECK(stencil_advance(simulation, 1, &error) == STENCIL_OK);
        CHECK(stencil_read_field(simulation, "f", STENCIL_F64, f, 12, &error) == STENCIL_OK);
        CHECK(f[1][1] + f[1][2] > 7.9);
    }
    stencil_destroy(simulation);
    stencil_program_free(program);
}

static void test_a_sliding_field_has_no_view_on_opencl(void) {
    stencil_program *program;
    stencil_simulation *simulation = NULL;
    stencil_view view;
    if (CHECK(stencil_compile_string(&program, "grid 4, 64 periodic Y; field u; kernel step { u = u[0, 1] }",
                                     NULL, NULL, &error) == STENCIL_OK) &&
        CHECK(stencil_create(&simulation, program, &(stencil_options){.backend = "opencl", .copies = 1},
                             &error) == STENCIL_OK))
        CHECK(failed(stencil_view_field(simulation, "u", 0, &view, &error), STENCIL_BAD_INPUT, "one copy"));
    stencil_destroy(simulation);
    stencil_program_free(program);
}

typedef struct {
    const stencil_program *program;
    int steps;
    float v[12];
} Worker;

static void *work(void *context) {
    Worker *worker = context;
    stencil_simulation *simulation;
    if (stencil_create(&simulation, worker->program, &(stencil_options){.backend = "omp"}, NULL) ==
            STENCIL_OK &&
        stencil_advance(simulation, worker->steps, NULL) == STENCIL_OK)
        stencil_read_field(simulation, "v", STENCIL_F32, worker->v, 12, NULL);
    stencil_destroy(simulation);
    return NULL;
}

static void test_threads(const stencil_program *program) {
    Worker workers[] = {{program, 1000, {0}}, {program, 3000, {0}}};
    pthread_t threads[2];
    for (int i = 0; i < 2; i++) CHECK(pthread_create(&threads[i], NULL, work, &workers[i]) == 0);
    for (int i = 0; i < 2; i++) {
        pthread_join(threads[i], NULL);
        CHECK(workers[i].v[0] == 3 * 2 * workers[i].steps);
    }
}

int main(void) {
    test_diagnostics();
    test_a_mask_written_while_stopped();
    test_a_sliding_field_has_no_view_on_opencl();
    stencil_compile_options options = {.settings = &(stencil_setting){"gain", "1 + 2"}, .setting_count = 1};
    stencil_program *program;
    if (CHECK(stencil_compile_string(&program, spec, "api.stencil", &options, &error) == STENCIL_OK)) {
        test_bad_options(program);
        test_state(program);
        test_stopping(program);
        test_threads(program);
    }
    stencil_program_free(program);
    return check_status();
}
