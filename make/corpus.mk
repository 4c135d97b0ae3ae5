.PHONY: corpus test-corpus

PROGRAMS ?= $(basename $(notdir $(wildcard tracer/workloads/*.py)))
ACCEL_SIM ?= $(GCL_SAMPLER_ACCEL_SIM)

## Regenerate data/: make corpus ACCEL_SIM=<your accel-sim.out> [PROGRAMS="bfs lu"]. Needs nvcc.
corpus: $(INSTALLED)
	$(if $(ACCEL_SIM),,$(error Give your Accel-Sim binary: make corpus ACCEL_SIM=<path>/accel-sim.out))
	$(PYTHON) -m gcl_sampler.corpus --binary "$(ACCEL_SIM)" $(PROGRAMS:%=tracer/workloads/%.py)
	$(MAKE) data-digest

## Emulate the whole corpus, and check its results against NumPy and its traces against data/. Needs nvcc.
test-corpus: $(INSTALLED)
	GCL_SAMPLER_TEST_CORPUS=1 $(PYTHON) -m pytest tests/corpus
