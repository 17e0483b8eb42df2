"""Layers of Keras 2 that later releases lack, rebuilt from those that they have."""

from __future__ import annotations

from ..errors import CannotRepair
from ..form import Layer, Passes, Saved, Target


def check(saved: Saved, target: Target) -> bool:
    for layer in saved.model.walk():
        _check_interpolation(layer, saved)
    return False


def _check_interpolation(layer: Layer, saved: Saved) -> None:
    interpolates = layer.kind == "UpSampling2D" and layer.config.get("interpolation", "nearest") != "nearest"
    if interpolates and saved.version < (2, 4):
        raise CannotRepair(
            f"The layer {layer.name!r} interpolates, and Keras {saved.version} may align pixels differently."
        )


PASSES: Passes = {"old-interpolation": check}
