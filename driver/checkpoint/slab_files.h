// The file of a field that is cut among ranks. Each moves its own planes, and their checksums are joined.
#pragma once

#include "driver/checkpoint/storage.h"
#include "runtime/simulation.h"

// Looks at this rank's part of a component on its way to or from the file.
typedef bool PartCheck(Simulation *simulation, const Program *program, const Field *field, const void *bits,
                       Error *error);

// Adds the components to the first rank's `file`, which has its header so far. The others pass NULL.
bool slab_file_write(Simulation *simulation, const Program *program, const Field *field, SummedFile *file,
                     PartCheck *check, Error *error);
// The components start at `start` in a file that is long enough. Gives the checksum of the whole file.
bool slab_file_read(Simulation *simulation, const Program *program, const Field *field, MappedFile file,
                    const char *path, size_t start, PartCheck *check, uint32_t *checksum, Error *error);
