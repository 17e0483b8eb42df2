"""Arrays with the way to feed them, so that every loader is given what the saver was."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Iterator

import numpy as np

from . import layers, samples

PLAN = "plan"  # Beside the arrays in the .npz of a user's model. A recipe's has none.


@dataclass(frozen=True)
class Feed:
    arrays: list[Any]
    batch_size: int = samples.ROWS
    # The saver's lists and dicts, with a 0 in place of each array. None for a recipe.
    layout: Any = None

    @classmethod
    def read(cls, path: Path) -> Feed:
        with np.load(str(path), allow_pickle=False) as stored:
            plan = json.loads(str(stored[PLAN])) if PLAN in stored.files else {}
            return cls([stored[f"arr_{index}"] for index in range(len(stored.files) - bool(plan))], **plan)

    def write(self, path: Path) -> None:
        plan: dict[str, Any] = {PLAN: json.dumps({"batch_size": self.batch_size, "layout": self.layout})}
        np.savez(str(path), *self.arrays, **plan)

    def first_batch(self) -> Feed:
        return replace(self, arrays=[array[: self.batch_size] for array in self.arrays])

    def predict(self, model: Any) -> list[Any]:
        if self.layout is None:
            return samples.predict(model, self.arrays)
        for layer in layers.stateful(model):
            layer.reset_states()
        outputs = model.predict(self.arranged(model, "inputs"), batch_size=self.batch_size, verbose=0)
        return [_plain(output) for output in flatten(outputs)]

    def arranged(self, model: Any, side: str) -> Any:
        """In the structure that this model has for its "inputs" or its "outputs"."""
        if self.layout is None:
            return samples.batch(self.arrays, rows=None)
        has_text = any(array.dtype.kind == "U" for array in self.arrays)  # Keras 3 takes no mixture either.
        values = [samples.as_tensor(array) for array in self.arrays] if has_text else self.arrays
        own = structure(model, side)
        if own is None or len(flatten(own)) != len(values):
            return _pack(self.layout, iter(values)) if values else None
        names = _names(model, side)
        if isinstance(self.layout, dict) and isinstance(own, list) and sorted(names) == sorted(self.layout):
            by_name = _pack(self.layout, iter(values))
            return [by_name[name] for name in names]
        return _pack(layout_of(own), iter(values))


def structure(model: Any, side: str) -> Any:
    """The model's "inputs" or "outputs" in the lists and dicts that it was built with, if it says."""
    for name in (f"_nested_{side}", f"_{side}_struct", side):  # Keras 2, Keras 3, any
        found = getattr(model, name, None)
        if found is not None and flatten(found):
            return list(found) if isinstance(found, (list, tuple)) else found
    return None


def layout_of(nest: Any) -> Any:
    if isinstance(nest, dict):
        return {key: layout_of(value) for key, value in nest.items()}
    return [layout_of(value) for value in nest] if isinstance(nest, (list, tuple)) else 0


def flatten(nest: Any) -> list[Any]:
    """Dicts in the order of their keys, as Keras has them."""
    if isinstance(nest, dict):
        nest = [nest[key] for key in sorted(nest)]
    if isinstance(nest, (list, tuple)):
        return [leaf for value in nest for leaf in flatten(value)]
    return [nest]


def _pack(layout: Any, values: Iterator[Any]) -> Any:
    if isinstance(layout, dict):
        return {key: _pack(layout[key], values) for key in sorted(layout)}
    if isinstance(layout, list) and layout != [0]:
        return [_pack(part, values) for part in layout]
    return next(values)


def _names(model: Any, side: str) -> list[str]:
    if side == "outputs":
        return list(getattr(model, "output_names", None) or [])
    return list(getattr(model, "input_names", None) or [tensor.name for tensor in model.inputs])


def _plain(output: Any) -> Any:
    """An array that can be stored without a pickle."""
    if hasattr(output, "to_tensor"):  # Ragged
        output = output.to_tensor()
    elif hasattr(output, "dense_shape"):
        import tensorflow as tf

        output = tf.sparse.to_dense(tf.sparse.reorder(output))
    array = np.asarray(output)
    if array.dtype.kind in "OS":
        words = [word.decode(errors="replace") if isinstance(word, bytes) else word for word in array.flat]
        return np.array(words, dtype=str).reshape(array.shape)
    return array.astype("float32") if array.dtype.name == "bfloat16" else array
