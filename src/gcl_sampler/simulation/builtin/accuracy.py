"""What every output of the built-in model says about itself."""

# Of a launch's cycles on the corpus's lu, cg and transformer, on any of its GPUs.
# `python -m benchmarks.timing_model_accuracy` measures them.
MEAN_ERROR_PERCENT = 0.5
WORST_ERROR_PERCENT = 63

APPROXIMATION_NOTICE = (
    "These results come from the built-in timing model, a fast approximation of Accel-Sim. On our validation "
    f"programs its cycles differ from Accel-Sim's by about {MEAN_ERROR_PERCENT}% a launch on average, and by "
    f"{WORST_ERROR_PERCENT}% for the worst short launch."
)
