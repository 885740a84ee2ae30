# make bench-geometry    a million triangles into 512³ cells; OPTIONS="--backend omp" passes options
.PHONY: bench-geometry
bench-geometry: $(BUILD)/stencilc
	$(TOOLS) python3 -m bench.geometry --stencilc $(BUILD)/stencilc $(OPTIONS)
