"""The real simulators that the environment names, for the tests that ask for them.

The product reads the same variables and would run those simulators in every test, so they are renamed.
"""

import os
from pathlib import Path

import pytest

from gcl_sampler.simulation.registry import BINARY_VARIABLES

ACCEL_SIM, HYFISS = BINARY_VARIABLES["accel-sim"], BINARY_VARIABLES["hyfiss"]
_HIDDEN = "TESTS_ONLY_"


def hide_from_the_product():
    for variable in BINARY_VARIABLES.values():
        if variable in os.environ:
            os.environ[_HIDDEN + variable] = os.environ.pop(variable)


def real_binary(variable):
    if not (binary := os.environ.get(_HIDDEN + variable)):
        pytest.skip(f"{variable} names no simulator")
    return Path(binary)
