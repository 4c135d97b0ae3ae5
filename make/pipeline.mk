.PHONY: pipeline params ui study data-digest

STEP := $(PYTHON) -m gcl_sampler.pipeline
PORT ?= 5000

## Run the whole pipeline: train, register, sample, simulate and evaluate. It is the default.
pipeline: params.yaml $(INSTALLED)
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/dvc repro
	@$(STEP) table

params.yaml: $(wildcard conf/*.yaml conf/*/*.yaml) | $(INSTALLED)
	$(STEP) params

## Write params.yaml again from conf/.
params: $(INSTALLED)
	$(STEP) params

## Compare runs and encoders in MLflow, at http://127.0.0.1:5000 (PORT=… changes it).
ui: $(INSTALLED)
	$(STEP) ui --port $(PORT)

## Record data/ in data.dvc, after a change to the corpus.
data-digest: $(INSTALLED)
	$(BIN)/dvc commit --force data.dvc
