"""What every output of the built-in model says about itself."""

# Of a launch's cycles on the corpus's test programs, from `python -m benchmarks.timing_model_accuracy`.
MEAN_ERROR_PERCENT = {"turing": 1.0, "ampere": 1.4, "ada": 1.4}
WORST_ERROR_PERCENT = 86

APPROXIMATION_NOTICE = (
    "These results come from the built-in timing model, a fast approximation of Accel-Sim. On small test "
    f"programs its cycles differ from Accel-Sim's by {min(MEAN_ERROR_PERCENT.values())} to "
    f"{max(MEAN_ERROR_PERCENT.values())}% a launch on average, and by {WORST_ERROR_PERCENT}% at worst; "
    "launches bound by memory bandwidth are often 10 to 20% off."
)
