"""Whole-model HDF5 files, from Keras 2 and 3."""

from __future__ import annotations

import dataclasses
import itertools
from contextlib import ExitStack
from typing import Any

import h5py

from ..errors import CannotRepair
from ..form import Array, Saved, Version
from .architecture import read_architecture
from .storage import as_text, lazy_array, member, parse_json, parse_version
from .training import read_training
from .weight_order import distribute_weights


def read_hdf5(path: str, resources: ExitStack, training: bool) -> Saved:
    file = resources.enter_context(h5py.File(path, "r"))
    if "model_config" not in file.attrs:
        raise CannotRepair(
            f"{path} holds no architecture; it may hold only weights.",
            "Build the model in code and call its `load_weights`.",
        )
    saved = read_architecture(parse_json(file.attrs["model_config"]), "h5", _read_version(file))
    if "backend" in file.attrs:
        saved.backend = as_text(file.attrs["backend"])
    _read_weights(saved, member(file, "model_weights"))
    if training and "training_config" in file.attrs:
        state = _listed_arrays(member(file, "optimizer_weights")) if "optimizer_weights" in file else []
        read_training(saved, parse_json(file.attrs["training_config"]), state)
    return saved


def _read_version(file: Any) -> Version:
    if "keras_version" not in file.attrs:
        raise CannotRepair("This file does not record which Keras saved it.")
    version = parse_version(as_text(file.attrs["keras_version"]))
    if version.major < 2:
        raise CannotRepair(
            f"This file was saved by Keras {version}, and files from Keras 1 cannot be repaired.",
            "Load it with Keras 2.2.4 and save it again.",
        )
    return version


def _read_weights(saved: Saved, root: Any) -> None:
    stored = {name: _listed_arrays(member(root, name)) for name in _read_names(root, "layer_names")}
    if "top_level_model_weights" in root:
        stored["the model itself"] = _listed_arrays(member(root, "top_level_model_weights"))
    for layer in saved.model.children:
        try:
            distribute_weights(layer, stored.pop(layer.name, []), saved.version)
        except CannotRepair as refusal:
            saved.obstacles.append(refusal.cause)
    unused = [name for name, arrays in stored.items() if arrays]
    if unused:
        saved.obstacles.append(f"The file holds weights for {unused[0]!r}, which is not one of its layers.")


def _listed_arrays(group: Any) -> list[Array]:
    names = _read_names(group, "weight_names")
    return [dataclasses.replace(lazy_array(member(group, name)), name=name) for name in names]


def _read_names(group: Any, key: str) -> list[str]:
    """A list that is too long for one attribute is split over `key0`, `key1` and so on."""
    numbered = itertools.takewhile(group.attrs.__contains__, (f"{key}{index}" for index in itertools.count()))
    keys = [key] if key in group.attrs else list(numbered)
    return [as_text(name) for chunk in keys for name in group.attrs[chunk]]
