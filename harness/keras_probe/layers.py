"""A live model's layers and tensors, read alike in every Keras release."""

from __future__ import annotations

from typing import Any


def within(layer: Any) -> list[Any]:
    """The layer and every layer inside it, parents first."""
    if hasattr(layer, "_flatten_layers"):
        return list(layer._flatten_layers())
    children = getattr(layer, "layers", None) or getattr(layer, "_layers", None) or []
    children = [*children, *(getattr(layer, name, None) for name in ("layer", "backward_layer"))]
    return [layer, *(found for child in children if hasattr(child, "call") for found in within(child))]


def is_a(layer: Any, *classes: str) -> bool:
    """By name, since the classes have moved between modules."""
    return any(base.__name__ in classes for base in type(layer).__mro__)


def reset_states(model: Any) -> None:
    for layer in within(model):
        if is_a(layer, "RNN", "Recurrent", "ConvRecurrent2D") and layer.stateful:
            layer.reset_states()


def shape_of(tensor: Any) -> list[int | None] | None:
    """None if even the rank is unknown."""
    shape = getattr(tensor, "_keras_shape", None) or tensor.shape  # Theano's own shapes are symbolic.
    try:
        sizes = [getattr(size, "value", size) for size in shape]  # TensorFlow 1 wraps them.
        return [None if size is None else int(size) for size in sizes]
    except (TypeError, ValueError):
        return None


def dtype_of(tensor: Any) -> str:
    return str(getattr(tensor.dtype, "name", tensor.dtype))
