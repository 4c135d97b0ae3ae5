"""Stand-ins for one long launch: its profile, a shortened trace and a synthetic CUDA kernel."""
