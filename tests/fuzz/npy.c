#include "io/formats/npy.h"

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const unsigned char *bytes, size_t length) {
    FileArray array;
    Error error;
    finish_array(npy_parse(bytes, length, "fuzz.npy", &array, &error), &array, &error);
    return 0;
}
