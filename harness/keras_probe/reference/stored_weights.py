"""Check that the saver loaded the weights that the file holds. Some releases skip them without a word."""

from __future__ import annotations

import io
import re
import zipfile
from pathlib import Path
from typing import Any, Dict

import numpy as np

from .. import layers

# What a file holds beside the layers' weights.
NOT_WEIGHTS = re.compile(
    r"(^|[/\\])(optimizer(_weights)?|_?(compiled?_)?metrics|keras_api|_loss_tracker)([/\\]|$)"
)
Digests = Dict[int, str]  # For each array, a sum that ignores the order of its values, and its name.


def doubt(keras: Any, model: Any, path: str) -> str | None:
    stored = _in_checkpoint(path) if Path(path).is_dir() else _in_hdf5(path)
    loaded = _in_model(keras, model)
    unread, invented = _only_in(stored, loaded), _only_in(loaded, stored)
    if sum(unread) % 2**64 == sum(invented) % 2**64:  # The same values, at most joined or split.
        return None
    if invented:
        return f"Keras {keras.__version__} gave {_some(invented)} values that the file does not hold"
    if Path(path).is_dir():  # A checkpoint holds whatever else was attached to the model.
        return None
    return f"Keras {keras.__version__} left {_some(unread)} in the file unread"


def _only_in(first: Digests, second: Digests) -> Digests:
    return {digest: name for digest, name in first.items() if digest and digest not in second}


def _some(digests: Digests) -> str:
    names = list(digests.values())
    return f"the weight `{names[0]}`" + (f" and {len(names) - 1} more" if len(names) > 1 else "")


def _digests(arrays: Any) -> Digests:
    floats = ((name, np.asarray(array)) for name, array in arrays)
    return {
        int(np.ascontiguousarray(array, "float32").view("uint32").sum(dtype="uint64")): name
        for name, array in floats
        if array.dtype.kind == "f"
    }


def _in_model(keras: Any, model: Any) -> Digests:
    """Without the counters of metrics, and the tables of lookups, which each format stores in its own way."""
    parts = layers.within(model)
    apart = [
        *(getattr(model, "metrics", None) or []),
        *(part for part in parts if hasattr(part, "get_vocabulary")),
    ]
    left_out = {id(weight) for part in apart for weight in getattr(part, "weights", [])}
    weights = [weight for weight in model.weights if id(weight) not in left_out]
    if hasattr(keras.backend, "batch_get_value"):
        values = keras.backend.batch_get_value(weights)
    else:
        values = [weight.numpy() for weight in weights]
    return _digests((getattr(weight, "path", weight.name), value) for weight, value in zip(weights, values))


def _in_hdf5(path: str) -> Digests:
    import h5py

    source: Any = path
    if not h5py.is_hdf5(path):
        with zipfile.ZipFile(path) as archive:
            if "model.weights.npz" in archive.namelist():
                return {}
            source = io.BytesIO(archive.read("model.weights.h5"))
    with h5py.File(source, "r") as file:
        names: list[str] = []
        file.visit(names.append)
        names = [
            name for name in names if isinstance(file[name], h5py.Dataset) and not NOT_WEIGHTS.search(name)
        ]
        return _digests((name, file[name][()]) for name in names)


def _in_checkpoint(path: str) -> Digests:
    import tensorflow as tf

    checkpoint = tf.train.load_checkpoint(str(Path(path, "variables", "variables")))
    names = [name for name, dtype in checkpoint.get_variable_to_dtype_map().items() if dtype.is_floating]
    return _digests((name, checkpoint.get_tensor(name)) for name in names if ".OPTIMIZER_SLOT" not in name)
