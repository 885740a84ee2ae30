! On a generated library.
program main
    use plate_library
    implicit none
    type(stencil_simulation) :: plate
    double precision :: T(21, 5)
    integer :: unit, first, last
    if (plate_create(plate, backend="omp", grid=shape(T)) /= STENCIL_OK) error stop plate%message
    if (stencil_set_parameter(plate, "rate", 0.3d0) /= STENCIL_OK) error stop plate%message
    if (stencil_run(plate) /= STENCIL_OK) error stop plate%message
    if (stencil_read_field(plate, "t", T) /= STENCIL_BAD_INPUT) error stop "a wrong name was accepted"
    if (index(plate%message, "did you mean `T`") == 0) error stop plate%message
    if (stencil_read_field(plate, "T", T) /= STENCIL_OK) error stop plate%message
    if (stencil_field_slab(plate, "T", first, last) /= STENCIL_OK) error stop plate%message
    if (first /= 1 .or. last /= 5 .or. any(stencil_grid(plate) /= [21, 5, 1])) error stop "wrong sizes"
    call stencil_destroy(plate)
    open (newunit=unit, file="T.bin", access="stream")
    write (unit) T
end program
