"""Models from Theano, and from files that do not say which backend saved them."""

from __future__ import annotations

from ..errors import CannotRepair
from ..form import Layer, Passes, Saved, Target
from ..layer_kinds import CONV_LSTMS, CONVOLUTIONS, SEPARABLE


def check(saved: Saved, target: Target) -> bool:
    for layer in saved.model.walk():
        _check_backend(layer, saved)
    return False


def _check_backend(layer: Layer, saved: Saved) -> None:
    convolves = layer.kind in CONVOLUTIONS | SEPARABLE | CONV_LSTMS
    if convolves and saved.version.major == 2 and saved.backend != "tensorflow":
        origin = f"was saved with the {saved.backend} backend" if saved.backend else "records no backend"
        raise CannotRepair(
            f"This file {origin}, so the kernels of {layer.name!r} may be flipped.",
            "Load it with Keras 2.2.4 on TensorFlow, check its predictions and save it again.",
        )


PASSES: Passes = {"backend": check}
