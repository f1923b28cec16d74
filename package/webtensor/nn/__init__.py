"""Neural networks: modules, layers, activations and losses, with torch's names and layouts."""

from webtensor.nn.activations import gelu, log_softmax, relu, sigmoid, silu, softmax, swiglu
from webtensor.nn.attention import attention
from webtensor.nn.cache import KVCache
from webtensor.nn.convolutions import avg_pool1d, avg_pool2d, conv1d, conv2d, max_pool1d, max_pool2d
from webtensor.nn.layers import (
    GELU,
    Dropout,
    Embedding,
    Flatten,
    Linear,
    ReLU,
    Sigmoid,
    SiLU,
    Tanh,
    dropout,
)
from webtensor.nn.losses import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    cross_entropy,
    huber_loss,
    kl_div,
    l1_loss,
    mse_loss,
    nll_loss,
    one_hot,
)
from webtensor.nn.module import Module, Sequential
from webtensor.nn.normalisation import layer_norm, rms_norm
from webtensor.nn.norms import BatchNorm, BatchNorm1d, BatchNorm2d, LayerNorm, RMSNorm
from webtensor.nn.packed import PackedMatrix, quantize
from webtensor.nn.positions import alibi_bias, alibi_slopes, rope
from webtensor.nn.projections import embedding, linear
from webtensor.nn.spatial import AvgPool1d, AvgPool2d, Conv1d, Conv2d, MaxPool1d, MaxPool2d

__all__ = [
    "GELU",
    "AvgPool1d",
    "AvgPool2d",
    "BatchNorm",
    "BatchNorm1d",
    "BatchNorm2d",
    "Conv1d",
    "Conv2d",
    "Dropout",
    "Embedding",
    "Flatten",
    "KVCache",
    "LayerNorm",
    "Linear",
    "MaxPool1d",
    "MaxPool2d",
    "Module",
    "PackedMatrix",
    "RMSNorm",
    "ReLU",
    "Sequential",
    "SiLU",
    "Sigmoid",
    "Tanh",
    "alibi_bias",
    "alibi_slopes",
    "attention",
    "avg_pool1d",
    "avg_pool2d",
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "conv1d",
    "conv2d",
    "cross_entropy",
    "dropout",
    "embedding",
    "gelu",
    "huber_loss",
    "kl_div",
    "l1_loss",
    "layer_norm",
    "linear",
    "log_softmax",
    "max_pool1d",
    "max_pool2d",
    "mse_loss",
    "nll_loss",
    "one_hot",
    "quantize",
    "relu",
    "rms_norm",
    "rope",
    "sigmoid",
    "silu",
    "softmax",
    "swiglu",
]  # fmt: skip

# A pickled model then holds only public names.
for _name in __all__:
    globals()[_name].__module__ = __name__
