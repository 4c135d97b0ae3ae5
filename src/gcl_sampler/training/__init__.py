"""Train the encoder by contrastive learning, and export it to ONNX.

Only model.py, loss.py and fit.py import torch, which takes seconds.
"""
