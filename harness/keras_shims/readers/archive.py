"""`.keras` archives, from Keras 2.13 to Keras 3.

An archive addresses weights by the attributes that lead to them, such as `layers/lstm_1/cell/vars/0`, where
`lstm_1` is the second layer of the class LSTM, whatever its name.
"""

from __future__ import annotations

import re
import zipfile
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, Iterator

import h5py

from ..errors import CannotRepair
from ..form import Array, Layer, Saved
from ..layer_kinds import RECURRENT
from .architecture import read_architecture
from .storage import lazy_array, member, parse_json, parse_version
from .training import read_training
from .weight_order import give_weights
from .zip_member import open_member

WINDOWS_PATHS = "windows-weight-paths"
CHECKPOINT_PATHS = "checkpoint-weight-paths"

_WEIGHTS = "model.weights.h5"
_OLD_LAYERS = "layer_checkpoint_dependencies"  # what Keras 2.13 and 2.14 call `layers`
# The sublayers in which a built-in layer keeps its weights, in the order of its `weights`.
_SUBLAYERS = {
    **dict.fromkeys(RECURRENT, ("cell",)),
    "MultiHeadAttention": ("query_dense", "key_dense", "value_dense", "output_dense"),
}


@dataclass
class _Folder:
    folders: dict[str, _Folder] = field(default_factory=dict)
    arrays: dict[str, Array] = field(default_factory=dict)

    def at(self, *names: str) -> _Folder:
        folder = self
        for name in names:
            # Releases differ on whether these attributes are private.
            folder = folder.folders.setdefault(name.lstrip("_"), _Folder())
        return folder

    def take_variables(self) -> list[Array]:
        arrays = self.at("vars").arrays
        return [arrays.pop(key) for key in sorted(filter(str.isdigit, arrays), key=int)]

    def remaining(self) -> Iterator[Array]:
        yield from self.arrays.values()
        for folder in self.folders.values():
            yield from folder.remaining()


def read_archive(path: str, resources: ExitStack, training: bool) -> Saved:
    archive = resources.enter_context(zipfile.ZipFile(path))
    names = archive.namelist()
    if not {"config.json", "metadata.json"} <= set(names):
        raise CannotRepair(f"{path} is a zip archive but not a Keras model.", "Unpack it and look inside.")
    entry = parse_json(archive.read("config.json"))
    version = parse_version(parse_json(archive.read("metadata.json"))["keras_version"])
    saved = read_architecture(entry, "keras", version)
    saved.backend = "tensorflow" if version.major == 2 else None
    saved.assets = [name for name in names if name.startswith("assets") and not name.endswith("/")]
    state = []
    if _WEIGHTS in names:
        file = resources.enter_context(h5py.File(open_member(path, archive, _WEIGHTS, resources), "r"))
        state = read_weight_store(saved, file)
    else:
        saved.obstacles.append(f"The archive has no {_WEIGHTS}.")
    if training and entry.get("compile_config"):
        read_training(saved, entry["compile_config"], state)
    return saved


def read_weight_store(saved: Saved, file: Any) -> list[Array]:
    """Gives the layers their weights from an open `.weights.h5`, and returns the optimizer's arrays."""
    root = _Folder()
    _index(file, root, saved.quirks)
    state = root.folders.pop("optimizer", _Folder())
    _read_weights(saved, root)
    return state.take_variables() + list(state.remaining())


def _index(group: Any, folder: _Folder, quirks: set[str]) -> None:
    for name in group:
        item = member(group, name)
        if isinstance(item, h5py.Dataset):
            folder.arrays[name] = lazy_array(item)
            continue
        if "\\" in name:
            quirks.add(WINDOWS_PATHS)
        if _OLD_LAYERS in name:
            quirks.add(CHECKPOINT_PATHS)
        _index(item, folder.at(*name.replace(_OLD_LAYERS, "layers").split("\\")), quirks)


def _read_weights(saved: Saved, root: _Folder) -> None:
    _take_weights(saved.model, root)
    unused = next(root.remaining(), None)
    if unused is not None:
        saved.obstacles.append(f"The file holds an array, {unused.name}, that belongs to no known weight.")


def _take_weights(layer: Layer, folder: _Folder) -> None:
    arrays = folder.take_variables()
    for name in _SUBLAYERS.get(layer.kind, ()):
        arrays += folder.at(name).take_variables()
    give_weights(layer, arrays)
    if layer.graph is not None:
        _discard_training_records(folder)
        _take_members(layer.graph.layers, folder.at("layers"))
    for argument, part in layer.parts.items():
        if argument == "cells":
            _take_members(part, folder.at(argument))
        else:
            is_forward = (layer.kind, argument) == ("Bidirectional", "layer")
            _take_weights(part[0], folder.at("forward_layer" if is_forward else argument))


def _discard_training_records(folder: _Folder) -> None:
    """Metrics start afresh at each epoch, and a nested model's optimizer plays no part in the outer model."""
    folder.folders.pop("metrics", None)
    folder.folders.pop("optimizer", None)


def _take_members(layers: list[Layer], container: _Folder) -> None:
    stored: dict[str, dict[int, _Folder]] = {}
    for name, folder in container.folders.items():
        match = re.fullmatch(r"(.*)_(\d+)", name)
        kind, number = match.groups() if match else (name, "0")
        stored.setdefault(kind.replace("_", ""), {})[int(number)] = folder
    by_kind: dict[str, list[Layer]] = {}
    for layer in layers:
        by_kind.setdefault(layer.kind.replace("_", "").lower(), []).append(layer)
    for kind, members in by_kind.items():
        folders = stored.get(kind, {})
        # Keras 2.13 leaves gaps in the numbers, so their order counts unless a layer has no folder.
        numbers = sorted(folders) if len(folders) == len(members) else range(len(members))
        for layer, index in zip(members, numbers):
            _take_weights(layer, folders.get(index, _Folder()))
