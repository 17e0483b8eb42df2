"""Making layers and connecting them."""

from __future__ import annotations

import copy
from collections import deque
from typing import Any

import keras

from ..errors import CannotRepair, summarise
from ..form import Call, Graph, Layer, Ref
from ..layer_kinds import ACTIVATION_ARGUMENTS
from ..nesting import flatten, refs_in, replace, replace_refs


def build_layer(layer: Layer, custom: dict[str, Any]) -> Any:
    if layer.graph is not None:
        return _build_model(layer, layer.graph, custom)
    config = copy.deepcopy(layer.config)
    cls = _find_class(layer, custom)
    for argument in ACTIVATION_ARGUMENTS:
        # Keras 3 looks an activation's name up among its own functions only.
        if isinstance(config.get(argument), str) and config[argument] in custom:
            config[argument] = custom[config[argument]]
    for argument, part in layer.parts.items():
        made = [build_layer(inner, custom) for inner in part]
        config[argument] = made if argument == "cells" else made[0]
    try:
        return cls(**config) if layer.parts else cls.from_config(config)
    except (TypeError, ValueError) as error:
        raise CannotRepair(
            f"Keras {keras.__version__} rejects the {layer.kind} {layer.name!r} ({summarise(error)})."
        ) from error


def _find_class(layer: Layer, custom: dict[str, Any]) -> Any:
    for name in (layer.registered_name, layer.kind):
        if name in custom:
            return custom[name]
    # A user's class may have the name of a built-in one, and only the module tells them apart.
    package = (layer.module or "keras").split(".")[0]
    if package in ("keras", "tf_keras") and hasattr(keras.layers, layer.kind):
        return getattr(keras.layers, layer.kind)
    raise CannotRepair(
        f"The layer {layer.name!r} is a {layer.kind}, which is not a layer of Keras {keras.__version__}.",
        "If the class is your own, pass it in `custom_objects`. Otherwise use the release that saved it.",
    )


def _build_model(layer: Layer, graph: Graph, custom: dict[str, Any]) -> Any:
    made = [_make_input(c) if c.kind == "InputLayer" else build_layer(c, custom) for c in graph.layers]
    if graph.sequential:
        model = keras.Sequential(made, name=layer.name)
    else:
        tensors = _connect(graph, {child.name: item for child, item in zip(graph.layers, made)})
        inputs, outputs = replace_refs([graph.inputs, graph.outputs], tensors.__getitem__)
        model = keras.Model(inputs, outputs, name=layer.name)
    if layer.frozen:
        _set_trainable(layer, model)
    return model


def _set_trainable(layer: Layer, built: Any) -> None:
    """From the outside in, since setting a model's flag overwrites those of all its layers."""
    built.trainable = not layer.frozen
    for child in layer.graph.layers if layer.graph is not None else ():
        if child.kind != "InputLayer":
            _set_trainable(child, built.get_layer(child.name))


def _make_input(layer: Layer) -> Any:
    batch_size, *shape = layer.config["batch_shape"]
    flags = {flag: True for flag in ("sparse", "ragged", "optional") if layer.config.get(flag)}
    dtype = layer.config.get("dtype")
    return keras.Input(shape=tuple(shape), batch_size=batch_size, dtype=dtype, name=layer.name, **flags)


def _connect(graph: Graph, made: dict[str, Any]) -> dict[Ref, Any]:
    """Makes every call once its inputs exist. A shared layer's later calls may wait for later layers."""
    tensors = {Ref(layer.name): made[layer.name] for layer in graph.layers if layer.kind == "InputLayer"}
    waiting = deque(
        (layer.name, index, call) for layer in graph.layers for index, call in enumerate(layer.calls)
    )
    postponed = 0
    while waiting:
        name, index, call = waiting.popleft()
        if all(ref in tensors for ref in refs_in([call.args, call.kwargs])):
            outputs = flatten(_invoke(made[name], call, tensors))
            tensors.update({Ref(name, index, position): output for position, output in enumerate(outputs)})
            postponed = 0
        elif postponed > len(waiting):
            raise CannotRepair(f"The layer {name!r} needs a tensor that the model never makes.")
        else:
            waiting.append((name, index, call))
            postponed += 1
    return tensors


def _invoke(layer: Any, call: Call, tensors: dict[Ref, Any]) -> Any:
    arguments = replace([call.args, call.kwargs], _is_constant, keras.utils.deserialize_keras_object)
    args, kwargs = replace_refs(arguments, tensors.__getitem__)
    return layer(*args, **kwargs)


def _is_constant(value: Any) -> bool:
    return isinstance(value, dict) and value.get("class_name") in ("__tensor__", "__numpy__")
