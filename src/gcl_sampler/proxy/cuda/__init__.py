"""Synthesise a CUDA kernel, its host program and an emulator driver from a launch's profile alone."""

from gcl_sampler.proxy.cuda.source import DRIVER_NAME, SOURCE_NAME, write_sources
from gcl_sampler.proxy.cuda.synthesis import Synthesis, synthesise

__all__ = ["DRIVER_NAME", "SOURCE_NAME", "Synthesis", "synthesise", "write_sources"]
