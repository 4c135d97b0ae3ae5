"""Design studies: several workloads on several designs, from one file to one stored result.

`file` reads the study file, `summary` turns each design's results into the `result`, and `directory` writes
that result and its tables. `workflows.study` joins these steps with sampling and simulation.
"""
