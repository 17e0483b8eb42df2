"""Load a user's model with stock Keras, in the release that saved it."""

from __future__ import annotations

import inspect
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from .. import formats, pickles
from ..report import summary


def load(keras: Any, path: str, objects: dict[str, Any] | None, notes: list[str]) -> Any:
    # Only here: the host has applied the trust rule before it asks for a reference.
    getattr(getattr(keras, "config", None), "enable_unsafe_deserialization", lambda: None)()
    try:
        return _load(keras, path, objects, notes)
    except NameError as error:
        import tensorflow as tf

        usual = {"tf": tf, "K": keras.backend, "keras": keras, "np": np}
        model = _load(keras, path, {**usual, **(objects or {})}, notes)
        notes.append(
            f"A Lambda uses a name from its script ({error}), so `tf`, `K`, `keras` and `np` were given."
        )
        return model


def _load(keras: Any, path: str, objects: dict[str, Any] | None, notes: list[str]) -> Any:
    if pickles.is_pickle(path) or formats.locate(path)[1]:
        return formats.load(keras, path, objects)
    try:
        return _load_model(keras, path, objects, compile=True)
    except Exception as error:
        cause = summary(error)
    model = _load_model(keras, path, objects, compile=False)
    notes.append(
        f"The saver cannot compile the model ({cause}), so it was loaded with `compile=False`, "
        "and its training state is not compared."
    )
    return model


def _load_model(keras: Any, path: str, objects: dict[str, Any] | None, compile: bool) -> Any:
    load_model = keras.models.load_model
    parameters = inspect.signature(load_model).parameters
    if "compile" in parameters:
        trusted = {"safe_mode": False} if "safe_mode" in parameters else {}
        return load_model(path, objects, compile=compile, **trusted)
    if compile:
        return load_model(path, objects or {})
    import h5py

    with tempfile.TemporaryDirectory() as folder:  # Before 2.0.5, Keras compiles whatever it can.
        copy = shutil.copyfile(path, str(Path(folder, "model.h5")))
        with h5py.File(copy, "r+") as file:
            file.attrs.pop("training_config", None)
        return load_model(copy, objects or {})
