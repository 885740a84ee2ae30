// Files built into the library: specs/, templates/ and core/math/*.h.
#pragma once

typedef struct {
    const char *path; // from the repository's root
    const char *text; // ends with a zero, which `bytes` does not count
    unsigned bytes;
} EmbeddedFile;

extern const EmbeddedFile embedded_files[]; // ends with a null path

// Returns NULL if there is no such file.
const char *embedded_text(const char *path);
