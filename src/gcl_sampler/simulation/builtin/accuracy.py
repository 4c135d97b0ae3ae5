"""What every output of the built-in model says about itself."""

APPROXIMATION_NOTICE = "These results come from the built-in timing model, a fast approximation of Accel-Sim."
