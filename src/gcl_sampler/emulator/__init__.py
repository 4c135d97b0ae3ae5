"""Run CUDA kernels on the CPU, from the SASS that nvcc makes of them, and trace what they execute."""

from gcl_sampler.emulator.device import Buffer, Device
from gcl_sampler.emulator.driver import emulate, run_driver
from gcl_sampler.emulator.launch import EmulatedLaunch, LaunchSink
from gcl_sampler.emulator.machine import EmulatedDevice

__all__ = ["Buffer", "Device", "EmulatedDevice", "EmulatedLaunch", "LaunchSink", "emulate", "run_driver"]
