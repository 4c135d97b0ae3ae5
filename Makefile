VENV ?= .venv
BIN := $(VENV)/bin
PYTHON := $(BIN)/python
INSTALLED := $(VENV)/.installed
NATIVE_SOURCES := $(wildcard src/gcl_sampler/_native/*/*.?pp tracer/core/*.?pp)

.DEFAULT_GOAL := pipeline
.PHONY: install test pytest lint docs tutorials bench help

include make/*.mk

## Create .venv with everything: sampling, training, the emulator and the checks.
install: $(INSTALLED)

$(PYTHON):
	@python3 -c 'import sys; sys.version_info >= (3, 11) or sys.exit("GCL-Sampler needs Python 3.11 or newer.")'
	python3 -m venv $(VENV)

$(INSTALLED): pyproject.toml constraints.txt CMakeLists.txt $(NATIVE_SOURCES) | $(PYTHON)
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	touch $@

## Run every check, side by side: ruff, the import rules, mypy, the manual's build and pytest.
test: $(INSTALLED)
	$(MAKE) --no-print-directory --jobs=2 --keep-going pytest lint docs

pytest: $(INSTALLED)
	$(PYTHON) -m pytest --numprocesses auto --maxprocesses 8 --dist loadfile

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

## Build the manual into build/site/index.html. A broken link fails the build.
docs: $(INSTALLED)
	NO_MKDOCS_2_WARNING=1 $(PYTHON) -m mkdocs build --strict

## Run the tutorials' commands, and rewrite the output that they show.
tutorials: $(INSTALLED)
	$(PYTHON) -m tests.manual.tutorials

## Measure the time and memory of `sample`. TRACES=<an unpacked workload> replaces the bundled one.
bench: $(INSTALLED)
	$(PYTHON) -m benchmarks speed $(if $(TRACES),--traces '$(TRACES)')
	$(PYTHON) -m benchmarks scale

## List these targets.
help:
	@awk '/^## /{text = substr($$0, 4); next} text{sub(/:.*/, ""); printf "%-18s %s\n", $$0, text} {text = ""}' $(MAKEFILE_LIST)
