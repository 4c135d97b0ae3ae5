"""What the encoder learns performance from: programs, labelled by the built-in model on several designs.

`kernels` generates programs from a seed, `labelling` simulates any program on designs, and `labels` stores
the outcome. A generated program is never stored, since its seed gives the same traces again.
"""
