# make convergence      orders of convergence and multigrid's cycles; OPTIONS="--backend omp" passes options
# make bench-solvers    Poisson at 512³ and on odd sizes, a reduction and the wave tank, with the same OPTIONS; part of `make bench`
.PHONY: bench-solvers convergence

convergence: $(BUILD)/stencilc
	$(TOOLS) python3 -m validation.convergence --stencilc $(BUILD)/stencilc $(OPTIONS)

bench-solvers: $(BUILD)/stencilc
	$(TOOLS) python3 -m bench.solvers --stencilc $(BUILD)/stencilc $(OPTIONS)
