"""A constant of the ONNX export."""

from rl_coach_lite.networks.numpy_network import PIXEL

__all__ = ["PIXEL"]
