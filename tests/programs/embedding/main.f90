! On a generated library.
program main
    use plate_library
    implicit none
    type(stencil_simulation) :: plate
    double precision :: T(21, 5)
    integer :: unit, first, last
    logical :: is_initial
    if (plate_create(plate, backend="omp", grid=shape(T)) /= STENCIL_OK) error stop plate%message
    if (stencil_set_parameter(plate, "rate", 0.3d0) /= STENCIL_OK) error stop plate%message
    if (stencil_run(plate) /= STENCIL_OK) error stop plate%message
    if (stencil_read_field(plate, "t", T) /= STENCIL_BAD_INPUT) error stop "a wrong name was accepted"
    if (index(plate%message, "did you mean `T`") == 0) error stop plate%message
    if (stencil_read_field(plate, "T", T) /= STENCIL_OK) error stop plate%message
    if (stencil_field_slab(plate, "T", first, last) /= STENCIL_OK) error stop plate%message
    if (first /= 1 .or. last /= 5 .or. any(stencil_grid(plate) /= [21, 5, 1])) error stop "wrong sizes"
    if (stencil_parameter_is_initial(plate, "rate", is_initial) /= STENCIL_OK) error stop plate%message
    if (is_initial .or. stencil_device_number(plate) /= 0) error stop "wrong answers"
    if (stencil_parameter_is_initial(plate, "heat", is_initial) /= STENCIL_OK) error stop plate%message
    if (.not. is_initial) error stop "`heat` only starts the field"
    if (stencil_close_files(plate) /= STENCIL_OK) error stop plate%message
    call stencil_destroy(plate)
    open (newunit=unit, file="T.bin", access="stream")
    write (unit) T
end program
