// Finding and running the C compiler. No shell is involved.
#include "runtime/devices/host_compiler.h"

#include "core/base/embedded.h"
#include "io/formats/disk.h"
#include "runtime/devices/host.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *const flags[] = {"-std=gnu11", "-O2", "-pipe", "-fopenmp", "-fPIC", "-shared",
                                    // The same bits on every device:
                                    "-fno-fast-math", "-ffp-contract=off", "-fno-math-errno",
                                    "-fno-trapping-math"};

// Tells a compiler that cannot build any kernel from a kernel that is wrong.
static const char probe_source[] = "#include <omp.h>\n"
                                   "void probe(int *n) {\n"
                                   "#pragma omp parallel\n"
                                   "    n[omp_get_thread_num()] = 1;\n"
                                   "}\n";

// The flags above undo most of what could change a result, but not all, and a wrapper may add its own after
// them. So every library also gets the test that generated ones have, of the flags and of the arithmetic.
#define EXACTNESS_TEST "#define SC_ONLY_TEST\n%s\nint sc_library_is_exact(void) { return sc_is_exact(); }\n"
static const char exactness_file[] = "templates/library/exact.h", inexact_sign[] = "would change the results";

static bool refuse_inexact(Error *error) {
    return error_set(
        error, STATUS_BAD_INPUT,
        "the C compiler '%s' has options that would change the results, such as fast math or x87 "
        "arithmetic; name it without them in STENCILC_CC",
        host_compiler_command());
}

bool host_compiler_check(void *library, Error *error) {
    int (*is_exact)(void) = (int (*)(void))dlsym(library, "sc_library_is_exact");
    if (!is_exact) return error_set(error, STATUS_SYSTEM, "cannot load a compiled kernel: %s", dlerror());
    return is_exact() || refuse_inexact(error);
}

const char *host_compiler_command(void) {
    static const char *const names[] = {"STENCILC_CC", "CC"};
    for (int i = 0; i < COUNT_OF(names); i++) {
        const char *command = getenv(names[i]);
        if (command && command[strspn(command, " \t")]) return command;
    }
    return "cc";
}

// A program's size and date stand for its version, which only running it would tell.
static bool hash_file(Sha256 *hash, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || access(path, X_OK) != 0) return false;
    const int64_t facts[] = {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
    sha256_add(hash, facts, sizeof facts);
    return true;
}

// Every program of that name on the path counts, since the first may be a wrapper such as ccache.
static bool hash_program(Sha256 *hash, const char *name) {
    if (strchr(name, '/')) return hash_file(hash, name);
    const char *folders = getenv("PATH");
    bool found = false;
    for (const char *folder = folders ? folders : "/bin:/usr/bin";; folder++) {
        int length = (int)strcspn(folder, ":");
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s%s%s", length, folder, length ? "/" : "", name);
        found |= hash_file(hash, path);
        folder += length;
        if (!*folder) return found;
    }
}

static bool split_command(HostCompiler *compiler, Error *error) {
    snprintf(compiler->command, sizeof compiler->command, "%s", host_compiler_command());
    compiler->words[0] = compiler->command;
    compiler->word_count = 1;
    if (access(compiler->command, X_OK) == 0) return true; // a path, perhaps with spaces in it
    compiler->word_count = 0;
    char *rest = NULL;
    for (char *word = strtok_r(compiler->command, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest)) {
        if (compiler->word_count == MAX_COMPILER_WORDS)
            return error_set(error, STATUS_BAD_INPUT, "the C compiler's command has more than %d words",
                             MAX_COMPILER_WORDS);
        compiler->words[compiler->word_count++] = word;
    }
    return true;
}

bool host_compiler_find(HostCompiler *compiler, Error *error) {
    if (!split_command(compiler, error)) return false;
    compiler->target = sha256_start();
    for (int i = 0; i < compiler->word_count; i++) {
        sha256_add_string(&compiler->target, compiler->words[i]);
        if (!hash_program(&compiler->target, compiler->words[i]) && i == 0)
            return error_set(error, STATUS_SYSTEM,
                             "the C compiler '%s' was not found: install gcc, or name another in STENCILC_CC",
                             compiler->words[0]);
    }
    for (int i = 0; i < COUNT_OF(flags); i++) sha256_add_string(&compiler->target, flags[i]);
    sha256_add_string(&compiler->target, embedded_text(exactness_file));
    host_hash_cpu(&compiler->target);
    return true;
}

// One build's files, which have a folder to themselves.
typedef struct {
    const HostCompiler *compiler;
    char folder[PATH_MAX + 16], source[PATH_MAX + 32], library[PATH_MAX + 32], log[PATH_MAX + 32];
    char probe_log[PATH_MAX + 32];
} Build;

typedef enum { BUILT, REFUSED, FAILED_TO_RUN } Outcome;

static int spawn_logged(pid_t *child, const char *const *arguments, const char *log) {
    posix_spawn_file_actions_t actions;
    int failure = posix_spawn_file_actions_init(&actions);
    if (failure) return failure;
    failure = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!failure)
        failure = posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log, O_WRONLY | O_CREAT | O_TRUNC,
                                                   0600);
    if (!failure) failure = posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    if (!failure)
        failure = posix_spawnp(child, arguments[0], &actions, NULL, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static Outcome run_compiler(const Build *build, const char *source, bool native, const char *log,
                            Error *error) {
    if (!disk_write_file(build->source, source, strlen(source), error)) return FAILED_TO_RUN;
    const char *files[] = {"-o", build->library, build->source, "-lm", NULL};
    const char *arguments[MAX_COMPILER_WORDS + 1 + COUNT_OF(flags) + COUNT_OF(files)];
    // The flags come after the user's options, which may name another CPU but not undo the exact arithmetic.
    int count = 0;
    for (int i = 0; i < build->compiler->word_count; i++) {
        const char *word = arguments[count++] = build->compiler->words[i];
        if (strncmp(word, "-march=", strlen("-march=")) == 0) native = false;
    }
    if (native) arguments[count++] = "-march=native";
    memcpy(arguments + count, flags, sizeof flags);
    memcpy(arguments + count + COUNT_OF(flags), files, sizeof files);

    pid_t child = 0;
    int status = 0, failure = spawn_logged(&child, arguments, log);
    while (!failure && waitpid(child, &status, 0) < 0) {
        // A process that ignores SIGCHLD is not told its children's statuses.
        if (errno == ECHILD) return access(build->library, R_OK) == 0 ? BUILT : REFUSED;
        if (errno != EINTR) failure = errno;
    }
    if (!failure && WIFEXITED(status)) return WEXITSTATUS(status) == 0 ? BUILT : REFUSED;
    error_set(error, STATUS_SYSTEM, "the C compiler '%s' %s: %s", arguments[0],
              failure ? "cannot be run" : "was stopped",
              failure ? strerror(failure) : strsignal(WTERMSIG(status)));
    return FAILED_TO_RUN;
}

static bool report_log(const char *problem, const char *path, const char *source, Error *error) {
    MappedFile log;
    if (!disk_map_file(&log, path, error)) return error_set(error, STATUS_SYSTEM, "%s", problem);
    if (log.length && memmem(log.bytes, log.length, inexact_sign, strlen(inexact_sign)))
        refuse_inexact(error);
    else
        report_compiler_failure(problem, (const char *)log.bytes, log.length, source, error);
    disk_unmap_file(&log);
    return false;
}

// A refusal is the kernel's fault only if the same flags can build something else.
static bool compile(const Build *build, const char *source, Error *error) {
    for (int native = 1; native >= 0; native--) {
        Outcome kernel = run_compiler(build, source, native, build->log, error);
        if (kernel != REFUSED) return kernel == BUILT;
        Outcome probe = run_compiler(build, probe_source, native, build->probe_log, error);
        if (probe == FAILED_TO_RUN) return false;
        if (probe == BUILT) return report_log(GENERATED_CODE_REFUSED, build->log, source, error);
    }
    char problem[512];
    snprintf(problem, sizeof problem, "the C compiler '%.400s' cannot build a shared library with OpenMP",
             build->compiler->words[0]);
    return report_log(problem, build->probe_log, probe_source, error);
}

static bool store_library(const Build *build, const CacheEntry *entry, Error *error) {
    MappedFile library;
    if (!disk_map_file(&library, build->library, error))
        return error_set(error, STATUS_SYSTEM, "the C compiler '%s' wrote no library",
                         build->compiler->words[0]);
    bool stored = cache_write(entry, library.bytes, library.length, error);
    disk_unmap_file(&library);
    return stored;
}

bool host_compiler_build(const HostCompiler *compiler, const char *source, const CacheEntry *entry,
                         Error *error) {
    Build build = {.compiler = compiler};
    snprintf(build.folder, sizeof build.folder, "%s.XXXXXX", entry->path);
    if (!mkdtemp(build.folder)) return disk_write_failed(entry->path, errno, error);
    snprintf(build.source, sizeof build.source, "%s/kernel.c", build.folder);
    snprintf(build.library, sizeof build.library, "%s/kernel.so", build.folder);
    snprintf(build.log, sizeof build.log, "%s/kernel.log", build.folder);
    snprintf(build.probe_log, sizeof build.probe_log, "%s/probe.log", build.folder);
    char *tested = NULL;
    if (asprintf(&tested, "%s\n" EXACTNESS_TEST, source, embedded_text(exactness_file)) < 0) tested = NULL;
    bool built = tested ? compile(&build, tested, error) && store_library(&build, entry, error)
                        : error_out_of_memory(error);
    free(tested);
    const char *const files[] = {build.source, build.library, build.log, build.probe_log, build.folder};
    for (int i = 0; i < COUNT_OF(files); i++) remove(files[i]);
    return built;
}
