#include "driver/cli/checkpoints.h"

#include "driver/checkpoint/libraries.h"
#include "runtime/checkpoint/storage.h"

#include <inttypes.h>
#include <math.h>
#include <sys/stat.h>

static const double usual_interval_seconds = 600;
// How long a signal waits for the run to leave a library's loop, and so save none of its scratch fields.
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
    if (options->checkpoint && *store->data && !store->is_finished && !goes_on_in_place)
        return error_set(&cli->error, STATUS_BAD_INPUT,
                         "%s holds step %" PRId64
                         " of an unfinished run; go on with `--resume %s`, or remove it to start again",
                         store->folder, store->step, store->folder);
    if (goes_on_in_place && !storage_has_manifest(&cli->arena, options->resume)) {
        console_note(&cli->console, "%s holds no checkpoint yet, so the run starts from the beginning",
                     options->resume);
        return true;
    }
    cli->resumption.is_resuming = options->resume;
    return !options->resume ||
           (storage_read_manifest(&cli->arena, options->resume, &checkpoints->resumed, &cli->error) &&
            libraries_read(&cli->arena, &checkpoints->resumed, &cli->resumption, &cli->error));
}

static bool compile_terms(Checkpoints *checkpoints) {
    Cli *cli = checkpoints->cli;
    const Options *options = &cli->options;
    const Program *program = cli_compile(cli, NULL);
    if (!program && cli->resumption.libraries.count) {
        bool located = cli->error.located;
        error_set(&cli->error, cli->error.status, "%s\nthe library in use is the one that %s carries",
                  cli->error.message, options->resume);
        cli->error.located = located;
    }
    if (!program) return false;
    if (program_find_routine(program, ROUTINE_RUN, NULL) < 0)
        return error_set(&cli->error, STATUS_BAD_INPUT, "%s has no `run` block to save or resume",
                         options->spec);
    Inputs inputs = checkpoints->terms.inputs;
    checkpoints->terms = terms_of(&cli->arena, &cli->evaluation, &options->overrides);
    checkpoints->terms.no_simplify = options->no_simplify;
    checkpoints->terms.flush_subnormals = options->device.flush_subnormals;
    checkpoints->terms.inputs = inputs;
    return true;
}

static bool prepare_to_resume(Checkpoints *checkpoints) {
    Cli *cli = checkpoints->cli;
    Arena *arena = &cli->arena;
    const Terms *terms = &checkpoints->terms;
    Manifest *manifest = &checkpoints->resumed;
    if (!terms_check(arena, terms, manifest, &cli->error) ||
        (libraries_add_former_procs(arena, terms, manifest, &cli->resumption) &&
         !compile_terms(checkpoints)) ||
        !checkpoint_find_place(arena, terms, manifest, &(const Action *){0}, &cli->error))
        return false;
    const char *warning = libraries_warning(arena, terms, manifest, &cli->resumption);
    if (warning) cli_warn(cli, arena_format(arena, "stencilc: warning: %s", warning));
    return true;
}

const Program *checkpoints_compile(Checkpoints *checkpoints) {
    Cli *cli = checkpoints->cli;
    const Options *options = &cli->options;
    if (options->checkpoint_seconds > 0 && !options->checkpoint) {
        error_set(&cli->error, STATUS_BAD_INPUT,
                  "--checkpoint-every needs `--checkpoint DIR`, the folder to save in");
        return NULL;
    }
    if (!options->checkpoint && !options->resume) return cli_compile(cli, NULL);
    checkpoints->store = (CheckpointStore){&cli->arena, &checkpoints->terms, options->checkpoint,
                                           options->device.ranks, .data = ""};
    bool is_ready = (!options->checkpoint || checkpoint_open(&checkpoints->store, &cli->error)) &&
                    choose_start(checkpoints) && compile_terms(checkpoints) &&
                    inputs_digest(&cli->arena, checkpoints->terms.program, &options->overrides,
                                  options->device.ranks, &checkpoints->terms.inputs, &cli->error) &&
                    (!cli->resumption.is_resuming || prepare_to_resume(checkpoints));
    return is_ready ? checkpoints->terms.program : NULL;
}

bool checkpoints_pause(Checkpoints *checkpoints, const Action *loop) {
    const LoopEnd *end = &checkpoints->terms.ends[loop->number];
    if (!end->landmark) return false;
    double now = ranks_clock(checkpoints->store.ranks);
    if (cli_caught_signal() && !checkpoints->has_seen_signal) {
        checkpoints->has_seen_signal = true;
        checkpoints->due_at = now;
    }
    double patience =
        fmax(patience_seconds, cli_caught_signal() ? 0 : interval_of(&checkpoints->cli->options));
    checkpoints->loop = loop;
    return now >= checkpoints->due_at + (end->is_in_library && end->is_in_own_loop ? patience : 0);
}

bool checkpoints_begin(Checkpoints *checkpoints, Simulation *simulation, int routine) {
    Cli *cli = checkpoints->cli;
    if (!cli->resumption.is_resuming) return simulation_begin(simulation, routine, 1, &cli->error);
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
    if (checkpoint_save(store, simulation, simulation_is_done(simulation) ? NULL : checkpoints->loop,
                        &cli->error))
        return true;
    const char *kept =
        *store->data ? arena_format(&cli->arena, "%s still holds step %" PRId64, store->folder, store->step)
                     : "no checkpoint was saved";
    return error_set(&cli->error, cli->error.status, "%s; %s", cli->error.message, kept);
}

bool checkpoints_run(Checkpoints *checkpoints, Simulation *simulation) {
    Cli *cli = checkpoints->cli;
    if (!cli->options.checkpoint) return simulation_continue(simulation, &cli->error);
    do {
        checkpoints->due_at = ranks_clock(checkpoints->store.ranks) + interval_of(&cli->options);
        if (!simulation_continue(simulation, &cli->error) || !save(checkpoints, simulation)) return false;
    } while (!simulation_is_done(simulation) && !cli_caught_signal());
    if (cli_caught_signal())
        console_note(&cli->console, "saved step %" PRId64 "; to go on, add `--resume %s`",
                     checkpoints->store.step, checkpoints->store.folder);
    return true;
}
