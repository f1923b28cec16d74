"""Neural-network functions."""

from webtensor.nn.activations import gelu, log_softmax, relu, sigmoid, silu, softmax

__all__ = ["gelu", "log_softmax", "relu", "sigmoid", "silu", "softmax"]
