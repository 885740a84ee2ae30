# make validate    the flow benchmarks of docs/reference/validation.md; VALIDATE="--backend omp" passes options
.PHONY: validate
validate: $(BUILD)/stencilc
	$(TOOLS) python3 -m validation --stencilc $(BUILD)/stencilc --folder $(BUILD)/validation $(VALIDATE)
