#include "io/formats/csv.h"

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const unsigned char *bytes, size_t length) {
    MappedFile file = {bytes, length, false};
    for (int axes = 0; axes <= MAX_AXES; axes++) {
        FileArray array;
        Error error;
        finish_array(csv_parse(&file, "fuzz.csv", axes, EVERY_PLANE, &array, &error), &array, &error);
    }
    return 0;
}
