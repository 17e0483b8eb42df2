"""A softmax whose every input is masked is uniform before Keras 3.10, and zero from then on.

Attention meets this at each padded query, unless it has no dropout and returns no scores: it then takes
another route, which stays uniform.
"""

from __future__ import annotations

import dataclasses
from typing import Any

from ..editing import Wiring, replace_with_graph
from ..errors import CannotRepair
from ..form import Call, Layer, Saved, Target
from ..nesting import refs_in
from .mask_flow import HEAD_INPUTS, MULTI_HEAD

_FIRST_WITH_ZEROS = (3, 10)
_SCORES = "return_attention_scores"


def differs(layer: Layer, saved: Saved, target: Target) -> bool:
    """Whether this layer, if it is masked, treats such rows differently in the two releases."""
    if (saved.version >= _FIRST_WITH_ZEROS) == (target.version >= _FIRST_WITH_ZEROS):
        return False
    if layer.kind in MULTI_HEAD:
        return bool(layer.config.get("dropout")) or any(call.kwargs.get(_SCORES) for call in layer.calls)
    return layer.kind == "Softmax" and any(map(_is_masked, layer.calls))


def keep_uniform_rows(saved: Saved, target: Target) -> bool:
    """Comes after the pass that spells masks out."""
    layers = [i for i in saved.model.walk() if differs(i, saved, target) and any(map(_is_masked, i.calls))]
    for layer in layers:
        if saved.version >= _FIRST_WITH_ZEROS or list(layer.config.get("attention_axes") or [1]) != [1]:
            raise CannotRepair(
                f"Where all its inputs are masked, the {layer.kind} {layer.name!r} computes one thing in "
                f"Keras {saved.version} and another in {target.version}."
            )
        cure = _softmax if layer.kind == "Softmax" else _attention
        replace_with_graph(saved.model, layer, lambda w, call, f=cure, i=layer: f(w, call, i))  # type: ignore[misc]
    return bool(layers)


def _is_masked(call: Call) -> bool:
    return bool(refs_in([call.args[3:], call.kwargs.get("mask"), call.kwargs.get("attention_mask")]))


def _softmax(wiring: Wiring, call: Call, layer: Layer) -> Any:
    masked = wiring.call(layer, *call.args, **call.kwargs)
    uniform = wiring.call(layer, wiring.op("multiply", call.args[0], 0))
    peak = wiring.op("max", masked, axis=layer.config.get("axis", -1), keepdims=True)
    return wiring.op("where", wiring.op("equal", peak, 0), uniform, masked)


def _attention(wiring: Wiring, call: Call, layer: Layer) -> Any:
    """With equal keys every score is equal, so a second call gives the uniform result."""
    named = {**dict(zip((*HEAD_INPUTS, "attention_mask"), call.args)), **call.kwargs, _SCORES: True}
    query, value = named.pop("query"), named.pop("value")
    masked = wiring.call(layer, query, value, **named)
    equal_keys = wiring.op("multiply", named.get("key") or value, 0)
    uniform = wiring.call(layer, query, value, key=equal_keys, **{_SCORES: True})
    scores = [dataclasses.replace(ref, output=1) for ref in (uniform, masked)]
    # Scores are by batch, head, query and key.
    is_empty = wiring.op("equal", wiring.op("max", scores[1], axis=-1, keepdims=True), 0)
    outputs = [wiring.op("where", wiring.op("all", is_empty, axis=1), uniform, masked)]
    return [*outputs, wiring.op("where", is_empty, *scores)] if call.kwargs.get(_SCORES) else outputs
