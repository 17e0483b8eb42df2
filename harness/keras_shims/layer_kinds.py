"""The built-in layers that compute the same in Keras 2 and 3, and the weights that each one stores."""

from __future__ import annotations

from .form import Layer


def _ranks(*patterns: str) -> frozenset[str]:
    return frozenset(pattern.format(rank) for pattern in patterns for rank in (1, 2, 3))


CONVOLUTIONS = _ranks("Conv{}D", "Conv{}DTranspose", "DepthwiseConv{}D")
SEPARABLE = _ranks("SeparableConv{}D")
CONV_LSTMS = _ranks("ConvLSTM{}D")
LSTMS = CONV_LSTMS | {"LSTM", "LSTMCell"}
GRUS = frozenset({"GRU", "GRUCell"})
SIMPLE_RNNS = frozenset({"SimpleRNN", "SimpleRNNCell"})
RECURRENT = LSTMS | GRUS | SIMPLE_RNNS
SPATIAL_DROPOUTS = _ranks("SpatialDropout{}D")

ACTIVATION_ARGUMENTS = ("activation", "recurrent_activation")
KERAS_2_ACTIVATIONS = frozenset(
    {"elu", "exponential", "gelu", "hard_sigmoid", "leaky_relu", "linear", "log_softmax", "mish", "relu"}
    | {"relu6", "selu", "sigmoid", "silu", "softmax", "softplus", "softsign", "swish", "tanh"}
)

# The constructor arguments through which a wrapper holds other layers.
WRAPPERS = {
    "Bidirectional": ("layer", "backward_layer"),
    "RNN": ("cell",),
    "StackedRNNCells": ("cells",),
    "TimeDistributed": ("layer",),
}

WEIGHTLESS = (
    _ranks("AveragePooling{}D", "MaxPooling{}D", "GlobalAveragePooling{}D", "GlobalMaxPooling{}D")
    | _ranks("Cropping{}D", "UpSampling{}D", "ZeroPadding{}D")
    | SPATIAL_DROPOUTS
    | {"InputLayer", "Identity", "Masking", "Flatten", "Permute", "RepeatVector", "Reshape"}
    | {"Activation", "ELU", "LeakyReLU", "ReLU", "Softmax", "Rescaling", "UnitNormalization"}
    | {"Add", "Average", "Concatenate", "Dot", "Maximum", "Minimum", "Multiply", "Subtract"}
    | {"ActivityRegularization", "AlphaDropout", "Dropout", "GaussianDropout", "GaussianNoise"}
)

# The learned weights in their stored order. Each is always there (True) or depends on a setting.
_LEARNED: dict[str, tuple[bool | str, ...]] = {
    **dict.fromkeys(WEIGHTLESS | set(WRAPPERS), ()),
    **dict.fromkeys(CONVOLUTIONS | {"Dense"}, (True, "use_bias")),
    **dict.fromkeys(SEPARABLE | RECURRENT, (True, True, "use_bias")),
    **dict.fromkeys(("BatchNormalization", "GroupNormalization", "LayerNormalization"), ("scale", "center")),
    **dict.fromkeys(("AdditiveAttention", "Attention"), ("use_scale",)),
    **dict.fromkeys(("Embedding", "PReLU"), (True,)),
    "EinsumDense": (True, "bias_axes"),
    "MultiHeadAttention": (True, "use_bias") * 4,
    "Normalization": (),
}

PORTABLE = frozenset(_LEARNED)

# Layers that a pass replaces. Their weights must be counted before it runs.
_LEARNED.update(
    {
        **dict.fromkeys(("Op", "TFOpLambda", "SlicingOpLambda", "TensorFlowOpLayer", "Lambda"), ()),
        **dict.fromkeys(("InstanceMethod", "InstanceProperty", "ThresholdedReLU", "Merge"), ()),
        **dict.fromkeys(_ranks("LocallyConnected{}D") | {"MaxoutDense"}, (True, "use_bias")),
        **dict.fromkeys(("CuDNNGRU", "CuDNNLSTM"), (True, True, True)),
        "Highway": (True, True, "use_bias", "use_bias"),
        "ParametricSoftplus": (True, True),
        "SReLU": (True,) * 4,
        "SyncBatchNormalization": ("scale", "center"),
    }
)


def expected_weights(layer: Layer) -> list[bool] | None:
    """For each of the layer's own weights, whether it is learned. None for a layer that is not known."""
    if layer.graph is not None:
        return []
    if layer.kind not in _LEARNED:
        return None
    learned = [
        True for when in _LEARNED[layer.kind] if isinstance(when, bool) or layer.config.get(when, True)
    ]
    return learned + [False] * _count_statistics(layer)


def _count_statistics(layer: Layer) -> int:
    if layer.kind in ("BatchNormalization", "SyncBatchNormalization"):
        return 2
    if layer.kind == "Normalization" and layer.config.get("mean") is None:
        return 3
    return 0
