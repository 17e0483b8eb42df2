"""Small model files in the layouts that Keras writes, made without Keras."""

from __future__ import annotations

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pytest


class ModelFiles:
    """Writes files. Arrays are given by name, and as a shape or as values."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def h5(
        self,
        model: dict[str, Any],
        weights: dict[str, dict[str, Any]],
        version: str = "2.15.0",
        backend: str | None = "tensorflow",
        training: dict[str, Any] | None = None,
        state: list[Any] | None = None,
        name: str = "model.h5",
    ) -> str:
        path = self.folder / name
        with h5py.File(path, "w") as file:
            file.attrs["keras_version"] = np.bytes_(version)
            file.attrs["model_config"] = json.dumps(model)
            if backend:
                file.attrs["backend"] = backend
            root = file.create_group("model_weights")
            root.attrs["layer_names"] = [np.bytes_(layer) for layer in weights]
            for layer, arrays in weights.items():
                _write_group(root.create_group(layer), arrays)
            if training:
                file.attrs["training_config"] = json.dumps(training)
            if state:
                _write_group(
                    file.create_group("optimizer_weights"), {f"v{i}": a for i, a in enumerate(state)}
                )
        return str(path)

    def archive(
        self,
        model: dict[str, Any],
        arrays: dict[str, Any],
        version: str = "2.15.0",
        compression: int = zipfile.ZIP_STORED,
    ) -> str:
        weights = io.BytesIO()
        with h5py.File(weights, "w") as file:
            for name, array in arrays.items():
                file[name] = _values(array)
        path = self.folder / "model.keras"
        with zipfile.ZipFile(path, "w", compression) as archive:
            archive.writestr("metadata.json", json.dumps({"keras_version": version}))
            archive.writestr("config.json", json.dumps(model))
            archive.writestr("model.weights.h5", weights.getvalue())
        return str(path)

    @staticmethod
    def layer(kind: str, name: str, **config: Any) -> dict[str, Any]:
        return {"class_name": kind, "config": {"name": name, **config}}

    def sequential(self, *layers: dict[str, Any], name: str = "chain", **config: Any) -> dict[str, Any]:
        return self.layer("Sequential", name, layers=list(layers), **config)


def _values(array: Any) -> Any:
    return np.ones(array, "float32") if isinstance(array, tuple) else np.asarray(array, "float32")


def _write_group(group: Any, arrays: dict[str, Any]) -> None:
    group.attrs["weight_names"] = [np.bytes_(name) for name in arrays]
    for name, array in arrays.items():
        group[name] = _values(array)


@pytest.fixture
def model_files(tmp_path: Path) -> ModelFiles:
    return ModelFiles(tmp_path)
