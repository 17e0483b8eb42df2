"""The library's entry points: read, apply the passes, then build or leave the file to Keras."""

from __future__ import annotations

import os
import warnings
from dataclasses import dataclass
from typing import Any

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
) -> Repair:
    """Loads a model into the running Keras, and says what that took. Raises CannotRepair if it declines."""
    # Imported late, so that the readers and passes can be used where there is no Keras.
    from . import build

    custom = build.known_objects(custom_objects)
    with open_saved(os.fspath(path), training=compile) as saved:
        passes = apply_passes(saved, build.running_target(custom))
        if passes:
            return Repair(build.build_model(saved, custom), passes, saved.lost)
    return Repair(build.load_stock(os.fspath(path), custom, compile, safe_mode), [], [])


def load_model(
    path: str | os.PathLike[str],
    custom_objects: dict[str, Any] | None = None,
    compile: bool = True,
    safe_mode: bool = True,
) -> Any:
    """A drop-in for `keras.models.load_model`, which warns about anything that the model lost."""
    result = repair(path, custom_objects, compile, safe_mode)
    if result.lost:
        warnings.warn(f"{os.fspath(path)} was loaded without {'; '.join(result.lost)}.", stacklevel=2)
    return result.model


def save_repaired(model: Any, stem: str | os.PathLike[str]) -> str:
    """Saves a model for the stock loader of the running Keras, and returns the path."""
    # Keras 3 does not restore an optimizer from `.h5`, and Keras 2.15 restores one from either format.
    path = f"{os.fspath(stem)}.keras"
    model.save(path)
    return path
