"""The only part of the shims that imports Keras: from the neutral form to a model in the running release."""

from __future__ import annotations

import inspect
from typing import Any

import keras

from ..errors import CannotRepair, summarise
from ..form import Saved, Target
from ..readers.storage import parse_version
from .graph import build_layer
from .training import restore_training
from .weights import assign_weights


def known_objects(custom_objects: dict[str, Any] | None) -> dict[str, Any]:
    """The user's classes and functions: registered, in an enclosing `custom_object_scope`, or passed in."""
    with keras.utils.custom_object_scope({}) as scope:
        enclosing = scope.backup  # Keras has no other way to list them
    return {**keras.utils.get_custom_objects(), **enclosing, **(custom_objects or {})}


def running_target(custom: dict[str, Any]) -> Target:
    return Target(parse_version(keras.__version__), _accepts, frozenset(custom))


def _accepts(kind: str, argument: str) -> bool:
    cls = getattr(keras.layers, kind, None) or getattr(keras.initializers, kind, None)
    return cls is not None and argument in inspect.signature(cls.__init__).parameters


def build_model(saved: Saved, custom: dict[str, Any]) -> Any:
    with keras.utils.custom_object_scope(custom):
        try:
            model = build_layer(saved.model, custom)
            variables = assign_weights(saved.model, model)
        except CannotRepair:
            raise
        except Exception as error:
            raise CannotRepair(
                f"Keras {keras.__version__} cannot build the model ({summarise(error)})."
            ) from error
        if saved.training is not None:
            saved.lost += restore_training(model, saved.training, variables, custom)
    return model


def load_stock(path: str, custom: dict[str, Any], compile: bool, safe_mode: bool) -> Any:
    try:
        # The scope serves Keras 3.0 to 3.2, which do not hand `custom_objects` to their HDF5 loader.
        with keras.utils.custom_object_scope(custom):
            return keras.models.load_model(path, custom, compile=compile, safe_mode=safe_mode)
    except Exception as error:
        raise CannotRepair(
            f"Keras {keras.__version__} cannot load the file, and no repair applies ({summarise(error)})."
        ) from error
