"""The library's entry points: read, apply the passes, then build or leave the file to Keras."""

from __future__ import annotations

import os
import warnings
from dataclasses import dataclass
from typing import Any

from .build import Running, build_model, load_stock
from .passes import apply_passes
from .readers import open_saved


@dataclass
class Repair:
    model: Any
    passes: list[str]  # those that changed something; empty when the stock loader was used
    lost: list[str]  # what the file held and the model lacks


def repair(
    path: str | os.PathLike[str],
    custom_objects: dict[str, Any] | None = None,
    compile: bool = True,
    safe_mode: bool = True,
    *,
    architecture: str | os.PathLike[str] | None = None,
    assume_backend: str | None = None,
    keras: Any = None,
) -> Repair:
    """Loads a model into the running Keras, and says what that took. Raises CannotRepair if it declines.

    `architecture` is the JSON for a file of weights, `assume_backend` the backend of a file that records
    none, and `keras` the module to load into, such as `tf_keras`.
    """
    running = Running(keras, custom_objects)
    with open_saved(os.fspath(path), compile, os.fspath(architecture) if architecture else None) as saved:
        saved.backend = saved.backend or assume_backend
        passes = apply_passes(saved, running.target())
        if passes:
            return Repair(build_model(saved, running), passes, saved.lost)
    return Repair(load_stock(os.fspath(path), running, compile, safe_mode), [], [])


def load_model(
    path: str | os.PathLike[str],
    custom_objects: dict[str, Any] | None = None,
    compile: bool = True,
    safe_mode: bool = True,
    **options: Any,
) -> Any:
    """A drop-in for `keras.models.load_model`, which warns about anything that the model lost."""
    result = repair(path, custom_objects, compile, safe_mode, **options)
    if result.lost:
        warnings.warn(f"{os.fspath(path)} was loaded without {'; '.join(result.lost)}.", stacklevel=2)
    return result.model


def save_repaired(
    model: Any,
    stem: str | os.PathLike[str],
    custom_objects: dict[str, Any] | None = None,
    *,
    keras: Any = None,
) -> str:
    """Saves a model for the stock loader of the running Keras, and returns the path."""
    # Keras 3 does not restore an optimizer from `.h5`, and Keras 2.15 restores one from either format.
    path = f"{os.fspath(stem)}.keras"
    model.save(path)
    return path
