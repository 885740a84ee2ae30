# make bench       times every case against the roof and the peers; BENCH="--help" lists the options
PEERS = $(BUILD)/peers

.PHONY: bench

bench: $(BUILD)/stencilc $(PEERS)/installed.txt
	$(TOOLS) $(PEERS)/bin/python3 -m bench $(BENCH)
	$(if $(BENCH),,$(MAKE) -j1 -k bench-solvers bench-ranks)

# JAX's CUDA libraries are gigabytes, so only a machine with NVIDIA's driver gets them.
$(PEERS)/installed.txt: bench/requirements.txt | $(DEPS)
	python3 -m venv $(PEERS)
	$(PEERS)/bin/python3 -m pip install --quiet --disable-pip-version-check -r $< \
		$(if $(shell command -v nvidia-smi),'jax[cuda12]')
	cp $< $@
