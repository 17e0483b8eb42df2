"""Inputs, targets and predictions, as lists of arrays with one block of rows for each input scale."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import numpy.random  # NumPy 2 loads it on first use, which would be once in each child.

ROWS = 8
SCALES = 3


def draw_inputs(model: Any, rng: Any, tokens: int | None) -> list[Any]:
    """Inputs at three scales, since one scale often saturates a model or hides a wrong weight."""
    inputs = []
    for tensor in model.inputs:
        shape = [ROWS, *(_size(axis) for axis in list(_shape(tensor))[1:])]
        dtype = getattr(tensor.dtype, "name", tensor.dtype)
        if "int" in dtype:
            blocks = [rng.randint(0, tokens or 2, shape) for _ in range(SCALES)]
        else:
            blocks = [rng.rand(*shape), 3 * rng.randn(*shape), 255 * rng.rand(*shape)]
        inputs.append(np.concatenate(blocks).astype(dtype))
    return inputs


def _shape(tensor: Any) -> Any:
    return getattr(tensor, "_keras_shape", None) or tensor.shape  # Theano's own shapes are symbolic.


def _size(axis: Any) -> int:
    return getattr(axis, "value", axis) or 12  # TensorFlow 1 wraps sizes; an open axis takes any.


def draw_targets(outputs: list[Any], rng: Any) -> list[Any]:
    """One-hot rows, or 0 and 1 for a single unit: every usual loss accepts them."""
    targets = []
    for output in outputs:
        units = output.shape[-1]
        classes = rng.randint(0, max(units, 2), output.shape[:-1])
        targets.append(np.eye(max(units, 2), dtype="float32")[classes][..., :units])
    return targets


def batch(arrays: list[Any], rows: int | None = ROWS) -> Any:
    """The first rows, in the form that Keras takes."""
    cut = [as_tensor(array[:rows]) if array.dtype.kind == "U" else array[:rows] for array in arrays]
    return cut[0] if len(cut) == 1 else cut


def as_tensor(array: Any) -> Any:
    """Keras 3 takes no NumPy strings."""
    import tensorflow as tf

    return tf.constant(array)


def predict(model: Any, inputs: list[Any]) -> list[Any]:
    fed = batch(inputs, rows=None)
    structure = getattr(model, "_nested_inputs", getattr(model, "_inputs_struct", None))  # Keras 2, Keras 3
    if isinstance(structure, dict):
        fed = dict(zip(sorted(structure), fed if len(inputs) > 1 else [fed]))
    return _flatten(model.predict(fed, batch_size=ROWS, verbose=0))


def _flatten(outputs: Any) -> list[Any]:
    if isinstance(outputs, dict):
        outputs = [outputs[name] for name in sorted(outputs)]
    if isinstance(outputs, (list, tuple)):
        return [array for output in outputs for array in _flatten(output)]
    return [np.asarray(outputs)]


def write(path: Path, arrays: list[Any]) -> None:
    np.savez(str(path), *arrays)
