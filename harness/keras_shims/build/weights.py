"""Setting every variable once, from an array of its own."""

from __future__ import annotations

from typing import Any, Iterator

from ..errors import CannotRepair
from ..form import Layer, Weight


def assign_weights(form: Layer, model: Any) -> dict[int, Weight]:
    """Sets the model's variables, and returns the weight that each received, by the variable's `id`."""
    assigned: dict[int, Weight] = {}
    for layer, built in _pair_leaves(form, model):
        variables = built.trainable_weights + built.non_trainable_weights
        stored, needed = [w.value.shape for w in layer.weights], [tuple(v.shape) for v in variables]
        if stored != needed:
            raise CannotRepair(
                f"The layer {layer.name!r} needs weights of shapes {needed}, and has {stored}."
            )
        for weight, variable in zip(layer.weights, variables):
            variable.assign(weight.value.read())
            assigned[id(variable)] = weight
        if variables and hasattr(built, "finalize_state"):
            built.finalize_state()  # Normalization computes with copies of its weights
    stored_count = sum(len(layer.weights) for layer in form.walk())
    if len(assigned) != stored_count or set(assigned) != {id(variable) for variable in model.weights}:
        raise CannotRepair(
            f"The model has {len(model.weights)} variables, and the file {stored_count} weights."
        )
    return assigned


def _pair_leaves(layer: Layer, built: Any) -> Iterator[tuple[Layer, Any]]:
    """The innermost layers, each with what was built for it."""
    if layer.graph is not None:
        by_name = {child.name: child for child in built.layers}
        for child in layer.graph.layers:
            if child.kind not in ("InputLayer", "Op"):
                yield from _pair_leaves(child, by_name[child.name])
    elif not layer.parts:
        yield layer, built
    for argument, part in layer.parts.items():
        # Bidirectional works with a copy of the layer that it was given.
        is_forward = (layer.kind, argument) == ("Bidirectional", "layer")
        held = getattr(built, "forward_layer" if is_forward else argument)
        for child, built_child in zip(part, held if argument == "cells" else [held]):
            yield from _pair_leaves(child, built_child)
