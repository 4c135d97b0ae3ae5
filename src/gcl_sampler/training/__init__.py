"""Train the encoder to predict cycles and to embed alike the launches that run alike, and export it to ONNX.

Importing torch takes seconds, so settings.py, programs.py, weights.py and network.py do without it.
"""
