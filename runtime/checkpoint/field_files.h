// A field in a checkpoint: one .npy file of its stored bits, with the shape (components..., nz, ny, nx).
#pragma once

#include "runtime/checkpoint/storage.h"
#include "runtime/simulation.h"

// Fails with STATUS_WRONG_RESULT if a value is not finite.
bool field_file_write(Simulation *simulation, const Field *field, SummedFile *file, Error *error);
// `path` is for messages.
bool field_file_read(Simulation *simulation, const Field *field, MappedFile file, const char *path,
                     Error *error);

// ---- Among ranks

bool field_is_cut(const Simulation *simulation, const Field *field);
// What the other ranks do while the first is in field_file_write.
bool field_file_help(Simulation *simulation, const Field *field, Error *error);
// No rank reads all of the file, so its checksum is known only afterwards.
bool field_file_read_cut(Simulation *simulation, const Field *field, MappedFile file, const char *path,
                         uint32_t *checksum, Error *error);
