"""Miniatures of one long launch: a profile of its behaviour, a shortened trace and a synthetic CUDA kernel."""

from gcl_sampler.proxy.shortening import SHORTENING_VERSION, shorten_sample

__all__ = ["SHORTENING_VERSION", "shorten_sample"]
