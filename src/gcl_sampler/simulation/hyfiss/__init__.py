"""Drive the user's HyFiSS binary, on its own traces or on converted ones."""
