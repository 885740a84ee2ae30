#include "driver/cli/checkpoints.h"

#include "driver/checkpoint/storage.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

static const double usual_interval_seconds = 600;
// How long a signal waits for the run to leave a library's loop, to save where any later release can resume.
static const double patience_seconds = 3;

static double interval_of(const Options *options) {
    return options->checkpoint_seconds > 0 ? options->checkpoint_seconds : usual_interval_seconds;
}

static bool is_same_folder(const char *a, const char *b) {
    struct stat first, second;
    return a && b && stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static bool choose_start(Checkpoints *checkpoints) {
    Cli *cli = checkpoints->cli;
    const Options *options = &cli->options;
    const CheckpointStore *store = &checkpoints->store;
    bool goes_on_in_place = is_same_folder(options->checkpoint, options->resume);
    if (checkpoints->saves && *store->data && !store->is_finished && !goes_on_in_place)
        return error_set(&cli->error, STATUS_BAD_INPUT,
                         "%s holds step %" PRId64
                         " of an unfinished run; go on with `--resume %s`, or remove it to start again",
                         store->folder, store->step, store->folder);
    if (goes_on_in_place && !storage_has_manifest(&cli->arena, options->resume)) {
        console_note(&cli->console, "%s holds no checkpoint yet, so the run starts from the beginning",
                     options->resume);
        return true;
    }
    checkpoints->resumes = options->resume;
    return !options->resume || checkpoint_read(&cli->arena, &checkpoints->terms, options->resume,
                                               &checkpoints->resumed, &cli->error);
}

bool checkpoints_open(Checkpoints *checkpoints) {
    Cli *cli = checkpoints->cli;
    const Options *options = &cli->options;
    if (options->checkpoint_seconds > 0 && !options->checkpoint)
        return error_set(&cli->error, STATUS_BAD_INPUT,
                         "--checkpoint-every needs `--checkpoint DIR`, the folder to save in");
    if (!options->checkpoint && !options->resume) return true;
    if (program_find_routine(cli->evaluation.program, ROUTINE_RUN, NULL) < 0)
        return error_set(&cli->error, STATUS_BAD_INPUT, "%s has no `run` block to save or resume",
                         options->spec);
    checkpoints->terms = terms_of(&cli->arena, &cli->evaluation, &options->overrides);
    checkpoints->terms.no_simplify = options->no_simplify;
    checkpoints->terms.flush_subnormals = options->device.flush_subnormals;
    checkpoints->store = (CheckpointStore){.arena = &cli->arena,
                                           .terms = &checkpoints->terms,
                                           .folder = options->checkpoint,
                                           .ranks = options->device.ranks};
    if (options->checkpoint && !checkpoint_open(&checkpoints->store, &cli->error)) return false;
    checkpoints->saves = options->checkpoint;
    if (choose_start(checkpoints)) return true;
    checkpoints_close(checkpoints);
    return false;
}

void checkpoints_close(Checkpoints *checkpoints) {
    if (checkpoints->saves) checkpoint_close(&checkpoints->store);
}

bool checkpoints_pause(Checkpoints *checkpoints, int jump) {
    const LoopEnd *end = &checkpoints->terms.ends[jump];
    if (!end->landmark) return false;
    double now = ranks_clock(checkpoints->store.ranks);
    if (cli_caught_signal() && !checkpoints->has_seen_signal) {
        checkpoints->has_seen_signal = true;
        checkpoints->due_at = now;
    }
    double patience =
        fmax(patience_seconds, cli_caught_signal() ? 0 : interval_of(&checkpoints->cli->options));
    checkpoints->jump = jump;
    return now >= checkpoints->due_at + (end->is_in_library && end->is_in_own_loop ? patience : 0);
}

bool checkpoints_begin(Checkpoints *checkpoints, Simulation *simulation, int routine) {
    Cli *cli = checkpoints->cli;
    if (!checkpoints->resumes) return simulation_begin(simulation, routine, 1, &cli->error);
    console_phase(&cli->console, "reading the checkpoint");
    if (!checkpoint_restore(&cli->arena, &checkpoints->terms, &checkpoints->resumed, simulation, &cli->error))
        return false;
    console_note(&cli->console, "resuming from %s at step %" PRId64 "%s", cli->options.resume,
                 simulation_statistics(simulation).steps,
                 manifest_find(&checkpoints->resumed, "at", "end") ? ", where the run ended" : "");
    return true;
}

static bool save(Checkpoints *checkpoints, Simulation *simulation) {
    Cli *cli = checkpoints->cli;
    CheckpointStore *store = &checkpoints->store;
    console_phase(&cli->console, "saving a checkpoint");
    if (checkpoint_save(store, simulation,
                        simulation_is_done(simulation) ? CHECKPOINT_AT_END : checkpoints->jump, &cli->error))
        return true;
    const char *kept =
        *store->data ? arena_format(&cli->arena, "%s still holds step %" PRId64, store->folder, store->step)
                     : "no checkpoint was saved";
    return error_set(&cli->error, cli->error.status, "%s; %s", cli->error.message, kept);
}

static bool run_and_save(Checkpoints *checkpoints, Simulation *simulation) {
    Cli *cli = checkpoints->cli;
    do {
        checkpoints->due_at = ranks_clock(checkpoints->store.ranks) + interval_of(&cli->options);
        if (!simulation_continue(simulation, &cli->error) || !save(checkpoints, simulation)) return false;
    } while (!simulation_is_done(simulation) && !cli_caught_signal());
    if (cli_caught_signal())
        console_note(&cli->console, "saved step %" PRId64 "; to go on, add `--resume %s`",
                     checkpoints->store.step, checkpoints->store.folder);
    return true;
}

bool checkpoints_run(Checkpoints *checkpoints, Simulation *simulation) {
    Cli *cli = checkpoints->cli;
    bool ran = checkpoints->saves ? run_and_save(checkpoints, simulation)
                                  : simulation_continue(simulation, &cli->error);
    if (cli->options.resume) checkpoint_sweep_outputs(&cli->arena, simulation);
    return ran;
}
