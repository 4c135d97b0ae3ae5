"""Defaults that the CLI, the API and the pipeline share. Importing them costs nothing."""

METHOD = "gcl"
TARGET_ERROR_PERCENT = 1.1
SEED = 0
EVALUATION_SEEDS = 20
PROXY_FACTOR = 10.0
