"""What the encoder learns performance from: programs, labelled by the built-in model on several designs.

`kernels` generates programs from a seed, and `lessons` pairs each program with its designs. `labelling`
simulates them, and `labels` stores the outcome. A generated program is never stored, since its seed gives
the same traces again.
"""
