.PHONY: pipeline params ui ablation study release-encoder data-digest

STEP := $(PYTHON) -m gcl_sampler.pipeline
DVC := PATH="$(abspath $(BIN)):$$PATH" $(BIN)/dvc
PORT ?= 5000

## Run the whole pipeline: train, register, sample, simulate and evaluate. It is the default.
pipeline: params.yaml $(INSTALLED)
	$(DVC) repro
	@$(STEP) table

params.yaml: $(wildcard conf/*.yaml conf/*/*.yaml) | $(INSTALLED)
	$(STEP) params

## Write params.yaml again from conf/.
params: $(INSTALLED)
	$(STEP) params

## Serve MLflow's pages on loopback, and print where the runs and encoders are (PORT=5000).
ui: $(INSTALLED)
	$(STEP) ui --port $(PORT)

## Compare the trained RGCN with baselines over three seeds, and score every method over 20 seeds.
ablation: params.yaml $(INSTALLED)
	$(DVC) repro calibrate
	$(PYTHON) -m benchmarks ablation
	$(STEP) rivals

# Release 0.1.0 called this target `study`, which is now the name of a command.
study: ablation

## Copy the pipeline's encoder, and its vocabulary, to models/.
release-encoder: params.yaml $(INSTALLED)
	$(DVC) repro calibrate
	$(STEP) release

## Record data/ in data.dvc, after a change to the corpus.
data-digest: $(INSTALLED)
	sh make/record-data.sh > data.dvc
	$(DVC) commit --force data.dvc

# With the corpus in DVC's cache, `dvc checkout` and `dvc push` work before the pipeline has run.
install: | .dvc/cache
.dvc/cache: | $(INSTALLED)
	-$(DVC) commit --quiet data.dvc
