"""The part of `lifting` that runs in an environment, on Python 3.7+: `save` or `lift`."""

from __future__ import annotations

import gc
import importlib
import json
import sys
import time
from pathlib import Path
from typing import Any, Callable

import keras
import numpy as np

SIZES = (100, 1000)
ROUNDS = 3
ROWS = np.random.default_rng(0).random((2048, 32, 32), np.float32)


def least_time(work: Callable[[], object]) -> float:
    """Processor time, which other work on the machine disturbs less than it does the clock."""
    times = []
    for _ in range(ROUNDS):
        gc.collect()  # Or this round would pay for freeing the model of the round before.
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times)


def predicting(model: Any) -> dict[str, Any]:
    outputs = model.predict(ROWS, 256, verbose=0)
    return {
        "predict": least_time(lambda: model.predict(ROWS, 256, verbose=0)),
        "first": outputs[0, 0].tolist(),
    }


def save() -> dict[str, Any]:
    import tensorflow as tf

    layers = keras.layers

    class Chain(layers.Layer):  # type: ignore[misc, name-defined]
        def __init__(self, ops: int) -> None:
            super().__init__()
            self.ops = ops

        def call(self, x: Any) -> Any:
            for step in range(self.ops // 4):
                x = x + 0.01 * tf.tanh(x - step % 3)
            return x

    class Block(layers.Layer):  # type: ignore[misc, name-defined]
        def __init__(self) -> None:
            super().__init__()
            self.queries, self.keys, self.norm = (
                layers.Dense(32),
                layers.Dense(32),
                layers.LayerNormalization(),
            )
            self.gain = self.add_weight("gain", (32,), initializer="ones")

        def call(self, x: Any) -> Any:
            scores = tf.matmul(self.queries(x), self.keys(x), transpose_b=True)
            shares = tf.nn.softmax(scores / tf.sqrt(tf.cast(tf.shape(x)[-1], "float32")))
            return self.norm(x + tf.matmul(shares, x) * self.gain)

    found = {}
    for name, layer in {**{str(ops): Chain(ops) for ops in SIZES}, "attention": Block()}.items():
        model = keras.Sequential([keras.Input(ROWS.shape[1:]), layer])
        model.save(name)
        found[name] = predicting(model)
    return found


def lift() -> dict[str, Any]:
    repair = importlib.import_module("keras_shims").repair
    return {
        name: {"lift": least_time(lambda path=name: repair(path)), **predicting(repair(name).model)}  # type: ignore[misc]
        for name in (*map(str, SIZES), "attention")
    }


if __name__ == "__main__":
    Path("facts.json").write_text(json.dumps(save() if sys.argv[1] == "save" else lift()))
