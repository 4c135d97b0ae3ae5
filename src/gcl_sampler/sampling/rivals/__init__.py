"""Published samplers and simple baselines, each as its authors describe it."""
