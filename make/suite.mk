.PHONY: suite suite-truth test-suite

# corpus.mk gives PROGRAMS a default, which names the corpus's programs.
SUITE_PROGRAMS = $(if $(filter command line,$(origin PROGRAMS)),$(PROGRAMS))

## Trace the large suite into suite/traces and check it: make suite [PROGRAMS="nbody gibbs"]. Needs nvcc.
suite: $(INSTALLED)
	$(DVC) repro $(or $(SUITE_PROGRAMS:%=suite/dvc.yaml:turing@%),suite/dvc.yaml)

## Simulate the large suite's truth: make suite-truth ACCEL_SIM=<your accel-sim.out> [PROGRAMS=…]. Needs nvcc.
suite-truth: $(INSTALLED)
	$(if $(ACCEL_SIM),,$(error Give your Accel-Sim binary: make suite-truth ACCEL_SIM=<path>/accel-sim.out))
	$(PYTHON) -m gcl_sampler.corpus.suite truth --binary "$(ACCEL_SIM)" $(SUITE_PROGRAMS)

## Run every program of the large suite at a small size, for each of its generations. Needs nvcc.
test-suite: $(INSTALLED)
	GCL_SAMPLER_TEST_SUITE=1 $(PYTHON) -m pytest tests/suite
