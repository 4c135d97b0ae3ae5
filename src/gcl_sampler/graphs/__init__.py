"""Heterogeneous relational graphs (HRGs) of launches: build, fold, store and excerpt them.

A graph depends on no name, absolute address or register number.
"""

from gcl_sampler.graphs.build import build_graph
from gcl_sampler.graphs.excerpt import Excerpt, excerpt
from gcl_sampler.graphs.fold import FoldedGraph, fold
from gcl_sampler.graphs.graph import Graph

__all__ = ["Excerpt", "FoldedGraph", "Graph", "build_graph", "excerpt", "fold"]
