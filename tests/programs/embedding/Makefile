FLAGS = -Wall -Wextra -Werror -fopenmp `pkg-config --cflags stencil`
STENCILC = `pkg-config --variable=stencilc stencil`

all: in_c in_cpp in_fortran bare library.txt

plate.o: plate.stencil
	$(STENCILC) gen $< --fortran
	cc $(FLAGS) -c plate.c plate_omp.c

in_c: main.c plate.o
	cc $(FLAGS) -o $@ $^ plate_omp.o `pkg-config --static --libs stencil | sed s/-lstencil/-l:libstencil.a/`

in_cpp: main.cpp
	c++ $(FLAGS) -o $@ $< `pkg-config --libs stencil`

in_fortran: main.f90 plate.o
	gfortran $(FLAGS) -o $@ `pkg-config --variable=fortran_module stencil` plate_library.f90 $^ plate_omp.o `pkg-config --libs stencil`

bare: bare.f90 plate.stencil
	$(STENCILC) gen plate.stencil --standalone -o kernels
	gfortran $(FLAGS) -o $@ kernels/plate_kernels.f90 kernels/plate_omp.c $<

library.txt:
	echo `pkg-config --variable=libdir stencil`/libstencil.so.0 >$@
