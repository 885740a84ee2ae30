// On a generated library.
#include "plate.h"

#include <stdio.h>

// libstencil has a function of this name too.
int error_set(const char *message) {
    return fprintf(stderr, "%s\n", message) != 0;
}

int main(void) {
    double T[5 * 21];
    stencil_error error;
    plate_simulation *plate;
    if (plate_create(&plate, &(stencil_options){.backend = "omp", .grid = {21, 5}}, &error))
        return error_set(error.message);
    plate_set_rate(plate, 0.3);
    if (plate_advance(plate, 6, &error) || plate_read_T(plate, T, 5 * 21, &error))
        return error_set(error.message);
    plate_destroy(plate);
    FILE *file = fopen("T.bin", "wb");
    return fwrite(T, sizeof T, 1, file) != 1 || fclose(file) != 0;
}
