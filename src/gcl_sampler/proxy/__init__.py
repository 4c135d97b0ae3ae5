"""Miniatures of one long launch: its profile, a shortened trace and a synthetic CUDA kernel."""

from gcl_sampler.proxy.shortening import SHORTENING_VERSION, shorten_sample

__all__ = ["SHORTENING_VERSION", "shorten_sample"]
