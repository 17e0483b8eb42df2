"""Making layers and connecting them."""

from __future__ import annotations

import copy
import functools
import inspect
from typing import Any

from ..errors import PORT_IT, USE_THE_SAVER, CannotRepair, is_our_bug, summarise
from ..form import Call, Graph, Layer, Ref
from ..functions.toolkit import dtype_of
from ..layer_kinds import ACTIVATION_ARGUMENTS
from ..nesting import flatten, refs_in, replace, replace_refs
from ..ordering import steps
from .ops import find_op
from .running import Running
from .subclasses import fit_to_base


def build_layer(layer: Layer, running: Running) -> Any:
    if layer.graph is not None and any(
        child.kind == "InputLayer" and not child.config for child in layer.children
    ):
        return functools.partial(_build_for, layer, running)
    if layer.graph is not None:
        return _build_model(layer, layer.graph, running)
    if layer.kind == "Op":
        return find_op(layer, running)
    if layer.kind == "Replaced":
        return _replacement(layer, running)
    config, custom = copy.deepcopy(layer.config), running.custom
    cls = _find_class(layer, running)
    fit_to_base(cls, config, running)
    for argument in ACTIVATION_ARGUMENTS:
        # Keras 3 looks an activation's name up among its own functions only.
        if isinstance(config.get(argument), str) and config[argument] in custom:
            config[argument] = custom[config[argument]]
    for argument, part in layer.parts.items():
        made = [build_layer(inner, running) for inner in part]
        config[argument] = made if argument == "cells" else made[0]
    try:
        if not layer.parts:
            return _named(cls.from_config(config), layer.name)
        inspect.signature(cls.__init__).bind(None, **config)  # A misfit is the class's, and no bug of ours.
        return cls(**config)
    except (TypeError, ValueError) as error:
        if is_our_bug(error):
            raise
        raise CannotRepair(
            f"{running} rejects the {layer.kind} {layer.name!r} ({summarise(error)}).",
            PORT_IT if cls in custom.values() else USE_THE_SAVER,
        ) from error


def _named(built: Any, name: str) -> Any:
    """A class of the user's may not hand its name on to Keras."""
    if built.name != name:
        setattr(built, "_name" if hasattr(built, "_name") else "name", name)
    return built


def _replacement(layer: Layer, running: Running) -> Any:
    given, layers = running.custom[layer.name], running.keras.layers
    if isinstance(given, layers.Layer):
        return _named(given, layer.name)
    return layers.Lambda(given, name=layer.name, arguments=layer.config["arguments"])


def _find_class(layer: Layer, running: Running) -> Any:
    keras, custom = running.keras, running.custom
    for name in (layer.registered_name, layer.kind):
        if name in custom:
            return custom[name]
    # A user's class may have the name of a built-in one, and only the module tells them apart.
    package = (layer.module or "keras").split(".")[0]
    if package in ("keras", "tf_keras") and hasattr(keras.layers, layer.kind):
        return getattr(keras.layers, layer.kind)
    raise CannotRepair(
        f"The layer {layer.name!r} is a {layer.kind}, which is not a layer of {running}.",
        "If the class is your own, pass it in `custom_objects`; otherwise use the release that saved it.",
    )


def _build_model(layer: Layer, graph: Graph, running: Running) -> Any:
    keras = running.keras
    made = [
        _make_input(c, keras) if c.kind == "InputLayer" else build_layer(c, running) for c in graph.layers
    ]
    if graph.sequential:
        model = keras.Sequential(made, name=layer.name)
    else:
        tensors = _connect(graph, {child.name: item for child, item in zip(graph.layers, made)}, keras)
        inputs, outputs = _with_tensors([graph.inputs, graph.outputs], tensors)
        model = keras.Model(inputs, outputs, name=layer.name)
    for child, item in zip(graph.layers, made):
        if child.frozen and child.kind not in ("InputLayer", "Op") and child.graph is None:
            for variable in item.weights if running.version[:2] == (3, 0) else ():
                variable.trainable = False  # Keras 3.0 ignores the flag of a layer that was frozen unbuilt.
    if layer.frozen:
        _set_trainable(layer, model)
    return model


def _build_for(layer: Layer, running: Running, tensors: list[Any]) -> Any:
    """Builds and calls a model whose inputs take their shapes from these tensors."""
    for child, tensor in zip(layer.children, tensors):
        child.config = {"batch_shape": list(tensor.shape), "dtype": dtype_of(tensor)}
    return build_layer(layer, running)(tensors)


def _set_trainable(layer: Layer, built: Any) -> None:
    """From the outside in, since setting a model's flag overwrites those of all its layers."""
    built.trainable = not layer.frozen
    for child in layer.graph.layers if layer.graph is not None else ():
        if child.kind not in ("InputLayer", "Op"):
            _set_trainable(child, built.get_layer(child.name))


def _make_input(layer: Layer, keras: Any) -> Any:
    if not layer.config["batch_shape"]:  # A number that ops have made.
        return keras.Input(batch_shape=(), dtype=layer.config["dtype"], name=layer.name)
    batch_size, *shape = layer.config["batch_shape"]
    flags = {flag: True for flag in ("sparse", "ragged", "optional") if layer.config.get(flag)}
    dtype = layer.config.get("dtype")
    return keras.Input(shape=tuple(shape), batch_size=batch_size, dtype=dtype, name=layer.name, **flags)


def _connect(graph: Graph, made: dict[str, Any], keras: Any) -> dict[Ref, Any]:
    tensors = {Ref(layer.name): made[layer.name] for layer in graph.layers if layer.kind == "InputLayer"}
    for layer, result, call in steps(graph):
        outputs = flatten(_invoke(made[layer.name], call, tensors, keras))
        tensors.update({Ref(result.layer, result.call, index): out for index, out in enumerate(outputs)})
    return tensors


def _invoke(layer: Any, call: Call, tensors: dict[Ref, Any], keras: Any) -> Any:
    arguments = replace([call.args, call.kwargs], _is_constant, keras.utils.deserialize_keras_object)
    args, kwargs = _with_tensors(arguments, tensors)
    return layer(*args, **kwargs)


def _with_tensors(value: Any, tensors: dict[Ref, Any]) -> Any:
    for ref in refs_in(value):
        if ref not in tensors:
            raise CannotRepair(f"The layer {ref.layer!r} gives fewer outputs than the model takes from it.")
    return replace_refs(value, tensors.__getitem__)


def _is_constant(value: Any) -> bool:
    return isinstance(value, dict) and value.get("class_name") in ("__tensor__", "__numpy__")
