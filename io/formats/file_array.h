// The numbers in an input file, whatever its format.
#pragma once

#include "core/ir/file_shape.h"
#include "io/formats/disk.h"
#include "io/formats/view.h"

// The letters are NumPy's.
typedef enum {
    ELEMENT_BOOL = 'b',
    ELEMENT_SIGNED = 'i',
    ELEMENT_UNSIGNED = 'u',
    ELEMENT_FLOAT = 'f',
} ElementKind;

typedef struct {
    FileShape shape;
    int64_t stride[MAX_FILE_RANK]; // in elements
    ElementKind kind;
    int element_bytes;
    bool swapped;              // the byte order is not the host's
    int64_t first_plane;       // the first index at which `data` starts
    const unsigned char *data; // points into the file's bytes, or at `owned`
    void *owned;               // for the caller to free, also after a failure
} FileArray;

enum { HOST_IS_BIG_ENDIAN = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ };

// Readers keep only the planes that are wanted, along the first dimension, but check the whole file.
#define EVERY_PLANE ((Planes){0, INT64_MAX})
// Those of the planes that a file with this many has.
Planes planes_within(Planes planes, int64_t extent);

// Takes over `values`, which has the planes from `first_plane` on with the last index fastest.
FileArray file_array_of_doubles(FileShape shape, int64_t first_plane, double *values);
void file_array_set_strides(FileArray *array, bool first_index_fastest);
double file_array_get(const FileArray *array, int64_t element);

// (nz, ny, nx) without the absent axes, then the item's own shape.
FileShape file_shape_of(const Geometry *geometry, const ItemView *item);

// "cannot read PATH: ...", with STATUS_BAD_INPUT. Always returns false.
bool bad_file(Error *error, const char *path, const char *format, ...) PRINTF_LIKE(3, 4);
