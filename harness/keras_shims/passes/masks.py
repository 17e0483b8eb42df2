"""Keras 3.16's recurrent layers and TimeDistributed drop their input's mask, where earlier ones pass it on.

A later layer that obeys the mask then predicts something else for padded sequences.
"""

from __future__ import annotations

from enum import IntEnum

from ..errors import CannotRepair
from ..form import Graph, Layer, Saved, Target
from ..layer_kinds import PORTABLE, RECURRENT
from ..nesting import refs_in

_FIRST_TO_DROP = (3, 16)
_RNNS = RECURRENT | {"RNN", "Bidirectional"}
_OBEYING = (
    _RNNS
    | {"AdditiveAttention", "Attention", "MultiHeadAttention", "GlobalAveragePooling1D", "Softmax"}
    | {"Add", "Average", "Maximum", "Minimum", "Multiply", "Subtract", "GroupNormalization"}
)
_ENDING = {"Flatten", "GlobalAveragePooling1D", "GlobalMaxPooling1D"}


class _Mask(IntEnum):
    ABSENT = 0
    PRESENT = 1
    DISPUTED = 2  # present in one of the two releases only


def check_masks(saved: Saved, target: Target) -> None:
    if (saved.version >= _FIRST_TO_DROP) != (target.version >= _FIRST_TO_DROP):
        _follow(saved.model, _Mask.ABSENT)


def _follow(layer: Layer, mask: _Mask) -> _Mask:
    """The mask on a layer's output. In doubt a mask is taken to survive, and a layer to obey it."""
    if layer.graph is not None:
        return _follow_graph(layer.graph, mask)
    if mask is _Mask.DISPUTED and any(i.kind in _OBEYING or i.kind not in PORTABLE for i in layer.walk()):
        raise CannotRepair(
            f"The layer {layer.name!r} obeys a mask that comes through a recurrent or TimeDistributed layer, "
            "which Keras 3.16 drops and earlier releases keep."
        )
    if layer.kind == "Masking" or layer.config.get("mask_zero"):
        return _Mask.PRESENT
    returns_steps = any(inner.config.get("return_sequences") for inner in layer.walk())
    if layer.kind in _ENDING or (layer.kind in _RNNS and not returns_steps):
        return _Mask.ABSENT
    if mask and (layer.kind in _RNNS or layer.kind == "TimeDistributed"):
        return _Mask.DISPUTED
    return mask


def _follow_graph(graph: Graph, mask: _Mask) -> _Mask:
    if graph.sequential:
        for layer in graph.layers:
            mask = _follow(layer, mask)
        return mask
    # By layer and call, since a shared layer's calls may come in any order.
    masks = {(layer.name, 0): mask for layer in graph.layers if layer.kind == "InputLayer"}
    before = None
    while masks != before:
        before = dict(masks)
        for layer in graph.layers:
            for index, call in enumerate(layer.calls):
                key = (layer.name, index)
                # Keras 3 saves a Functional's masks as tensors of the graph, which every release obeys.
                is_spelt_out = bool(refs_in(call.kwargs.get("mask")))
                incoming = _Mask.PRESENT if is_spelt_out else _strongest([call.args, call.kwargs], masks)
                outgoing = _follow(layer, incoming)
                masks[key] = max(outgoing, masks.get(key, _Mask.ABSENT))
    return _strongest(graph.outputs, masks)


def _strongest(tensors: object, masks: dict[tuple[str, int], _Mask]) -> _Mask:
    found = [masks.get((ref.layer, ref.call), _Mask.ABSENT) for ref in refs_in(tensors)]
    return max(found, default=_Mask.ABSENT)
