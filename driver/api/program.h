// What a stencil_program is made of. The NAME.c that `stencilc gen` writes defines one.
#pragma once

#include "core/abi.h"
#include "include/stencil.h"
#include "runtime/device.h"

struct stencil_program {
    int abi_version;
    const Program *program;
    const char *const *warnings;
    int warning_count;

    // A generated library has its code ready, for some dialects.
    const ProgramCode *code[DIALECT_COUNT];
    // A spec compiled at run time gets its code once the device is known. Going through a pointer keeps the
    // compiler out of programs that link only generated libraries.
    bool (*generate)(const stencil_program *program, Arena *arena, const DeviceInfo *device,
                     const ProgramCode **code, Error *error);
};
