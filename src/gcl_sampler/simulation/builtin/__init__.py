"""The built-in timing model: a fast approximation of Accel-Sim that can say why warps waited."""
