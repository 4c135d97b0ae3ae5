"""Defaults that the CLI, the API and the pipeline share. Importing them costs nothing."""

METHOD = "gcl"
TARGET_ERROR_PERCENT = 1.1
# Wider, since it must allow for all that a profile does not show.
PROFILE_TARGET_ERROR_PERCENT = 2.5
SEED = 0
EVALUATION_SEEDS = 20
PROXY_FACTOR = 10.0
NEIGHBOURS = 3
