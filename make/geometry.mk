# make bench-geometry    a million triangles into 512³ cells; OPTIONS="--backend omp" passes options
# make bench-memory      a flow's memory, its speed with one copy, and the cost of looking for NaNs; likewise
# make bench-fusion      the default schedule against one step a pass, on many grids; likewise
.PHONY: bench-fusion bench-geometry bench-memory
bench-fusion bench-geometry bench-memory: bench-%: $(BUILD)/stencilc
	$(TOOLS) python3 -m bench.$* $(OPTIONS)
