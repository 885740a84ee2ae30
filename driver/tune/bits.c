#include "driver/tune/bits.h"

#include <stdlib.h>

enum { PARALLEL_WORDS = 1 << 20 };

// These pick the low bits of each significand out of a word that is full of numbers of one type.
static const uint64_t noise_masks[] = {[STORAGE_TRUTH] = 0,
                                       [STORAGE_F16] = 0x000f000f000f000fU,
                                       [STORAGE_F32] = 0x00000fff00000fffU,
                                       [STORAGE_F64] = 0x000001ffffffffffU};

static uint64_t scrambled(uint64_t word, uint64_t place) {
    word = (word + place * 0x9e3779b97f4a7c15U) * 0xbf58476d1ce4e5b9U;
    word = (word ^ word >> 31) * 0x94d049bb133111ebU;
    return word ^ word >> 29;
}

static uint64_t hash_words(const uint64_t *words, int64_t count) {
    uint64_t hash = 0;
#pragma omp parallel for reduction(+ : hash) if (count > PARALLEL_WORDS)
    for (int64_t i = 0; i < count; i++) hash += scrambled(words[i], i);
    return hash;
}

// Zeros stay, or they would be subnormals.
static void perturb_words(uint64_t *words, int64_t count, Storage storage) {
#pragma omp parallel for if (count > PARALLEL_WORDS)
    for (int64_t i = 0; i < count; i++)
        if (words[i]) words[i] ^= scrambled(words[i], i) & noise_masks[storage];
}

// Hashes each array of a declared field or, with no `hash`, perturbs it.
static bool visit_arrays(const Program *program, Simulation *simulation, uint64_t *hash, Error *error) {
    for (int a = 0; a < program->arrays.count; a++) {
        const Array *array = &program->arrays.items[a];
        if (array->field < 0 || program->fields.items[array->field].role != FIELD_DECLARED) continue;
        int64_t count = simulation_array_cells(simulation, a) * storage_bytes(array->storage) / 8 + 1;
        uint64_t *words = calloc(count, sizeof *words);
        if (!words) return error_out_of_memory(error);
        bool done = simulation_read_bits(simulation, a, words, error);
        if (done && hash) {
            *hash = scrambled(*hash, hash_words(words, count));
        } else if (done) {
            perturb_words(words, count, array->storage);
            done = simulation_write_bits(simulation, a, words, error);
        }
        free(words);
        if (!done) return false;
    }
    return true;
}

bool bits_after(const BenchRequest *request, int64_t steps, uint64_t *hash, Error *error) {
    const Program *program = request->program;
    Simulation *simulation = bench_start(request, error);
    *hash = 0;
    bool done = simulation && visit_arrays(program, simulation, NULL, error) &&
                simulation_run(simulation, request->routine, steps, error) &&
                visit_arrays(program, simulation, hash, error);
    for (int slot = 0; done && slot < program->slots.count; slot++)
        *hash = scrambled(*hash, (Word){.f64 = simulation_slots(simulation)[slot]}.i64);
    simulation_destroy(simulation);
    return done;
}
