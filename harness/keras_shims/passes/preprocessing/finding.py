"""Finding preprocessing layers, and what they are fed."""

from __future__ import annotations

from typing import Any, Collection, NamedTuple

from ...editing import new_layer, parent_of
from ...form import Layer, Saved, Target
from ...layer_kinds import AUGMENTATIONS, ENCODERS, is_users
from ...nesting import is_object, refs_in

_KEEP_SHAPE = AUGMENTATIONS | {"Activation", "BatchNormalization", "Dropout", "Normalization", "Rescaling"}


class Fed(NamedTuple):
    shape: tuple[Any, ...]  # without the batch
    dtype: str | None  # known only straight after an input


def built_in(saved: Saved, target: Target, kinds: Collection[str]) -> list[Layer]:
    """The layers of these kinds, but for a user's classes of the same names."""
    return [
        layer
        for layer in dict.fromkeys(saved.model.walk())
        if layer.kind in kinds
        and not is_users(layer)
        and (layer.module is not None or layer.kind not in target.custom)
    ]


def dtype_of(layer: Layer) -> str:
    dtype: Any = layer.config.get("dtype") or "float32"
    return str(dtype["config"]["name"] if is_object(dtype) else dtype)


def cast(like: Layer, dtype: str) -> Layer:
    """A Rescaling converts its input to its own dtype, in every release."""
    return new_layer("Rescaling", like, f"as_{dtype}", scale=1, offset=0, dtype=dtype)


def fed_to(model: Layer, layer: Layer) -> Fed | None:
    """What the layer receives. None unless only layers with a plain effect on shapes come before it."""
    if layer is model:
        return None
    parent = parent_of(model, layer)
    graph = parent.graph
    if graph is None:
        outer = fed_to(model, parent) if parent.kind == "TimeDistributed" else None
        return outer and Fed(outer.shape[1:], outer.dtype)
    if graph.sequential:
        position = graph.layers.index(layer)
        return _made_by(model, graph.layers[position - 1]) if position else fed_to(model, parent)
    sources = {ref.layer for call in layer.calls for ref in refs_in(call.args[:1])}
    found = {_made_by(model, source) for source in graph.layers if source.name in sources - {layer.name}}
    return found.pop() if len(found) == 1 else None


def _made_by(model: Layer, layer: Layer) -> Fed | None:
    config = layer.config
    if layer.kind == "InputLayer":
        declared = Fed(tuple(config["batch_shape"][1:]), config.get("dtype"))
        return (fed_to(model, parent_of(model, layer)) if None in declared.shape else None) or declared
    if layer.graph is not None:
        names = [ref.layer for ref in refs_in(layer.graph.outputs)]
        ends = (
            layer.children[-1:] if layer.graph.sequential else [c for c in layer.children if c.name in names]
        )
        return _made_by(model, ends[0]) if len(ends) == 1 else None
    if layer.kind == "Reshape" and -1 not in config["target_shape"]:
        return Fed(tuple(config["target_shape"]), None)
    keeps_shape = layer.kind in _KEEP_SHAPE or (
        layer.kind in ENCODERS - {"TextVectorization"} and config.get("output_mode", "int") == "int"
    )
    resizes = layer.kind in ("CenterCrop", "Resizing") and config.get("data_format") != "channels_first"
    fed = fed_to(model, layer) if (keeps_shape or resizes) and len(layer.calls) < 2 else None
    if fed is None:
        return None
    return Fed(
        (*fed.shape[:-3], config["height"], config["width"], fed.shape[-1]) if resizes else fed.shape, None
    )
