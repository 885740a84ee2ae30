// Runs a fused group on the CPU that has a kernel of its own: block by block, each thread with its own rings.
// A thread that has finished takes over the upper planes of the one that is furthest behind.
#pragma once

#include "runtime/devices/interface.h"

// Reserves `launch->rings`.
bool blocks_bind(Device *device, Launch *launch, Error *error);
void blocks_run(const Launch *launch, int threads);
