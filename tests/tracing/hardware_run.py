"""Run a driver on the GPU, and note where its buffers lay: hardware_run.py DRIVER ALLOCATIONS.json"""

import json
import sys
from pathlib import Path

from gcl_sampler.emulator import run_driver
from gcl_sampler.tracing.cuda_device import CudaDevice


def allocations_of(driver, device):
    """Run the driver, and return the address and size of each buffer that it allocated."""
    allocations, allocate = [], device.allocate

    def noting(shape, dtype):
        buffer = allocate(shape, dtype)
        allocations.append((buffer.address, buffer.nbytes))
        return buffer

    device.allocate = noting
    run_driver(Path(driver), device)
    return allocations


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(json.dumps(allocations_of(sys.argv[1], CudaDevice())))
