# Bounds on a workload's HRG dataset. Sampling is not bound by them: it embeds every launch.
max_kernels: 100
launches_per_kernel: 128  # with distinct graphs
max_nodes: 1024  # of a folded graph
rounds: 3  # of folding: at least the model's layers
