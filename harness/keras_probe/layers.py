"""A live model's layers and tensors, read alike in every Keras release."""

from __future__ import annotations

from typing import Any


def within(layer: Any) -> list[Any]:
    """The layer and every layer inside it, parents first."""
    if hasattr(layer, "_flatten_layers"):
        return list(layer._flatten_layers())
    found, waiting = {}, [layer]
    while waiting:  # Earlier releases do not track a layer's sublayers.
        part = waiting.pop(0)
        if id(part) not in found:
            found[id(part)] = part
            held = [
                each
                for value in vars(part).values()
                for each in (value if isinstance(value, list) else [value])
            ]
            waiting += [each for each in held if is_a(each, "Layer")]
    return list(found.values())


def is_a(layer: Any, *classes: str) -> bool:
    """By name, since the classes have moved between modules."""
    return any(base.__name__ in classes for base in type(layer).__mro__)


def stateful(model: Any) -> list[Any]:
    return [
        part for part in within(model) if is_a(part, "RNN", "Recurrent", "ConvRecurrent2D") and part.stateful
    ]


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
