// What a stencil_program is made of.
#pragma once

#include "core/ir/abi.h"
#include "include/stencil.h"
#include "runtime/device.h"

struct stencil_program {
    const Program *program;
    const char *const *warnings;
    int warning_count;

    // A generated library has its code ready, for some dialects.
    const ProgramCode *code[DIALECT_COUNT];
    bool has_inexact_host_code; // the user's compiler flags changed its arithmetic
    // A spec compiled at run time gets its code once the device is known. Going through a pointer keeps the
    // compiler out of programs that link only generated libraries.
    bool (*generate)(const stencil_program *program, Arena *arena, const DeviceInfo *device,
                     const ProgramCode **code, Error *error);
};
