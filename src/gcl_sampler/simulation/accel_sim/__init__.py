"""Drive the user's Accel-Sim binary and read its logs."""
