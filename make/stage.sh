#!/bin/sh
# Run a stage with the checkout's own Python, whether or not its virtual environment is active.
# DVC_ROOT is the real checkout, even where `dvc exp run` works in a temporary copy.
python="${DVC_ROOT:-.}/.venv/bin/python"
[ -x "$python" ] || python=python3
exec "$python" -m gcl_sampler.pipeline "$@"
