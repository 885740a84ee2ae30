! On standalone kernels.
program bare
    use plate_kernels
    implicit none
    type(plate_grid) :: grid = plate_grid(21, 5)
    type(plate_parameters) :: parameters
    double precision :: T(21, 5), T_new(21, 5)
    integer :: step, unit
    if (plate_defaults(grid, parameters) /= PLATE_OK) error stop
    parameters%rate = 0.3d0
    if (plate_omp_initialise(grid, parameters, T) /= PLATE_OK) error stop
    do step = 1, 6
        if (plate_omp_step(grid, parameters, T, T_new) /= PLATE_OK) error stop
        T = T_new
    end do
    open (newunit=unit, file="T.bin", access="stream")
    write (unit) T
end program
