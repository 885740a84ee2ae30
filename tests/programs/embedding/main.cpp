// On stencil.h, with the spec as a string.
#include <stencil.h>

#include <fstream>
#include <iostream>
#include <sstream>
#include <vector>

int main() {
    std::stringstream text;
    text << std::ifstream("plate.stencil").rdbuf();
    const stencil_setting rate = {"rate", "0.3"};
    stencil_compile_options settings = {};
    settings.settings = &rate, settings.setting_count = 1;
    stencil_options options = {};
    options.backend = "omp", options.grid[0] = 21, options.grid[1] = 5;

    std::vector<double> T(5 * 21);
    stencil_error error;
    stencil_program *program = nullptr;
    stencil_simulation *plate = nullptr;
    if (stencil_compile_string(&program, text.str().c_str(), nullptr, &settings, &error) ||
        stencil_create(&plate, program, &options, &error) || stencil_run(plate, &error) ||
        stencil_read_field(plate, "T", STENCIL_F64, T.data(), T.size(), &error))
        std::cerr << error.message << "\n";
    stencil_destroy(plate);
    stencil_program_free(program);
    std::ofstream("T.bin", std::ios::binary).write(reinterpret_cast<char *>(T.data()), T.size() * sizeof T[0]);
    return error.status;
}
