// What `stencilc verify` hands to its report.
#pragma once

#include "driver/cli/cli.h"
#include "driver/verify/verify.h"

typedef struct {
    const char *label, *reason;
} Unavailable;

typedef struct {
    Cli *cli;
    const Program *program;
    VEC(Contender) contenders;    // the reference first
    VEC(Unavailable) unavailable; // back ends and devices that cannot take part
    VerifyRequest request;
    VerifyReport report;
} Verification;

// Prints the report, or adds it to the JSON. Fails with the verdict if that is bad.
bool verification_report(const Verification *verification);
