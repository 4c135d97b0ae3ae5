"""Make the bundle in data/: our CUDA programs' emulated traces, their truth, and a manifest of both."""
