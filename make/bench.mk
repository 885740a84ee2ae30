# make bench       times every case against the roof and the peers; BENCH="--help" lists the options
PEER_VENV = $(BUILD)/peers

.PHONY: bench

bench: $(BUILD)/stencilc $(PEER_VENV)/installed.txt
	$(TOOLS) $(PEER_VENV)/bin/python3 -m bench $(BENCH)
	$(if $(BENCH),,$(MAKE) -j1 -k bench-fusion bench-geometry bench-memory bench-solvers bench-ranks)

# JAX's CUDA libraries are gigabytes, so only a machine with NVIDIA's driver gets them.
$(PEER_VENV)/installed.txt: bench/requirements.txt | $(DEPS)
	python3 -m venv $(PEER_VENV)
	$(PEER_VENV)/bin/python3 -m pip install --quiet --disable-pip-version-check -r $< \
		$(if $(shell command -v nvidia-smi),'jax[cuda12]')
	cp $< $@
