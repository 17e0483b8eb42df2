"""The part of `large_model` that runs in an environment, on Python 3.7+: `save NAME` or `load HOW NAME`."""

from __future__ import annotations

import importlib
import json
import re
import sys
import time
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_probe.formats import path_separator


def save(*names: str) -> dict[str, Any]:
    """Each release is given the same weights, so a sound copy owes nothing to the shims."""
    model, random = keras.applications.VGG19(weights=None), np.random.default_rng(0)
    for layer in model.layers:
        shapes = [tuple(map(int, weight.shape)) for weight in layer.weights]
        layer.set_weights([(random.random(shape, np.float32) - 0.5) * _width(shape) for shape in shapes])
    for name in names:
        if name.endswith(".h5"):  # Keras 3 rejects this optimizer as Keras 2.2.4 saves it.
            model.compile("adam", "categorical_crossentropy")
        with path_separator("windows" if name.startswith("windows") else "posix"):
            model.save(name)
    return {}


def _width(shape: tuple[int, ...]) -> float:
    """He's, for a kernel, so that the signal reaches the output."""
    return float(np.sqrt(24 / np.prod(shape[:-1]))) if shape[:-1] else 0.1


def load(how: str, name: str) -> dict[str, Any]:
    started, passes = time.perf_counter(), []
    if how == "shim":
        # All of `load_model`, which only adds a warning and does not say which passes ran.
        repair = importlib.import_module("keras_shims").repair(name)
        model, passes = repair.model, repair.passes
    else:
        model = keras.models.load_model(name)
    seconds = time.perf_counter() - started
    peak = re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]
    outputs = model(np.random.default_rng(1).random((1, 224, 224, 3), np.float32))
    return {
        "seconds": seconds,
        "peak_bytes": int(peak) * 1024,
        "passes": passes,
        "outputs": np.ravel(outputs).tolist(),
    }


if __name__ == "__main__":
    facts = save(*sys.argv[2:]) if sys.argv[1] == "save" else load(*sys.argv[2:])
    Path("facts.json").write_text(json.dumps(facts))
