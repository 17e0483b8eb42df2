"""What a model does on a feed: its outputs, a sample of each layer's activations, and its tables.

The saver and every loader are measured by this same code. The host compares the measures.
"""

from __future__ import annotations

import zlib
from dataclasses import dataclass
from typing import Any, Iterator

import numpy as np

from . import layers
from .feeding import Feed, flatten, plain
from .pieces import holds_code
from .watching import Activation, Watcher

UNITS_KEPT = 256  # Of each activation, so that memory stays bounded.
VALUES_PER_CALL = 100_000  # Of inputs. An eager call costs much the same for one small batch as for many.


@dataclass
class Measure:
    kind: str  # "output", "mean", "spread", "activation" or "table"
    name: str  # An output's position, or a layer's name.
    values: Any
    within: str = ""  # The nested models that hold the layer.
    group: int = 0  # Of the feed's blocks that have one shape.
    units: int = 0  # In a row of the whole activation.
    is_random: bool = False
    is_code: bool = False  # Whether the layer runs code that is not Keras's.

    def facts(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "values"}


def outputs(model: Any, feed: Feed) -> tuple[list[Measure], Any]:
    """The measures, and one result as `predict` gave it."""
    measures = []
    for group, arrays in enumerate(feed.groups()):
        results = [feed.predict(model, arrays) for _ in range(feed.draws)]
        for position, each in enumerate(zip(*(map(plain, flatten(result)) for result in results))):
            found = {"output": each[0]}
            if feed.draws > 1 and each[0].dtype.kind != "U":
                found.update(mean=np.mean(each, 0, "float64"), spread=np.std(each, 0, "float64"))
            measures += [Measure(kind, str(position), found[kind], group=group) for kind in found]
    return measures, results[0]


class Insides:
    """With `skips_padding`, a value at a masked step is NaN: releases leave different things there."""

    def __init__(self, keras: Any, model: Any, skips_padding: bool) -> None:
        self._model, self._skips_padding = model, skips_padding
        self._places = layers.leaves(model)
        self._watcher = Watcher(keras, model, [layer for layer, _ in self._places.values()])

    def measure(self, feed: Feed) -> list[Measure]:
        measures = [one for group, rows in enumerate(feed.groups()) for one in self._group(feed, group, rows)]
        for layer, within in self._places.values():
            measures += [Measure("table", layer.name, table[None], within) for table in _tables(layer)]
        return measures

    def mixes_rows(self, feed: Feed, measures: list[Measure]) -> bool:
        """Whether the first batch, alone, gives something else than it did among all the rows."""
        if not _is_one_call(feed, feed.groups()[0]):
            return False
        alone = [values for _, units, values in self._batch(feed, feed.first_batch()) if units]
        together = [one.values for one in measures if one.kind == "activation" and not one.group]
        return any(
            first.shape[1:] == second.shape[1:]
            and not np.allclose(first, second[: len(first)], 1e-2, 1e-4, True)
            for first, second in zip(alone, together)
        )

    def _group(self, feed: Feed, group: int, arrays: list[Any]) -> Iterator[Measure]:
        rows = len(arrays[0])
        step = rows if _is_one_call(feed, arrays) else feed.batch_size
        batches = [
            self._batch(feed, [array[start : start + step] for array in arrays])
            for start in range(0, rows, step)
        ]
        for parts in zip(*batches):
            layer, units, _ = parts[0]
            if all(part[1] == units > 0 for part in parts):
                values = np.concatenate([part[2] for part in parts])
                within = self._places[id(layer)][1]
                yield Measure(
                    "activation", layer.name, values, within, group, units, is_code=holds_code(layer)
                )

    def _batch(self, feed: Feed, arrays: list[Any]) -> list[tuple[Any, int, Any]]:
        layers.reset_states(self._model)  # On a graph, this run does not move the states on.
        seen = self._watcher.run(feed.arranged(self._model, "inputs", arrays))
        return [(one.layer, *self._sample(one, len(arrays[0]))) for one in seen]

    def _sample(self, activation: Activation, rows: int) -> tuple[int, Any]:
        """The number of units in a row, or 0 if it has no rows, and the same few of them on every side."""
        whole = plain(activation.value)
        if whole.shape[:1] != (rows,) or not whole.size or whole.dtype.kind == "c":
            return 0, None
        units = whole[0].size
        kept = (
            np.arange(units)
            if units <= UNITS_KEPT
            else np.random.RandomState(0).randint(0, units, UNITS_KEPT)
        )
        values = whole.reshape(rows, units)[:, kept]
        if values.dtype.kind == "U":
            values = _hashed(values.ravel()).reshape(values.shape)
        if values.dtype.kind != "f":
            return units, values.astype("int64")
        mask = None if activation.mask is None or not self._skips_padding else plain(activation.mask)
        if mask is not None and mask.ndim > 1 and mask.shape == whole.shape[: mask.ndim]:
            values = np.where(mask.reshape(rows, -1)[:, kept // (units // mask[0].size)], values, np.nan)
        return units, values.astype("float32")


def _is_one_call(feed: Feed, arrays: list[Any]) -> bool:
    return sum(array.size for array in arrays) <= VALUES_PER_CALL and not (
        feed.is_batch_fixed or feed.mixes_rows
    )


def _tables(layer: Any) -> Iterator[Any]:
    """One number for each token, since the inputs can draw only a few of them."""
    for part in layers.within(layer):
        if layers.is_a(part, "Embedding") and part.built:
            is_keras_3 = hasattr(part, "lora_enabled")  # There a table may be the sum of several weights.
            table = plain(part.embeddings if is_keras_3 else part.get_weights()[0])
            direction = np.random.RandomState(0).uniform(0.5, 1.5, table.shape[1])
            yield np.einsum("td,d->t", table, direction, dtype="float64").astype("float32")
        elif hasattr(part, "get_vocabulary") and layers.vocabulary(part):
            yield _hashed(layers.vocabulary(part))


def _hashed(words: Any) -> Any:
    return np.array([zlib.crc32(str(word).encode(errors="replace")) for word in words], "int64")
