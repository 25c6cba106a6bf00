"""Writes a policy as ONNX graphs, which are traced from the NumPy code that it acts with."""
