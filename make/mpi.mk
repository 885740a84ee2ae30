# make bench-ranks   ranks against threads, and memory per rank; OPTIONS="--help" lists the options
# make test-ranks    every example and more random specs, on 1 to 4 ranks with omp and opencl
#
# MPI is a plug-in, libstencil_openmpi.so or libstencil_mpich.so, which is loaded only under a launcher. One is built
# with each compiler wrapper in MPICC: by default `mpicc`, and Debian's for the other MPI. `make MPICC=` builds none.
MPICC ?= $(foreach wrapper,mpicc mpicc.openmpi mpicc.mpich,$(shell command -v $(wrapper)))
MPI_SOURCE = runtime/mpi/transport/transport.c

# MPICH stands for every MPI that has its ABI. These run in recipes, since `make deps` may be what installs MPI.
mpi_kind = $(shell echo OPEN_MPI | $(1) -include mpi.h -E -P - 2>/dev/null | tail -n 1 | sed 's/^1$$/openmpi/; s/OPEN_MPI/mpich/')
mpi_wrapper = $(firstword $(foreach wrapper,$(MPICC),$(if $(filter $(1),$(call mpi_kind,$(wrapper))),$(wrapper))))
mpi_build = $(if $(1),OMPI_CC="$(call without_flushing,$(CC))" MPICH_CC="$(call without_flushing,$(CC))" \
	$(1) -std=c11 -fPIC $(WARNINGS) $(PREPROCESS) $(call without_flushing,$(CFLAGS) $(LDFLAGS)) $(EXACT) \
	-shared -o $@ $< -ldl -lm,@:)

MPI_PLUGINS = $(BUILD)/libstencil_openmpi.so $(BUILD)/libstencil_mpich.so
all $(BUILD)/stencilc: | $(MPI_PLUGINS)

$(MPI_PLUGINS): $(BUILD)/libstencil_%.so: $(MPI_SOURCE) runtime/mpi/transport.h core/base/error.h | $(DEPS)
	@mkdir -p $(@D)
	$(call mpi_build,$(call mpi_wrapper,$*))

.PHONY: bench-ranks test-ranks
bench-ranks: $(BUILD)/stencilc
	$(TOOLS) python3 -m bench.ranks $(OPTIONS)

test-ranks: $(BUILD)/stencilc
	STENCIL_TEST_ALL_RANKS=1 $(TOOLS) python3 -m pytest -q -n auto --maxprocesses 4 tests/test_rank_sweep.py $(TESTS)

# The analyser does not know that MPI_Test can end a request.
.PHONY: tidy/$(MPI_SOURCE)
lint: tidy/$(MPI_SOURCE)
tidy/$(MPI_SOURCE): | $(DEPS)
	@report=$$(clang-tidy --quiet --checks=-clang-analyzer-optin.mpi.MPI-Checker $(MPI_SOURCE) -- -std=c11 $(PREPROCESS) \
		$(patsubst -I%,-isystem %,$(filter -I%,$(shell $(firstword $(MPICC)) -show))) 2>&1) || { echo "$$report"; false; }
