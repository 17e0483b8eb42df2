"""Functions on tensors, which both generations of Keras turn into layers of their own accord."""

from __future__ import annotations

from typing import Any

from ..form import Layer
from .running import Running


def find_op(layer: Layer, running: Running) -> Any:
    """The function for an Op. It takes its arguments as the one in `keras.ops` does."""
    if running.version.major >= 3:
        return getattr(running.keras.ops, layer.config["op"])
    import tensorflow as tf

    return getattr(tf.math, layer.config["op"])
