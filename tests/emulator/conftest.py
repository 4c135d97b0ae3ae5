from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import pytest

from gcl_sampler.emulator import EmulatedDevice
from gcl_sampler.gpu import PRESETS

KERNELS = Path(__file__).with_name("kernels")


@dataclass
class Recorder:
    stride: int = 1
    launch: object = None
    batches: list = field(default_factory=list)

    def block_stride(self, header):
        return self.stride

    def copied(self, address, size):
        pass

    def launched(self, launch):
        self.launch, self.batches = launch, list(launch.batches)


@cache
def loaded_machine(generation):
    """pytest would set a fixture up again whenever its parameter changes, and so compile in every file."""
    recorder = Recorder()
    device = EmulatedDevice(PRESETS[generation], recorder)
    for source in sorted(KERNELS.glob("*.cu")):
        device.load(source)
    return device, recorder


@pytest.fixture(params=["turing", "ampere"])
def machine(request, cuda_tools):
    """Ada's instruction set is Ampere's."""
    return loaded_machine(request.param)


@pytest.fixture
def device(machine):
    return machine[0]


@pytest.fixture
def recorder(machine):
    machine[1].stride = 1
    return machine[1]
