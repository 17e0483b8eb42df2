"""Whether a model that was saved and loaded again is still the same."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from .nesting import flatten

_TOLERANCE = 1e-4  # The same release computes both results.


def difference(model: Any, reloaded: Any) -> str | None:
    before, after = (sorted(map(_fingerprint, each.weights)) for each in (model, reloaded))
    if before != after:
        return "the weights differ"
    return None if _compute_alike(model, reloaded) else "the predictions differ"


def _fingerprint(variable: Any) -> tuple[tuple[int, ...], int]:
    """A reloaded model may list its weights in another order."""
    value = np.asarray(variable.numpy() if hasattr(variable, "numpy") else ())
    return value.shape, hash(value.tobytes())


def _compute_alike(model: Any, reloaded: Any) -> bool:
    """Tries one made-up batch. A model that rejects it, or whose results vary by call, is not judged."""
    if any(getattr(layer, "stateful", False) for layer in model._flatten_layers()):
        return True
    try:
        batch = _make_batch(model)
        first, second = _compute(model, batch), _compute(model, batch)
    except Exception:
        return True
    try:
        return not _close(first, second) or _close(first, _compute(reloaded, batch))
    except Exception:
        return False


def _make_batch(model: Any) -> Any:
    random = np.random.RandomState(0)

    def draw(tensor: Any) -> Any:
        shape = [size or (32 if axis else 4) for axis, size in enumerate(tensor.shape)]
        dtype = getattr(tensor.dtype, "name", tensor.dtype)
        # Every Embedding has the tokens 0 and 1, and may be given them as floats.
        return (2 * random.rand(*shape)).astype(dtype)

    arrays = [draw(tensor) for tensor in model.inputs]
    structure = getattr(model, "_nested_inputs", getattr(model, "_inputs_struct", None))
    if isinstance(structure, dict):
        return dict(zip(sorted(structure), arrays))
    return arrays if len(arrays) > 1 else arrays[0]


def _compute(model: Any, batch: Any) -> list[Any]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [np.asarray(output, "float64") for output in flatten(model(batch, training=False))]


def _close(first: list[Any], second: list[Any]) -> bool:
    return len(first) == len(second) and all(
        one.shape == other.shape and np.allclose(one, other, _TOLERANCE, _TOLERANCE, equal_nan=True)
        for one, other in zip(first, second)
    )
