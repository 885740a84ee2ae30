#include "runtime/devices/cuda_graphs.h"

#include "runtime/devices/interface.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_CALLS = 120, // in a graph; it has many divisors, so the runs of a short loop come out alike
    LEAST_CALLS = 4,
    MOST_WORDS = 4096, // of all those calls; one kernel has 512 at most
    KEPT_RUNS = 32,
    SIGHTINGS_FOR_A_GRAPH = 3,    // making one takes as long as several launches of its kernels
    LONG_KERNEL_BYTES = 32 << 20, // it hides the time of the next launch
};

// Launches in a row.
typedef struct {
    int count, word_count;
    CudaCall calls[MOST_CALLS];
    Word words[MOST_WORDS];
} Run;

typedef struct {
    Run run;
    int sightings;
    uint64_t last_seen;
    CudaGraph graph; // it owns the nodes, by which the executable's are named
    CudaGraphExec executable;
    CudaGraphNode nodes[MOST_CALLS];
} KnownRun;

struct CudaQueue {
    CUDA_GRAPH_FUNCTIONS(DRIVER_MEMBER)
    bool has_graphs;
    CudaLine line;
    Run waiting;
    uint64_t submissions;
    KnownRun known[KEPT_RUNS];
    void *pointers[MOST_WORDS];
};

#define DRIVER_TABLE CudaQueue
static const DriverSymbol symbols[] = {CUDA_GRAPH_FUNCTIONS(DRIVER_SYMBOL){0}};

CudaQueue *cuda_queue_open(CudaLine line) {
    CudaQueue *queue = calloc(1, sizeof *queue);
    if (!queue) return NULL;
    Error too_old;
    queue->has_graphs = driver_find_symbols(line.driver, "", symbols, queue, &too_old);
    queue->line = line;
    return queue;
}

static void forget(const CudaQueue *queue, KnownRun *known) {
    if (known->executable) queue->executable_destroy(known->executable);
    if (known->graph) queue->graph_destroy(known->graph);
    known->executable = NULL;
    known->graph = NULL;
    known->last_seen = known->run.count = known->sightings = 0;
}

void cuda_queue_forget(CudaQueue *queue) {
    for (int i = 0; i < KEPT_RUNS; i++) forget(queue, &queue->known[i]);
}

void cuda_queue_close(CudaQueue *queue) {
    if (queue) cuda_queue_forget(queue);
    free(queue);
}

// ---- Launching

static void **point_to(CudaQueue *queue, Word *words, int count) {
    for (int i = 0; i < count; i++) queue->pointers[i] = &words[i];
    return queue->pointers;
}

static CudaResult launch_one_by_one(CudaQueue *queue, Run *run) {
    CudaResult result = 0;
    Word *words = run->words;
    for (const CudaCall *call = run->calls; result == 0 && call < run->calls + run->count; call++) {
        result = queue->line.launch(call->function, call->groups[0], call->groups[1], call->groups[2],
                                    call->threads, 1, 1, call->shared_bytes, queue->line.stream,
                                    point_to(queue, words, call->word_count), NULL);
        words += call->word_count;
    }
    return result;
}

static CudaKernelNode node_of(CudaQueue *queue, const CudaCall *call, Word *words) {
    CudaKernelNode node = {.function = call->function,
                           .threads = {call->threads, 1, 1},
                           .shared_bytes = call->shared_bytes,
                           .parameters = point_to(queue, words, call->word_count)};
    memcpy(node.groups, call->groups, sizeof node.groups);
    return node;
}

// Calls in a row that only write results run side by side. Any other waits for all before it.
static CudaResult add_node(const CudaQueue *queue, KnownRun *known, int i, const CudaKernelNode *node) {
    const CudaCall *calls = known->run.calls;
    int first = i;
    while (first > 0 && calls[first - 1].result_bytes) first--;
    int count = calls[i].result_bytes ? 0 : i - first;
    if (count == 0 && first > 0) first--, count = 1;
    return queue->graph_add(&known->nodes[i], known->graph, count ? &known->nodes[first] : NULL, count, node);
}

// A graph of the waiting launches, or an update of those that have other parameters than last time.
static CudaResult launch_as_graph(CudaQueue *queue, KnownRun *known) {
    Run *run = &queue->waiting;
    bool is_new = !known->graph;
    CudaResult result = is_new ? queue->graph_create(&known->graph, 0) : 0;
    for (int i = 0, first = 0; result == 0 && i < run->count; first += run->calls[i++].word_count) {
        size_t bytes = run->calls[i].word_count * sizeof(Word);
        if (!is_new && memcmp(known->run.words + first, run->words + first, bytes) == 0) continue;
        memcpy(known->run.words + first, run->words + first, bytes);
        CudaKernelNode node = node_of(queue, &run->calls[i], run->words + first);
        result = is_new ? add_node(queue, known, i, &node)
                        : queue->executable_update(known->executable, known->nodes[i], &node);
    }
    if (result == 0 && is_new) result = queue->executable_create(&known->executable, known->graph, 0);
    if (result == 0) result = queue->executable_launch(known->executable, queue->line.stream);
    if (result != 0) forget(queue, known);
    return result;
}

// A run of the same kernels on the same groups. If there is none, the one longest unseen makes way.
static KnownRun *recognise(CudaQueue *queue) {
    const Run *run = &queue->waiting;
    size_t bytes = run->count * sizeof *run->calls;
    KnownRun *stalest = queue->known;
    for (KnownRun *known = queue->known; known < queue->known + KEPT_RUNS; known++) {
        if (known->run.count == run->count && memcmp(known->run.calls, run->calls, bytes) == 0) return known;
        if (known->last_seen < stalest->last_seen) stalest = known;
    }
    forget(queue, stalest);
    stalest->run.count = run->count;
    memcpy(stalest->run.calls, run->calls, bytes);
    return stalest;
}

// Recorded results go to new places each time, which would take an update for each. If those follow one
// another, the results go to the staging area instead, to be copied from there. Gives their bytes.
static int stage_results(const CudaQueue *queue, Run *run, CudaPointer *place) {
    Word *results[MOST_CALLS], *words = run->words;
    int count = 0, bytes = 0;
    bool follow = true;
    for (const CudaCall *call = run->calls; call < run->calls + run->count; words += call++->word_count) {
        if (call->result_bytes == 0) continue;
        results[count++] = &words[call->result_word];
        if (count == 1) *place = results[0]->i64;
        follow &= (CudaPointer)results[count - 1]->i64 == *place + bytes;
        bytes += call->result_bytes;
    }
    if (follow && count >= LEAST_CALLS && bytes <= CUDA_STAGING_BYTES && queue->line.staging) {
        while (count > 0) results[--count]->i64 += (int64_t)(queue->line.staging - *place);
        return bytes;
    }
    for (int i = 0; i < run->count; i++) run->calls[i].result_bytes = 0;
    return 0;
}

CudaResult cuda_queue_submit(CudaQueue *queue) {
    Run *run = &queue->waiting;
    CudaPointer place = 0;
    int staged = stage_results(queue, run, &place);
    KnownRun *known = run->count >= LEAST_CALLS ? recognise(queue) : NULL;
    if (known) {
        known->last_seen = ++queue->submissions;
        known->sightings = MIN(known->sightings + 1, SIGHTINGS_FOR_A_GRAPH);
    }
    CudaResult result = known && known->sightings == SIGHTINGS_FOR_A_GRAPH ? launch_as_graph(queue, known)
                                                                           : launch_one_by_one(queue, run);
    run->count = run->word_count = 0;
    if (result != 0 || staged == 0) return result;
    return queue->line.copy(place, queue->line.staging, staged, queue->line.stream);
}

CudaResult cuda_queue_launch(CudaQueue *queue, const CudaCall *call, const Word *words, int64_t bytes) {
    Run *run = &queue->waiting;
    bool goes_alone = !queue->has_graphs || bytes >= LONG_KERNEL_BYTES;
    if (goes_alone || run->count == MOST_CALLS || run->word_count + call->word_count > MOST_WORDS) {
        CudaResult result = cuda_queue_submit(queue);
        if (result != 0) return result;
    }
    run->calls[run->count++] = *call;
    memcpy(run->words + run->word_count, words, call->word_count * sizeof *words);
    run->word_count += call->word_count;
    return goes_alone ? cuda_queue_submit(queue) : 0;
}
