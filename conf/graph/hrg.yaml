# Bounds on a workload's HRG dataset. Sampling is not bound by them: it embeds every launch.
max_kernels: 100
launches_per_kernel: 16
max_nodes: 20000
