// Runs many stencilc commands in one process, since starting CUDA costs more than a small spec does.
// Each line of standard input is a folder and then the arguments, with tabs between them.
#include "runtime/devices/interface.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_WORDS = 64 };

// The linker starts the process here, in place of the command's own main.
int command_main(int argc, char **argv) __asm__("__real_main");
int repeat_commands(int argc, char **argv) __asm__("__wrap_main");

int repeat_commands(int argc, char **argv) {
    DeviceRequest request = {0};
    Error error = {.message = "give a back end"};
    Device *kept =
        argc == 2 && backend_from_name(argv[1], &request.backend) ? device_open(&request, &error) : NULL;
    int status = kept && device_ready_compiler(kept, &error) ? 0 : STATUS_SYSTEM;
    if (status) fprintf(stderr, "%s\n", error.message);
    char *line = NULL;
    for (size_t room = 0; status == 0 && getline(&line, &room, stdin) > 0;) {
        char *words[MOST_WORDS] = {0}, *rest = line;
        int count = 0;
        while (count < MOST_WORDS - 1 && rest && *rest) words[count++] = strsep(&rest, "\t\n");
        status = count && chdir(words[0]) == 0 ? command_main(count, words) : STATUS_SYSTEM;
    }
    free(line);
    device_close(kept);
    return status;
}
