# make bench-geometry    a million triangles into 512³ cells; OPTIONS="--backend omp" passes options
# make bench-memory      a flow's memory, its speed with one copy, and the cost of looking for NaNs; likewise
.PHONY: bench-geometry bench-memory
bench-geometry bench-memory: bench-%: $(BUILD)/stencilc
	$(TOOLS) python3 -m bench.$* $(OPTIONS)
