# make bench-standalone   times `gen --standalone` against `stencilc bench --fuse 1`; BACKENDS=cuda,opencl on a GPU
.PHONY: bench-standalone
bench-standalone: $(BUILD)/stencilc
	$(TOOLS) PYTHONPATH=. python3 tests/time_standalone.py $(or $(BACKENDS),omp)

# The Python package loads it.
test-gpu: $(BUILD)/libstencil.so
