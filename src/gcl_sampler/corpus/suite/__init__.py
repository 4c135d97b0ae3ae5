"""The large suite in suite/: trace its CUDA programs, simulate their truth, and keep a manifest of both.

Traces are too large for git, so the manifest holds a digest of each program's. That ties the committed truth
to the traces that anyone makes again. docs/evaluation/workloads.md describes the programs.
"""
