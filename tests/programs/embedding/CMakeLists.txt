cmake_minimum_required(VERSION 3.20)
project(embedding C CXX Fortran)
find_package(stencil 0.1 REQUIRED)
add_compile_options(-Wall -Wextra -Werror)

add_executable(in_c main.c)
stencil_add_spec(in_c plate.stencil STATIC BACKENDS omp)

add_executable(in_cpp main.cpp)
target_link_libraries(in_cpp stencil::stencil)

add_executable(in_fortran main.f90)
stencil_add_spec(in_fortran plate.stencil FORTRAN OPTIONS --fuse 1)

add_executable(bare bare.f90)
stencil_add_spec(bare plate.stencil STANDALONE FORTRAN)

file(GENERATE OUTPUT library.txt CONTENT $<TARGET_FILE:stencil::stencil>)
