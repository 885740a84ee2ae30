// stencilc check
#include "driver/cli/cli.h"

static bool check(Cli *cli) {
    return cli_compile(cli, NULL) != NULL;
}

const Command check_command = {
    .name = "check",
    .bit = COMMAND_CHECK,
    .operands = "SPEC",
    .summary = "look for mistakes in a spec, without running it",
    .details = "Parses and checks a spec. It needs no device, and is silent when all is well.",
    .run = check,
};
